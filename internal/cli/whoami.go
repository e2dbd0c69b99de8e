package cli

import (
	"context"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

func (a *app) whoamiCommand() *cobra.Command {
	return a.withClient(&cobra.Command{
		Use:     "whoami",
		Short:   "Print the user whose keys are in use",
		Example: "  varve whoami",
	}, 0, 0, func(ctx context.Context, c *client.Client, _ []string) error {
		u, err := c.WhoAmI(ctx)
		if err != nil {
			return err
		}
		s := c.Settings()
		if a.json {
			return a.printJSON(struct {
				wire.User
				Endpoint    string `json:"endpoint"`
				AccessKeyID string `json:"access_key_id"`
			}{u, s.Endpoint, s.AccessKeyID})
		}
		a.line("%s", quote(u.ID))
		a.note("At %s, with the key %s from %s.", quote(s.Endpoint), quote(s.AccessKeyID), quote(s.Source))
		return nil
	})
}
