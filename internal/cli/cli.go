// Package cli has Varve's commands.
package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// Run runs the command that args name, and returns the exit code.
func Run(ctx context.Context, version string, args []string, serverCommands ...*cobra.Command) int {
	root := &cobra.Command{Use: "varve", Short: "Version control for data", Version: version, SilenceUsage: true}
	root.AddCommand(serverCommands...)
	root.SetArgs(args)
	if root.ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}
