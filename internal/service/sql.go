package service

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize/english"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// SQL is a caller's connection. It may outlast a request, so each statement has their policies as they
// are then. Package query says what each method does. It is not safe for concurrent use.
type SQL struct {
	conn    *query.Conn
	session *Session
	force   bool
}

// SQL starts one, which grants nothing yet. force allows writes to a read-only repository.
func (s *Session) SQL(d sqltext.Dialect, force bool) *SQL { return &SQL{s.c.SQL.Connect(d), s, force} }

func (c *SQL) caller(ctx context.Context) (query.Caller, error) {
	identity, err := c.session.c.identityNow(ctx, c.session.identity.Principal)
	return sqlCaller{&Session{c.session.User, c.session.c, identity}, c.force}, err
}

// Use chooses "repo" or "repo/ref".
func (c *SQL) Use(ctx context.Context, database string) error {
	caller, err := c.caller(ctx)
	if err != nil {
		return err
	}
	return c.conn.Use(ctx, caller, database)
}

// Exec runs a statement.
func (c *SQL) Exec(ctx context.Context, s sqltext.Statement, out query.Sink) (wire.SQLDone, error) {
	caller, err := c.caller(ctx)
	if err != nil {
		return wire.SQLDone{}, err
	}
	return c.conn.Exec(ctx, caller, s, out)
}

// Next reads a script's first statement.
func (c *SQL) Next(script string) (_ sqltext.Statement, rest string, _ error) {
	return c.conn.Next(script)
}

// State returns the connection's.
func (c *SQL) State() query.State { return c.conn.State() }

// SetID sets what CONNECTION_ID() gives.
func (c *SQL) SetID(id uint32) { c.conn.SetID(id) }

// Close rolls back an open transaction.
func (c *SQL) Close() { c.conn.Close() }

// Query runs one statement at a ref, and refuses any that could change something.
func (r *Reader) Query(ctx context.Context, ref, sql string, out query.Sink) (done wire.SQLDone, _ error) {
	if err := r.Exists(ctx); err != nil {
		return done, err
	}
	s, err := sqltext.Only(sql, sqltext.Dialect{})
	if err != nil {
		return done, err
	}
	if !query.OnlyReads(s) {
		return done, fault.New(fault.Invalid, "a link runs only a query that reads; read this statement, and run it yourself if you want it")
	}
	conn, caller := r.session.c.SQL.Connect(sqltext.Dialect{}), sqlCaller{s: r.session}
	defer conn.Close()
	if err := conn.Use(ctx, caller, r.Name+"/"+ref); err != nil {
		return done, err
	}
	return conn.Exec(ctx, caller, s, out)
}

// Tables returns the paths of the first tables at a ref, the declared ones first.
func (r *Reader) Tables(ctx context.Context, ref string, limit int) (paths []string, more bool, _ error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, false, err
	}
	here, err := r.placeAt(ctx, ref)
	if err != nil {
		return nil, false, err
	}
	objects := 100_000 // that are looked through
	err = here.Discover(ctx, "", &objects, func(path string) error {
		if len(paths) == limit {
			return loop.ErrEnough
		}
		paths = append(paths, path)
		return nil
	})
	if errors.Is(err, table.ErrTooManyObjects) || errors.Is(err, loop.ErrEnough) {
		return paths, true, nil
	}
	return paths, false, err
}

// sqlCaller implements query.Caller.
type sqlCaller struct {
	s     *Session
	force bool
}

func (c sqlCaller) Name() string { return c.s.User }

func (c sqlCaller) Lineage(ctx context.Context) *lineage.Reader { return c.s.lineage(ctx) }

func (c sqlCaller) Repos(ctx context.Context) (names []string, _ error) {
	err := loop.Pages(func(last *repo.Info, limit int) ([]repo.Info, bool, error) {
		page := repo.Page{Limit: limit}
		if last != nil {
			page.After = last.Name
		}
		return c.s.Repos(ctx, page, "")
	}, func(info repo.Info) error { names = append(names, info.Name); return nil })
	return names, err
}

func (c sqlCaller) CreateRepo(ctx context.Context, name string) error {
	_, err := c.s.CreateRepo(ctx, repo.Info{Name: name}, Empty)
	return err
}

func (c sqlCaller) Open(ctx context.Context, name string) (*query.Grant, error) {
	w, err := c.s.Writer(ctx, name, c.force)
	if err == nil {
		err = w.Exists(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &query.Grant{
		Repo: w.repo, Control: w, Stage: w.stager,
		Lists:   c.s.decide(ctx, need{policy.ListObjects, w.arn()}, "") == nil,
		Writes:  func(branch, path string, removed bool) bool { return w.decideChange(ctx, branch, path, removed) == nil },
		MayList: func(ref string) error { return w.mayList(ctx, ref) },
		MayRead: func(ref, path string) error { return w.mayOpen(ctx, ref, path) },
		MayChange: func(branch, path string, removed bool) error {
			return w.changing(repo.RefName(branch), path, removed).check(ctx)
		},
	}, nil
}

func (w *Writer) changing(branch, path string, removed bool) *intent {
	if removed {
		return w.deleting(branch, path)
	}
	return w.onObject("put-object", branch, path)
}

// mayChangeAll checks each change as if it came on its own. A nil entry is a deletion.
func (w *Writer) mayChangeAll(ctx context.Context, branch string, changes map[string]*repo.Entry) error {
	for path, e := range changes {
		if err := w.changing(branch, path, e == nil).check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// stager has a transaction take the permissions that its changes would take on their own.
func (w *Writer) stager(branch string) table.Stager {
	return func(ctx context.Context, tables []string, changes map[string]*repo.Entry, write func(context.Context) error) error {
		if err := w.mayChangeAll(ctx, branch, changes); err != nil {
			return err
		}
		return w.intent("write-tables", branch, tables...).detail(english.Plural(len(changes), "file", "")+", by SQL").do(ctx, write)
	}
}
