package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

// measured is a step's parameters and metrics at a version.
type measured struct {
	Ref string `json:"ref"`
	wire.Measured
}

func (a *app) metricsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "metrics " + topicUsage + " [REF]...",
		Short: "Compare parameters and metrics across commits and branches",
		Long: `Show the parameters and metrics that steps have recorded, with a column for each ref.
With two, the last column has the change. With --log there is a row for each run in the
ref's history.`,
		Example: "  varve metrics varve://lake/main experiment\n  varve metrics varve://lake/main/model.pt --log",
		Args:    arguments(0, many), ValidArgsFunction: a.complete(refOrPath),
	}
	history := cmd.Flags().Bool("log", false, "list each run in the history, the newest first")
	limit := cmd.Flags().IntP("limit", "n", 1000, "show `N` steps or runs of each ref at most")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := topicOf(args)
		refs := []string{t.Ref}
		for i := 1; i < len(args) && err == nil; i++ {
			var ref string
			ref, err = refIn(t.URI, args[i])
			refs = append(refs, ref)
		}
		if err != nil {
			return err
		}
		all, err := a.measure(cmd.Context(), t.URI, refs, *history, *limit)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.printJSON(all)
		case len(all) == 0:
			a.note("No step has recorded parameters or metrics; 'varve run' takes them with -p and --metrics.")
			return nil
		case *history:
			return a.printColumns(byRun(all))
		}
		return a.printColumns(byRef(all, refs))
	}
	return cmd
}

func (a *app) measure(ctx context.Context, u client.URI, refs []string, history bool, limit int) ([]measured, error) {
	c, err := a.connect()
	all := []measured{}
	for i := 0; i < len(refs) && err == nil; i++ {
		var found wire.Metrics
		if found, err = c.Metrics(ctx, u.At(refs[i]), history, limit); found.HasMore {
			a.note("warning: %s has more than %d; --limit shows more", quote(refs[i]), limit)
		}
		for _, m := range found.Runs {
			all = append(all, measured{refs[i], m})
		}
	}
	return all, err
}

// byRef has a row for each value of each step.
func byRef(all []measured, refs []string) [][]string {
	type key struct{ path, kind, name string }
	var keys []key
	cells := map[key]map[string]wire.Value{}
	for _, m := range all {
		for _, v := range m.Values() {
			k := key{m.Path, v.Kind, v.Name}
			if cells[k] == nil {
				keys, cells[k] = append(keys, k), map[string]wire.Value{}
			}
			cells[k][m.Ref] = v
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(strings.Compare(a.path, b.path), strings.Compare(b.kind, a.kind), strings.Compare(a.name, b.name))
	})
	rows := [][]string{append([]string{"step", "kind", "name"}, refs...)}
	if len(refs) == 2 {
		rows[0] = append(rows[0], "change")
	}
	for _, k := range keys {
		row := []string{k.path, k.kind, k.name}
		for _, ref := range refs {
			row = append(row, cmp.Or(cells[k][ref].Text, "-"))
		}
		from, was := cells[k][refs[0]].Number()
		if to, is := cells[k][refs[len(refs)-1]].Number(); len(refs) == 2 && was && is && from != to {
			row = append(row, fmt.Sprintf("%+.6g", to-from))
		}
		rows = append(rows, row)
	}
	return rows
}

// byRun has a column for each value.
func byRun(all []measured) [][]string {
	var columns []wire.Value
	for _, m := range all {
		for _, v := range m.Values() {
			if v.Text = ""; !slices.Contains(columns, v) {
				columns = append(columns, v)
			}
		}
	}
	slices.SortFunc(columns, func(a, b wire.Value) int {
		return cmp.Or(strings.Compare(b.Kind, a.Kind), strings.Compare(a.Name, b.Name))
	})
	rows := [][]string{{"commit", "time", "user", "step"}}
	for _, c := range columns {
		rows[0] = append(rows[0], c.Name)
	}
	seen := map[[2]string]bool{} // as refs share history
	for _, m := range all {
		row := append([]string{display.ShortID(m.CommitID), timestamp(m.Time.Unix()), m.User, m.Path}, slices.Repeat([]string{"-"}, len(columns))...)
		for _, v := range m.Values() {
			row[4+slices.Index(columns, wire.Value{Kind: v.Kind, Name: v.Name})] = v.Text
		}
		if key := [2]string{m.CommitID, m.Path}; !seen[key] {
			seen[key], rows = true, append(rows, row)
		}
	}
	return rows
}

func (a *app) printColumns(rows [][]string) error {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		row = append(row, make([]string, len(rows[0])-len(row))...)
		for i := range row {
			row[i] = quote(row[i])
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t")) // as Flush says
	}
	err := w.Flush()
	for line := range strings.Lines(text.String()) {
		a.line("%s", strings.TrimRight(line, " \n"))
	}
	return err
}
