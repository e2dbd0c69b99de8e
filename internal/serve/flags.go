package serve

import (
	"errors"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/usertime"
	"varve.example/varve/internal/worker"
)

// portFlags say where the server listens, and how it takes requests.
func portFlags(f *pflag.FlagSet, c *server.Config) {
	f.StringVar(&c.Listen, "listen", "127.0.0.1:8000", "the `ADDRESS` to listen on; port 0 picks a free one")
	f.StringVar(&c.MySQLListen, "mysql-listen", "", "serve MySQL's protocol on this `ADDRESS`, such as 127.0.0.1:3306; with --tls-cert, only over TLS")
	f.StringVar(&c.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&c.TLSKey, "tls-key", "", "the PEM `FILE` with the certificate's key")
	f.StringSliceVar(&c.S3Domains, "s3-domain", nil, "a `DOMAIN` under which REPO.DOMAIN names a repository; repeatable")
	f.StringVar(&c.PublicURL, "public-url", "", "the `URL` at which clients reach the server, for presigned URLs and logins (default: as each request says)")
	f.StringSliceVar(&c.TrustedProxies, "trusted-proxy", nil, "believe the X-Forwarded-* headers from this `ADDRESS` or CIDR block; repeatable")
	f.IntVar(&c.MaxRequests, "max-requests", server.DefaultMaxRequests, "work on this `NUMBER` of requests at once; others wait a little, and are then told to try again")
	f.StringVar(&c.ProfileListen, "profile-listen", "", "serve profiles for 'go tool pprof', without credentials, on this loopback `ADDRESS`")
	f.DurationVar(&c.ShutdownDelay, "shutdown-delay", 0, "when stopping, report not ready for this `DURATION` before refusing connections")
}

// storageFlags say where data may lie, what is cached and buffered, and when it is collected.
func storageFlags(f *pflag.FlagSet, c *server.Config) {
	c.CacheSize = server.DefaultCacheSize
	c.Collection = gc.Settings{Every: 24 * time.Hour, Grace: gc.DefaultGrace, UploadLifetime: gc.DefaultUploadLifetime}
	f.StringArrayVar(&c.ImportFrom, "import-from", nil, "let imports read this `PLACE`, a folder or a bucket's prefix; repeatable")
	f.StringArrayVar(&c.NamespaceAllow, "namespace-allow", nil, "let a repository keep its data under this `URL` instead of in the store; repeatable")
	f.StringVar(&c.DefaultLayout, "default-layout", "packed", "the `LAYOUT` of a repository that is created without one: packed or plain")
	f.Var((*size)(&c.CacheSize), "cache-size", "keep this `SIZE` of a cloud's data in the data folder; 0 for none")
	f.Var((*usertime.Duration)(&c.Collection.Every), "gc-interval", "collect each repository once in this `DURATION`; 0 for never")
	f.Var((*usertime.Duration)(&c.Collection.Grace), "gc-grace", "keep what a collection has condemned for this `DURATION`")
	f.Var((*usertime.Duration)(&c.Collection.UploadLifetime), "upload-lifetime", "let a collection abort a multipart upload that has had no part for this `DURATION`")
	c.TransferMemory = store.DefaultTransferMemory
	f.Var((*size)(&c.TransferMemory), "transfer-memory", "let large uploads and downloads share this `SIZE` of buffers; when it is used up, further ones go in small steps")
}

// tableFlags bound the work of reading inside files.
func tableFlags(f *pflag.FlagSet, c *server.Config) {
	c.Tables = table.Config{CacheSize: table.DefaultCacheSize, Workers: worker.Config{Memory: worker.DefaultMemory, Disk: worker.DefaultDisk, Time: worker.DefaultTime}}
	f.Var((*size)(&c.Tables.CacheSize), "table-cache-size", "keep this `SIZE` of tables' files and diffs in the data folder; a query, a diff or a merge needs room for all that it reads")
	f.IntVar(&c.Tables.Workers.Jobs, "workers", 0, "run this `NUMBER` of queries, diffs and merges of tables at once (default: one for each processor, and 4 at least)")
	c.SQL = query.Config{Time: query.DefaultTime, ResultSize: query.DefaultResultSize}
	f.Var((*usertime.Duration)(&c.SQL.Time), "sql-time", "stop a statement of SQL that takes this `DURATION`")
	f.Var((*size)(&c.SQL.ResultSize), "sql-result-size", "stop a query whose result has this `SIZE`")
	f.Var((*size)(&c.Tables.Workers.Memory), "worker-memory", "stop a query, a diff or a merge that takes this `SIZE` of memory")
	f.Var((*size)(&c.Tables.Workers.Disk), "worker-disk", "stop a query, a diff or a merge that takes this `SIZE` of temporary files")
	f.Var((*usertime.Duration)(&c.Tables.Workers.Time), "worker-time", "stop a query, a diff or a merge that takes this `DURATION`")
	c.Search.ReadSize = search.DefaultReadSize
	f.Var((*size)(&c.Search.ReadSize), "search-read-size", "read committed files of up to this `SIZE` to find those with the same rows or lines; 0 for none")
}

// accessFlags say who gets in, and how much of their doings is kept.
func accessFlags(f *pflag.FlagSet, c *server.Config) {
	c.AuditSize = server.DefaultAuditSize
	f.BoolVar(&c.ResetAdmin, "reset-admin", false, "create the administrator again, with new keys in place of the old, and restore the group Admins")
	f.StringVar(&c.Admin, "admin-user", "admin", "the `NAME` of the administrator that a start creates")
	f.Var((*size)(&c.AuditSize), "audit-size", "keep this `SIZE` of the audit log, such as 200MiB")
	f.StringVar(&c.OIDC.Issuer, "oidc-issuer", "", "let people log in through the OpenID Connect provider at this `URL`")
	f.StringVar(&c.OIDC.ClientID, "oidc-client-id", "", "this server's client `ID` at the provider")
	f.StringArrayVar(&c.OIDC.Groups, "oidc-group", nil, "put the members of a provider's group in a group here, as `THEIRS=OURS`; * is everyone; repeatable")
	f.StringVar(&c.OIDC.UserClaim, "oidc-user-claim", "email", "the `CLAIM` that names a user; without it, sub does")
	f.StringVar(&c.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that lists a user's groups")
	f.StringSliceVar(&c.OIDC.Scopes, "oidc-scope", []string{"email", "profile"}, "a `SCOPE` to ask for beside openid; repeatable")
}

// size is a flag's number of bytes.
type size int64

func (s *size) String() string { return humanize.IBytes(uint64(*s)) }
func (s *size) Type() string   { return "size" }

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return errors.New("write a size such as 200MiB or 2GB")
	}
	*s = size(n)
	return nil
}
