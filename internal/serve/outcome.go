package serve

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/server"
)

// outcome is what the commands print for --json.
type outcome struct {
	Data     string   `json:"data,omitempty"`
	Backup   string   `json:"backup,omitempty"`
	Aside    []string `json:"branches_set_aside,omitempty"`
	Endpoint string   `json:"endpoint,omitempty"`
	MySQL    string   `json:"mysql,omitempty"`
}

func printJSON(cmd *cobra.Command, o outcome) {
	if wanted, _ := cmd.Flags().GetBool("json"); wanted { // the root's flag
		_ = json.NewEncoder(cmd.OutOrStdout()).Encode(o) // the work is done whether or not anyone reads this
	}
}

// describe says where a lake is, without settings or credentials.
func describe(c server.Config) string {
	store, _, _ := strings.Cut(c.Store, "?")
	switch {
	case c.Database != "":
		return cmp.Or(store, c.Data) + " and PostgreSQL"
	case store != "":
		return store + " and " + c.Data
	}
	return c.Data
}
