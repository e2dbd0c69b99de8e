// Package serve has the commands that open a lake themselves. All others
// are clients of a server, and are in package cli.
package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/config"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/hub"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/usertime"
	"varve.example/varve/internal/worker"
)

// Commands returns 'varve serve', 'varve recover' and 'varve backup'.
func Commands(version string) []*cobra.Command {
	return []*cobra.Command{serveCommand(version), recoverCommand(), backupCommand(version)}
}

func serveCommand(version string) *cobra.Command {
	c, presign := server.Config{Version: version, AuditSize: server.DefaultAuditSize, CacheSize: server.DefaultCacheSize}, true
	c.Collection = gc.Settings{Every: 24 * time.Hour, Grace: gc.DefaultGrace, UploadLifetime: gc.DefaultUploadLifetime}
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
			c.Search.ReadSize = max(c.Search.ReadSize, 1) // to which 0 means the default
			if c.NoPresign = !presign; c.AuditSize == 0 || c.Collection.UploadLifetime == 0 {
				return errors.New("--audit-size and --upload-lifetime must be above zero")
			}
			c.Hooks.Env, c.Hooks.Secret = hook.Exposed(os.Environ(), exposed), os.Getenv("VARVE_HOOK_SECRET")
			return serve(cmd, c)
		},
	}
	f := cmd.Flags()
	f.StringVar(&c.Listen, "listen", "127.0.0.1:8000", "the `ADDRESS` to listen on; port 0 picks a free one")
	f.BoolVar(&c.Demo, "demo", false, "create a repository named demo, with made-up tables, images, branches and pull requests, unless there is one")
	f.StringVar(&c.MySQLListen, "mysql-listen", "", "serve MySQL's protocol on this `ADDRESS`, such as 127.0.0.1:3306; with --tls-cert, only over TLS")
	f.StringVar(&c.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&c.TLSKey, "tls-key", "", "the PEM `FILE` with the certificate's key")
	f.StringSliceVar(&c.S3Domains, "s3-domain", nil, "a `DOMAIN` under which REPO.DOMAIN names a repository; repeatable")
	f.StringVar(&c.PublicURL, "public-url", "", "the `URL` at which clients reach the server, for presigned URLs and logins (default: as each request says)")
	f.StringSliceVar(&c.TrustedProxies, "trusted-proxy", nil, "believe the X-Forwarded-* headers from this `ADDRESS` or CIDR block; repeatable")
	f.BoolVar(&presign, "presign", true, "hand out presigned URLs, which lakeFS's clients then use by default")
	f.StringArrayVar(&c.ImportFrom, "import-from", nil, "let imports read this `PLACE`, a folder or a bucket's prefix; repeatable")
	f.StringArrayVar(&c.NamespaceAllow, "namespace-allow", nil, "let a repository keep its data under this `URL` instead of in the store; repeatable")
	f.StringVar(&c.DefaultLayout, "default-layout", "packed", "the `LAYOUT` of a repository that is created without one: packed or plain")
	f.Var((*size)(&c.CacheSize), "cache-size", "keep this `SIZE` of a cloud's data in the data folder; 0 for none")
	f.Var((*usertime.Duration)(&c.Collection.Every), "gc-interval", "collect each repository once in this `DURATION`; 0 for never")
	f.Var((*usertime.Duration)(&c.Collection.Grace), "gc-grace", "keep what a collection has condemned for this `DURATION`")
	f.Var((*usertime.Duration)(&c.Collection.UploadLifetime), "upload-lifetime", "let a collection abort a multipart upload that has had no part for this `DURATION`")
	c.Tables = table.Config{CacheSize: table.DefaultCacheSize, Workers: worker.Config{Memory: worker.DefaultMemory, Disk: worker.DefaultDisk, Time: worker.DefaultTime}}
	f.Var((*size)(&c.Tables.CacheSize), "table-cache-size", "keep this `SIZE` of tables' files and diffs in the data folder; a query, a diff or a merge needs room for all that it reads")
	f.IntVar(&c.Tables.Workers.Jobs, "workers", 0, "run this `NUMBER` of queries, diffs and merges of tables at once (default: one for each processor, and 4 at least)")
	c.SQL = query.Config{Time: query.DefaultTime, ResultSize: query.DefaultResultSize}
	f.Var((*usertime.Duration)(&c.SQL.Time), "sql-time", "stop a statement of SQL that takes this `DURATION`")
	f.Var((*size)(&c.SQL.ResultSize), "sql-result-size", "stop a query whose result has this `SIZE`")
	f.Var((*size)(&c.Tables.Workers.Memory), "worker-memory", "stop a query, a diff or a merge that takes this `SIZE` of memory")
	f.Var((*size)(&c.Tables.Workers.Disk), "worker-disk", "stop a query, a diff or a merge that takes this `SIZE` of temporary files")
	f.Var((*usertime.Duration)(&c.Tables.Workers.Time), "worker-time", "stop a query, a diff or a merge that takes this `DURATION`")
	f.StringSliceVar(&c.Hooks.Allow, "hook-allow", nil, "let hooks call this `HOST[:PORT]`, which may start with *.; repeatable")
	f.StringSliceVar(&exposed, "hook-env", nil, "let hooks see the environment variables of this `NAME`, in which * stands for anything; repeatable")
	c.Hooks.Memory = hook.DefaultMemory
	f.Var((*size)(&c.Hooks.Memory), "hook-memory", "stop a hook's script that takes this `SIZE` of memory")
	f.IntVar(&c.MaxRequests, "max-requests", server.DefaultMaxRequests, "work on this `NUMBER` of requests at once; others wait a little, and are then told to try again")
	c.TransferMemory = store.DefaultTransferMemory
	f.Var((*size)(&c.TransferMemory), "transfer-memory", "let large uploads and downloads share this `SIZE` of buffers; when it is used up, further ones go in small steps")
	f.StringVar(&c.ProfileListen, "profile-listen", "", "serve profiles for 'go tool pprof', without credentials, on this loopback `ADDRESS`")
	f.BoolVar(&c.ResetAdmin, "reset-admin", false, "create the administrator again, with new keys in place of the old, and restore the group Admins")
	f.StringVar(&c.Admin, "admin-user", "admin", "the `NAME` of the administrator that a start creates")
	c.Search.ReadSize = search.DefaultReadSize
	f.Var((*size)(&c.Search.ReadSize), "search-read-size", "read committed files of up to this `SIZE` to find those with the same rows or lines; 0 for none")
	f.Var((*size)(&c.AuditSize), "audit-size", "keep this `SIZE` of the audit log, such as 200MiB")
	f.DurationVar(&c.ShutdownDelay, "shutdown-delay", 0, "when stopping, report not ready for this `DURATION` before refusing connections")
	f.StringVar(&c.OIDC.Issuer, "oidc-issuer", "", "let people log in through the OpenID Connect provider at this `URL`")
	f.StringVar(&c.OIDC.ClientID, "oidc-client-id", "", "this server's client `ID` at the provider")
	f.StringArrayVar(&c.OIDC.Groups, "oidc-group", nil, "put the members of a provider's group in a group here, as `THEIRS=OURS`; * is everyone; repeatable")
	f.StringVar(&c.OIDC.UserClaim, "oidc-user-claim", "email", "the `CLAIM` that names a user; without it, sub does")
	f.StringVar(&c.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that lists a user's groups")
	f.StringSliceVar(&c.OIDC.Scopes, "oidc-scope", []string{"email", "profile"}, "a `SCOPE` to ask for beside openid; repeatable")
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
