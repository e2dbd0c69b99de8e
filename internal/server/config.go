package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/mysql"
	"varve.example/varve/internal/oidc"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/table"
)

const (
	// DefaultAuditSize is the bound on the audit log, in bytes, if none is given.
	DefaultAuditSize = 1 << 30
	// DefaultCacheSize is what 'varve serve' gives the cache of a cloud's packs. A Config without a size has no cache.
	DefaultCacheSize = 10 << 30
	minSecret        = 16 // characters
)

// Config is the settings of a server.
type Config struct {
	Data string // the data folder
	// Store is the URL or the folder of the bucket, and Database that of PostgreSQL.
	// Each is in the data folder if it is not given.
	Store, Database string
	// Secret encrypts credentials and signs tokens. The data folder has one by default.
	Secret                    string
	CacheSize, TransferMemory int64
	// NamespaceAllow has the places in which a repository may keep its data instead.
	NamespaceAllow []string
	DefaultLayout  string
	Collection     gc.Settings
	Tables         table.Config
	SQL            query.Config
	Hooks          hook.Settings
	Search         search.Settings

	Listen          string   // host:port; port 0 picks a free one
	TLSCert, TLSKey string   // PEM files; both or neither
	S3Domains       []string // under which BUCKET.DOMAIN names a repository
	// PublicURL is where clients reach the server, if their requests do not tell.
	PublicURL string
	// TrustedProxies are the addresses and blocks whose X-Forwarded-* headers count.
	TrustedProxies []string
	NoPresign      bool
	MaxRequests    int // at work at once
	// MySQLListen, if set, is the host:port for MySQL's protocol.
	MySQLListen string
	MySQLLimits mysql.Limits
	// ProfileListen, if set, is the host:port for Go's profiles. It must be on loopback.
	ProfileListen string

	// A start that finds no users creates the administrator: Admin, or else "admin",
	// with these keys, or random ones if both are empty.
	Admin, AccessKeyID, SecretAccessKey string
	// ResetAdmin does that again, for an operator who is locked out.
	ResetAdmin bool
	// SetupToken, if set, leaves it to whoever sends this token to the setup route.
	SetupToken string
	OIDC       oidc.Config

	// Demo is for whoever starts the server, who then calls AddDemo: after showing NewKey, which a kill must not lose.
	Demo bool

	ImportFrom []string // the folders and prefixes that imports may read
	Private    []string // files of the operator's that they may not, beside the data folder
	AuditSize  int64
	// ShutdownDelay is how long a stopping server goes on serving while it reports
	// that it is not ready, for a load balancer to notice.
	ShutdownDelay time.Duration

	Version string
	Log     *slog.Logger
}

// normalize fills in defaults, and checks what needs nothing opened.
func (c *Config) normalize() error {
	c.Admin, c.AuditSize, c.Log = cmp.Or(c.Admin, "admin"), cmp.Or(c.AuditSize, DefaultAuditSize), slog.New(call.Logged(c.Log.Handler()))
	c.MaxRequests = cmp.Or(c.MaxRequests, DefaultMaxRequests)
	c.PublicURL, c.Secret = strings.TrimSuffix(c.PublicURL, "/"), strings.TrimSpace(c.Secret)
	public, err := url.Parse(c.PublicURL)
	switch {
	case (c.AccessKeyID == "") != (c.SecretAccessKey == ""):
		return errors.New("set both VARVE_ACCESS_KEY_ID and VARVE_SECRET_ACCESS_KEY, or neither")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("give both --tls-cert and --tls-key, or neither")
	case c.SetupToken != "" && len(c.SetupToken) < minSecret:
		return fmt.Errorf("VARVE_SETUP_TOKEN must have %d characters at least, or it could be guessed", minSecret)
	case (c.Database != "" || c.Secret != "") && len(c.Secret) < minSecret:
		return fmt.Errorf("VARVE_SECRET must have %d characters at least; with --database it is needed, and the same on every server. Make one with 'openssl rand -hex 32'", minSecret)
	case !slices.Contains([]repo.Layout{"", repo.Packed, repo.Plain}, repo.Layout(c.DefaultLayout)):
		return fmt.Errorf("invalid --default-layout %q: use packed or plain", c.DefaultLayout)
	case c.PublicURL != "" && (err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Host == "" || c.PublicURL != public.Scheme+"://"+public.Host):
		return fmt.Errorf("invalid --public-url %q: give a scheme and a host only, as in https://varve.example.com", c.PublicURL)
	case c.Tables.Workers.Jobs < 0:
		return errors.New("--workers cannot be negative")
	case c.MaxRequests < 0:
		return errors.New("--max-requests cannot be negative")
	case c.AuditSize < 0:
		return errors.New("--audit-size cannot be negative")
	}
	return gc.CheckGrace(c.Collection.Grace)
}
