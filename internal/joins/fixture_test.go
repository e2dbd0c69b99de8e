package joins_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/call"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/joins"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	m.Run()
}

// fixture is a repository named lake, and its administrator.
type fixture struct {
	*repo.Repo
	t      testing.TB
	ctx    context.Context
	lake   *lake.Lake
	tables *table.Tables
	engine *query.Engine
	admin  *service.Session
}

func start(t testing.TB) *fixture { return startWith(t, table.Config{}) }

func startWith(t testing.TB, c table.Config) *fixture {
	x := &fixture{t: t, ctx: call.With(t.Context(), &call.Info{}), tables: table.New(t.TempDir(), c)}
	quiet := slog.New(slog.DiscardHandler)
	config := lake.Config{FS: vfs.NewMem(), Path: "data", Log: quiet}
	config.Homes.Derived = x.tables.HeedPurges
	x.lake, x.engine = check.Value(config.Open(x.ctx))(t), query.New(x.tables, query.Config{})
	check.OK(t, x.tables.Start())
	t.Cleanup(func() {
		x.tables.Close()
		check.OK(t, x.lake.Close())
	})
	users, key := check.Value(auth.NewDirectory(x.lake.DB, check.Noise(1, auth.SecretSize)))(t), auth.NewKey()
	check.OK(t, users.SetUp(x.ctx, "admin", key))
	parts := service.Config{Catalog: x.lake.Catalog, Users: users, Audit: audit.NewLog(x.lake.DB, quiet), Tables: x.tables, SQL: x.engine}
	x.admin = check.Value(service.New(parts).Login(x.ctx, key.ID, key.Secret))(t)
	return x.in("lake")
}

// in returns the fixture for a new repository.
func (x fixture) in(name string) *fixture {
	x.Repo = check.Value(x.lake.Catalog.Create(x.ctx, repo.Info{Name: name}, "admin", false))(x.t)
	return &x
}

func (x *fixture) put(path, text string) {
	check.Value(x.Put(x.ctx, "main", path, repo.Body{Reader: strings.NewReader(text)}, repo.Attributes{}, repo.Condition{}))(x.t)
}

// lines returns a header, if any, and a line for each number below n.
func lines(header string, n int, line func(i int) any) string {
	var all strings.Builder
	if header != "" {
		all.WriteString(header + "\n")
	}
	for i := range n {
		fmt.Fprintln(&all, line(i))
	}
	return all.String()
}

// counter is a query.Sink.
type counter int

func (*counter) Columns([]wire.SQLColumn) error { return nil }
func (c *counter) Row([][]byte) error           { *c++; return nil }

// sql runs a statement, and returns how many rows it gives.
func (x *fixture) sql(text string) int {
	x.t.Helper()
	c, rows := x.admin.SQL(sqltext.Dialect{}, false), new(counter)
	defer c.Close()
	check.OK(x.t, c.Use(x.ctx, x.Name))
	if _, err := c.Exec(x.ctx, check.Value(sqltext.Only(text, sqltext.Dialect{}))(x.t), rows); err != nil {
		x.t.Fatalf("%q: %v", text, err)
	}
	return int(*rows)
}

func (x *fixture) reader() *service.Reader { return check.Value(x.admin.Repo(x.ctx, x.Name))(x.t) }

// joins returns those of a table, after running the query of each.
func (x *fixture) joins(name string) []wire.Join {
	x.t.Helper()
	found := check.Value(x.reader().JoinReport(x.ctx, "main", name))(x.t).Joins
	for _, j := range found {
		if rows := x.sql(j.Query); rows == 0 || !j.Estimated && int64(rows) < j.Shared {
			x.t.Fatalf("%q gives %d rows for %d shared values", j.Query, rows, j.Shared)
		}
	}
	return found
}

func (x *fixture) place() joins.Place {
	view := x.tables.NewView(x.Repo, check.Value(x.Snapshot(x.ctx, "main"))(x.t))
	view.Permit(func(string) error { return nil }, nil)
	return joins.Place{View: view, Ref: "main"}
}

// within asks under other limits.
func (x *fixture) within(name string, edit func(*joins.Limits), elsewhere ...*fixture) (*wire.JoinReport, error) {
	r := joins.Request{Limits: joins.DefaultLimits, Here: x.place(), Name: name, Elsewhere: func(yield func(joins.Place, error) bool) {
		for _, other := range elsewhere {
			if !yield(other.place(), nil) {
				return
			}
		}
	}}
	edit(&r.Limits)
	return joins.Suggest(x.ctx, x.engine, r)
}

// named writes each join as "column=path:column".
func named(joins []wire.Join) (all []string) {
	for _, j := range joins {
		all = append(all, j.Own.Column+"="+j.Other.Path+":"+j.Other.Column)
	}
	return all
}
