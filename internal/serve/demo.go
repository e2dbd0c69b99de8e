package serve

import (
	"github.com/spf13/cobra"

	"varve.example/varve/internal/demo"
	"varve.example/varve/internal/server"
)

// addDemo only warns of a failure: the server's other repositories matter more.
func addDemo(cmd *cobra.Command, s *server.Server) {
	switch made, err := s.AddDemo(cmd.Context()); {
	case err != nil:
		cmd.PrintErrf("warning: could not create the repository %s: %v\n", demo.Name, err)
	case made:
		cmd.PrintErrf("Created the repository %s. 'varve cat varve://%[1]s/main/README.md' is a tour of it.\n", demo.Name)
	default:
		cmd.PrintErrf("The repository %s exists, and was left as it is.\n", demo.Name)
	}
}
