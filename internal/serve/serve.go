// Package serve has the commands that open a data folder themselves. All others
// are clients of a server, and are in package cli.
package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/config"
	"varve.example/varve/internal/server"
)

// Commands returns 'varve serve' and 'varve recover'.
func Commands(version string) []*cobra.Command {
	return []*cobra.Command{serveCommand(version), recoverCommand()}
}

func serveCommand(version string) *cobra.Command {
	c := server.Config{Version: version}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server: the S3 gateway and the REST API, on one port.

A start that finds no users creates the administrator, with the keys in
VARVE_ACCESS_KEY_ID and VARVE_SECRET_ACCESS_KEY or else with random ones. Random
keys are shown once, and saved as the client's config file if there is none.`,
		Example: `  varve serve
  varve serve --data /srv/varve --listen :8443 --tls-cert cert.pem --tls-key key.pem`,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, c) },
	}
	f := cmd.Flags()
	f.StringVar(&c.Listen, "listen", "127.0.0.1:8000", "the `ADDRESS` to listen on; port 0 picks a free one")
	f.StringVar(&c.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&c.TLSKey, "tls-key", "", "the PEM `FILE` with the certificate's key")
	f.StringSliceVar(&c.S3Domains, "s3-domain", nil, "a `DOMAIN` under which REPO.DOMAIN names a repository; repeatable")
	return withSettings(cmd, &c)
}

func serve(cmd *cobra.Command, c server.Config) error {
	ctx, out := cmd.Context(), cmd.ErrOrStderr()
	signal.Ignore(syscall.SIGPIPE) // the server outlives whatever reads its log
	c.AccessKeyID, c.SecretAccessKey = os.Getenv(config.KeyIDVariable), os.Getenv(config.SecretVariable)
	s, err := server.Start(ctx, c)
	if err != nil {
		return err
	}
	if key := s.NewKey; key != nil && c.AccessKeyID == "" {
		handOver(out, config.Settings{Endpoint: s.URL, AccessKeyID: key.ID, SecretAccessKey: key.Secret})
	}
	printJSON(cmd, outcome{c.Data, s.URL})
	// Last, so that whoever waits for this line finds the config file too.
	_, _ = fmt.Fprintf(out, "Varve %s has its data in %s and is listening on %s\n", c.Version, c.Data, s.URL)
	return s.Serve(ctx)
}

// handOver shows random keys, which the server cannot show again, and saves them.
func handOver(out io.Writer, s config.Settings) {
	path, err := config.Create(s)
	saved := "Saved them in " + path + ", so varve commands work as they are."
	switch {
	case errors.Is(err, fs.ErrExist):
		saved = path + " exists and was left as it is: put them there, or export them."
	case err != nil:
		saved = fmt.Sprintf("warning: could not save them as the client's config, so export them: %v", err)
	}
	_, _ = fmt.Fprintf(out, "Created the administrator. These keys are shown only once:\n\n  %s=%s\n  %s=%s\n\n%s\n",
		config.KeyIDVariable, s.AccessKeyID, config.SecretVariable, s.SecretAccessKey, saved)
}

// outcome is what the commands print for --json.
type outcome struct {
	Data     string `json:"data"`
	Endpoint string `json:"endpoint,omitempty"`
}

func printJSON(cmd *cobra.Command, o outcome) {
	if wanted, _ := cmd.Flags().GetBool("json"); wanted { // the root's flag
		_ = json.NewEncoder(cmd.OutOrStdout()).Encode(o) // the work is done whether or not anyone reads this
	}
}
