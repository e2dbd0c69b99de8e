// Package cli has the commands that are clients of a server, and the conventions
// that all commands share: results on stdout, messages on stderr, and exit codes.
package cli

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/config"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// app is what the commands of one run share.
type app struct {
	*console
	version string
	// connect reads the settings when first called, so that wrong usage is
	// reported even without any.
	connect func() (*client.Client, error)
}

// Run runs the command that args name, and returns the exit code. serverCommands
// are given rather than imported, which keeps the server out of this package.
func Run(ctx context.Context, version string, args []string, serverCommands ...*cobra.Command) int {
	a := &app{console: newConsole(ctx, os.Stdin, os.Stdout, os.Stderr), version: version}
	a.connect = sync.OnceValues(func() (*client.Client, error) {
		s, err := config.Load()
		return client.New(s, version), err
	})
	root := a.rootCommand(serverCommands)
	root.SetArgs(args)
	started := false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.complain(errors.New("interrupted"))
	case misused || !started:
		a.complain(err)
		a.note("Usage: %s\nRun '%s --help' for more.", usageLine(cmd), cmd.CommandPath())
		return exitUsage
	default:
		a.complain(err)
	}
	return exitFailure
}

// Commands returns the root of all commands, to be described and not run.
func Commands(serverCommands ...*cobra.Command) *cobra.Command {
	return (&app{console: &console{}}).rootCommand(serverCommands)
}

func (a *app) rootCommand(serverCommands []*cobra.Command) *cobra.Command {
	root := group(&cobra.Command{
		Use:   "varve",
		Short: "Version control for data",
		Long: `Varve is version control for data.

varve://REPO/REF/PATH names data. A ref is a branch, a tag or a commit id, and may
go on with ~N, ^N, @ (committed state only) or @{2026-03-01T12:00Z}. In a working copy,
most commands need no repository or branch.`,
		Example: `  varve serve &
  varve repo create lake
  varve cp -r ./raw varve://lake/main/raw/
  varve commit varve://lake/main -m "Add raw data"`,
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	root.PersistentPreRunE = requireFlags
	root.SetVersionTemplate("varve {{.Version}}\n")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Server", serverCommands...)
	section("Repositories and refs", a.repoCommand(), a.refCommand(branches, a.protectCommand(), a.unprotectCommand(), a.rulesCommand()), a.refCommand(tags))
	section("Objects", a.searchCommand(), a.lsCommand(), a.catCommand(), a.statCommand(), a.cpCommand(), a.mvCommand(), a.rmCommand())
	section("History", a.statusCommand(), a.commitCommand(), a.logCommand(), a.showCommand(), a.diffCommand(),
		a.mergeCommand(), a.revertCommand(), a.cherryPickCommand(), a.resetCommand(), a.restoreCommand())
	section("Working copies", a.cloneCommand(), a.pullCommand(), a.switchCommand(), a.checkoutCommand(), a.mountCommand())
	section("Tables", a.sqlCommand(), a.tableCommand())
	section("Lineage", a.runCommand(), a.deriveCommand(), a.staleCommand(), a.reproCommand(), a.lineageCommand(), a.metricsCommand())
	section("Checks and review", a.checkCommand(), a.prCommand(), a.hookCommand())
	section("Moving data in and out", a.importCommand(), a.exportCommand(), a.migrateCommand())
	section("Upkeep", a.retentionCommand(), a.gcCommand(), a.purgeCommand(), a.fsckCommand())
	section("Access", a.loginCommand(), a.whoamiCommand(), a.userCommand(), a.groupCommand(), a.policyCommand(), a.keyCommand(), a.auditCommand())
	root.AddCommand(a.versionCommand())
	a.allowShortForms(root)
	adoptBuiltins(root)
	return root
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  varve version",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return a.result(map[string]string{"version": a.version}, "varve %s", a.version)
		},
	}
}
