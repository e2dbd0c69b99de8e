package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/migrate"
	"varve.example/varve/internal/migrate/lakefs"
)

func (a *app) migrateCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "migrate",
		Short:   "Copy a repository from another system",
		Example: "  varve migrate lakefs https://lakefs.example.com sales",
	}, a.migrateLakeFSCommand())
}

func (a *app) migrateLakeFSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lakefs URL REPO",
		Short: "Copy a live repository from a lakeFS server",
		Long: `Copy a live repository from a lakeFS server: its commits with their ids, its
branches, tags, uncommitted changes and settings. lakeFS is only read.

Run it again to resume, or to catch up with lakeFS. It never overwrites what has
been changed here since.

The keys for lakeFS are lakectl's: LAKECTL_CREDENTIALS_ACCESS_KEY_ID and
LAKECTL_CREDENTIALS_SECRET_ACCESS_KEY, or its config file. Those for Varve come
only from Varve's own variables or config file, and need fs:ImportHistory.`,
		Example: `  varve migrate lakefs https://lakefs.example.com sales
  varve migrate lakefs http://10.0.0.7:8000 sales --to sales-eu --lakectl-config eu.yaml`,
		Args: arguments(2, 2),
	}
	to := cmd.Flags().String("to", "", "the `NAME` of the repository here (default REPO)")
	configFile := cmd.Flags().String("lakectl-config", "", "take the keys for lakeFS from this `FILE` of lakectl's")
	parallel := cmd.Flags().IntP("parallel", "p", 16, "copy `N` objects at once")
	acceptExpired := cmd.Flags().Bool("accept-expired", false, "copy an object as expired, for good, even if a branch still has it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkParallel(*parallel); err != nil {
			return err
		}
		source, err := config.LoadLakeFS(args[0], *configFile)
		if err != nil {
			return err
		}
		dest, err := config.LoadOwn()
		if err != nil {
			return err
		}
		name := cmp.Or(*to, args[1])
		m := migrate.New(lakefs.Open(source, args[1], a.version), client.New(dest, a.version), name, *parallel)
		m.AcceptExpired = *acceptExpired
		stop := a.showMigration(m)
		err = m.Run(cmd.Context())
		stop()
		return a.reportMigration(name, m.Summary(), err)
	}
	return cmd
}

// showMigration draws a bar on a terminal, until stop is called.
func (a *app) showMigration(m *migrate.Migration) (stop func()) {
	if !a.errTerm {
		return func() {}
	}
	measure := func(style mpb.BarFiller) mpb.BarFiller {
		return mpb.BarFillerFunc(func(w io.Writer, bar decor.Statistics) error {
			s := m.Summary()
			bar.Current, bar.Total = int64(s.Commits), int64(s.CommitsFound)
			return style.Fill(w, bar)
		})
	}
	figures := func(decor.Statistics) string {
		s := m.Summary()
		return fmt.Sprintf("%d/%d commits  %s  %s", s.Commits, s.CommitsFound, count(s.Sent+s.Reused, "object"), display.Bytes(s.Bytes))
	}
	bars := mpb.New(mpb.WithOutput(a.messages), mpb.WithWidth(30))
	bar := bars.New(0, mpb.BarStyle(), mpb.BarFillerMiddleware(measure), mpb.AppendDecorators(decor.Any(figures)))
	return func() {
		bar.Abort(true)
		bars.Wait()
	}
}

// reportMigration tells of objects and rules even if the run failed, as the next
// run will not meet those objects again.
func (a *app) reportMigration(repo string, s migrate.Summary, failure error) error {
	a.noteFindings(s.Expired, "had been collected by lakeFS, so reading gives 410 here too")
	a.noteFindings(s.Unverified, "did not have the MD5 that lakeFS lists, in two equal readings: encrypted, or damaged in lakeFS")
	for _, warning := range s.Warnings {
		a.note("%s", escape(warning))
	}
	if failure != nil {
		if s.CommitsFound > 0 {
			a.note("Stopped after %d of %s; the same command resumes.", s.Commits, count(s.CommitsFound, "commit"))
		}
		return failure
	}
	for _, kept := range s.Kept {
		a.note("Kept the %s, which has changed only here.", escape(kept))
	}
	for _, refused := range s.Refused {
		a.note("Did not copy the %s.", escape(refused))
	}
	if s.Behind {
		a.note("lakeFS was still changing; run this again to catch up.")
	}
	err := a.result(s, "Migrated to %s: %s, %s sent (%s), %d reused, %d expired, %s and %s changed", client.URI{Repo: repo}, count(s.Commits, "commit"),
		count(s.Sent, "object"), display.Bytes(s.Bytes), s.Reused, s.Expired.Count, english.Plural(s.Branches, "branch", "branches"), count(s.Tags, "tag"))
	if err == nil && len(s.Refused) > 0 {
		err = errors.New("not everything was copied; to take lakeFS's version of a ref, save your work under another name, delete the ref or reset it to the commit last migrated, and run this again")
	}
	return err
}

func (a *app) noteFindings(f migrate.Findings, what string) {
	const shown = 5
	if f.Count > 0 {
		a.note("%s %s. Such as:", count(f.Count, "object"), what)
	}
	for _, name := range f.Examples[:min(shown, len(f.Examples))] {
		a.note("  %s", quote(name))
	}
}
