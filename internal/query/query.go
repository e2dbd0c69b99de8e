// Package query runs SQL on the tables of repositories, in any of their versions. It finds the
// files that a statement means, and has DuckDB do the rest in a worker process. A write leaves
// new files in its transaction, which stages them all at once.
package query

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/lru"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// The limits that a Config leaves out.
const (
	DefaultTime       = 30 * time.Minute
	DefaultResultSize = 10 << 30
)

// ServerVersion is what MySQL's clients are told.
const ServerVersion = "8.0.33-Varve"

// Config is the limits of one statement.
type Config struct {
	Time       time.Duration
	ResultSize int64
}

// Engine is what all connections share.
type Engine struct {
	Config
	tables *table.Tables
	// described has the columns of Parquet files, by store and signature.
	described   *lru.Cache[string, []wire.SQLColumn]
	connections atomic.Uint32
}

// New returns one.
func New(tables *table.Tables, c Config) *Engine {
	c.Time, c.ResultSize = cmp.Or(c.Time, DefaultTime), cmp.Or(c.ResultSize, DefaultResultSize)
	return &Engine{Config: c, tables: tables, described: lru.New[string, []wire.SQLColumn](16 << 20)}
}

// Caller is who runs a statement.
type Caller interface {
	Name() string
	Repos(ctx context.Context) ([]string, error)
	CreateRepo(ctx context.Context, name string) error
	// Open fails unless the caller may know that the repository exists.
	Open(ctx context.Context, name string) (*Grant, error)
	// Lineage returns all repositories as the caller may see them.
	Lineage(ctx context.Context) *lineage.Reader
}

// Grant is a repository, and what a caller may do in it.
type Grant struct {
	// Repo checks nothing. These say why the caller may not read it, or return nil.
	Repo    *repo.Repo
	MayRead func(ref, path string) error
	MayList func(ref string) error
	// Lists reports whether MayList would allow it, and records no refusal.
	Lists bool
	// MayChange is for a path that is to be written or removed. Stage asks again.
	MayChange func(branch, path string, removed bool) error
	// Writes reports whether MayChange would allow it, and records no refusal.
	Writes func(branch, path string, removed bool) bool
	Stage  func(branch string) table.Stager
	Control
}

// Control is version control, as a caller may use it.
type Control interface {
	Branches(ctx context.Context, p repo.Page, hidden bool) ([]repo.Ref, bool, error)
	Tags(ctx context.Context, p repo.Page) ([]repo.Ref, bool, error)
	Resolve(ctx context.Context, ref string) (*repo.Commit, error)
	Log(ctx context.Context, ref string, q repo.LogQuery) ([]*repo.Commit, bool, error)

	CreateBranch(ctx context.Context, name, from string, hidden bool) (repo.Ref, error)
	DeleteBranch(ctx context.Context, name string) error
	CreateTag(ctx context.Context, name, from string) (repo.Ref, error)
	DeleteTag(ctx context.Context, name string) error
	Commit(ctx context.Context, branch string, note repo.Note, prefixes []string) (*repo.Commit, error)
	Merge(ctx context.Context, m repo.Merge) (*repo.Commit, error)
	Revert(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error)
	CherryPick(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error)
	Reset(ctx context.Context, branch, prefix string) error
	ResetPath(ctx context.Context, branch, path string) error
	HardReset(ctx context.Context, branch, ref string) error
}

// Sink takes a statement's result.
type Sink interface {
	// Columns is called once, before any row, and only for a statement that gives rows. An error may still follow.
	Columns([]wire.SQLColumn) error
	// Row has cells that are valid only during the call. Null is nil, a blob its bytes, what
	// IsNested JSON, and all else text as DuckDB casts to that.
	Row(cells [][]byte) error
}

// IsNested reports whether the values of a type are given as JSON.
func IsNested(columnType string) bool {
	name, _, _ := strings.Cut(columnType, "(")
	return strings.HasSuffix(columnType, "]") || name == "JSON" || name == "STRUCT" || name == "MAP" || name == "UNION" || name == "VARIANT"
}
