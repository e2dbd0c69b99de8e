// Package serve has the commands that open a lake themselves. All others
// are clients of a server, and are in package cli.
package serve

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/config"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/server"
)

// Commands returns 'varve serve', 'varve recover' and 'varve backup'.
func Commands(version string) []*cobra.Command {
	return []*cobra.Command{serveCommand(version), recoverCommand(), backupCommand(version)}
}

func serveCommand(version string) *cobra.Command {
	c, presign := server.Config{Version: version}, true
	var exposed []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server: the S3 gateway and the REST API, on one port. With
--mysql-listen, it also serves SQL to MySQL's clients on another.

A start that finds no users creates the administrator, with the keys in
VARVE_ACCESS_KEY_ID and VARVE_SECRET_ACCESS_KEY or else with random ones. Random
keys are shown once, and saved as the client's config file if there is none. With
VARVE_SETUP_TOKEN it leaves that to whoever sends the token to the setup route.

With --database, VARVE_SECRET must hold the secret that all the servers share. That
for --oidc-client-id is read from VARVE_OIDC_CLIENT_SECRET, and the one that signs
webhooks from VARVE_HOOK_SECRET.`,
		Example: `  varve serve
  varve serve --demo
  varve serve --data /srv/varve --listen :8443 --tls-cert cert.pem --tls-key key.pem
  varve serve --store s3://acme-lake/varve --database postgres://varve@db/varve
  varve serve --import-from /srv/lake --oidc-issuer https://id.example.com --oidc-client-id varve \
    --oidc-group data-eng=Developers --oidc-group '*=Viewers'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.NoPresign = !presign
			c.Search.ReadSize = max(c.Search.ReadSize, 1) // as package search takes 0 for its default
			if c.AuditSize == 0 || c.Collection.UploadLifetime == 0 {
				return errors.New("--audit-size and --upload-lifetime must be above zero")
			}
			c.Hooks.Env, c.Hooks.Secret = hook.Exposed(os.Environ(), exposed), os.Getenv("VARVE_HOOK_SECRET")
			return serve(cmd, c)
		},
	}
	f := cmd.Flags()
	portFlags(f, &c)
	storageFlags(f, &c)
	tableFlags(f, &c)
	accessFlags(f, &c)
	f.BoolVar(&c.Demo, "demo", false, "create a repository named demo, with made-up tables, images, branches and pull requests, unless there is one")
	f.BoolVar(&presign, "presign", true, "hand out presigned URLs, which lakeFS's clients then use by default")
	f.StringSliceVar(&c.Hooks.Allow, "hook-allow", nil, "let hooks call this `HOST[:PORT]`, which may start with *.; repeatable")
	f.StringSliceVar(&exposed, "hook-env", nil, "let hooks see the environment variables of this `NAME`, in which * stands for anything; repeatable")
	c.Hooks.Memory = hook.DefaultMemory
	f.Var((*size)(&c.Hooks.Memory), "hook-memory", "stop a hook's script that takes this `SIZE` of memory")
	return withSettings(cmd, &c)
}

func serve(cmd *cobra.Command, c server.Config) error {
	ctx, out := cmd.Context(), cmd.ErrOrStderr()
	signal.Ignore(syscall.SIGPIPE) // the server outlives whatever reads its log
	c.AccessKeyID, c.SecretAccessKey = os.Getenv(config.KeyIDVariable), os.Getenv(config.SecretVariable)
	c.Secret = os.Getenv("VARVE_SECRET")
	c.SetupToken, c.OIDC.ClientSecret = os.Getenv("VARVE_SETUP_TOKEN"), os.Getenv("VARVE_OIDC_CLIENT_SECRET")
	if path, err := config.Path(); err == nil { // it may hold the administrator's keys
		c.Private = []string{path}
	}
	tuneRuntime(c.ProfileListen != "")
	s, err := server.Start(ctx, c)
	if err != nil {
		return err
	}
	if key := s.NewKey; key != nil && c.AccessKeyID == "" {
		handOver(out, config.Settings{Endpoint: s.URL, AccessKeyID: key.ID, SecretAccessKey: key.Secret})
	}
	if c.Demo {
		addDemo(cmd, s)
	}
	if s.AwaitsSetup {
		_, _ = fmt.Fprintln(out, "There are no users yet. POST /api/v1/setup_lakefs with VARVE_SETUP_TOKEN as bearer token creates the administrator.")
	}
	printJSON(cmd, outcome{Data: c.Data, Endpoint: s.URL, MySQL: s.MySQL})
	var also string
	if s.MySQL != "" {
		also = ", serves MySQL clients at " + s.MySQL
	}
	_, _ = fmt.Fprintf(out, "The web pages are at %s%s\n", s.URL, hub.Base)
	// Last, so that whoever waits for this line finds the config file too.
	_, _ = fmt.Fprintf(out, "Varve %s has its data in %s%s and is listening on %s\n", c.Version, describe(c), also, s.URL)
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
