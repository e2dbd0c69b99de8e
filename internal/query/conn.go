package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

// These are short for sqltext's.
type (
	token  = sqltext.Token
	tokens = sqltext.Tokens
)

// State is what a client is told of its connection.
type State struct {
	Repo, Ref                 string
	InTransaction, Autocommit bool
	Dialect                   sqltext.Dialect
	ID                        uint32
}

// Conn runs statements one after another. The caller must Close it.
type Conn struct {
	e          *Engine
	state      State
	txn        *transaction // nil between transactions
	probe      *Probe       // set if it runs checks
	derivation *Derivation  // set if it runs one

	variables map[string]token
	// These are of earlier statements.
	insertID, affected int64
	warnings           []string
}

// Connect returns a connection that has no repository yet.
func (e *Engine) Connect(d sqltext.Dialect) *Conn {
	return &Conn{e: e, state: State{Autocommit: true, Dialect: d, ID: e.connections.Add(1)}, variables: map[string]token{}}
}

// State returns that of the moment.
func (c *Conn) State() State {
	s := c.state
	s.InTransaction = c.txn != nil && (c.txn.explicit || len(c.txn.places) > 0)
	return s
}

// Close rolls back an open transaction.
func (c *Conn) Close() { c.rollback() }

// Use chooses "repo" or "repo/ref".
func (c *Conn) Use(ctx context.Context, caller Caller, database string) error {
	name, ref, _ := strings.Cut(database, "/")
	grant, err := caller.Open(ctx, name)
	if err != nil {
		return err
	}
	ref = cmp.Or(ref, grant.Repo.DefaultBranch)
	if _, err = grant.Repo.Resolve(ctx, strings.TrimSuffix(ref, "$")); fault.KindOf(err) == fault.NotFound {
		err = classed{err, UnknownDatabase}
	}
	if err == nil {
		c.state.Repo, c.state.Ref = name, ref
		c.variables[databaseVariable] = sqltext.Text(database)
	}
	return err
}

// Next reads the first statement of a script that is not empty. It has no tokens at the end.
func (c *Conn) Next(script string) (s sqltext.Statement, rest string, err error) {
	for rest = script; err == nil && len(s.Tokens) == 0 && rest != ""; {
		s, rest, _, err = sqltext.Next(rest, c.state.Dialect)
	}
	if err != nil && fault.KindOf(err) == fault.Invalid {
		err = classed{err, Syntax}
	}
	if isRoutine(s) {
		rest = "" // its body has semicolons, and must not be run in its place
	}
	return s, rest, err
}

func isRoutine(s sqltext.Statement) bool {
	return s.Starts("CREATE") && s.Index("TRIGGER", "PROCEDURE", "FUNCTION", "EVENT") < s.Index("TABLE", "INDEX", "DATABASE", "SCHEMA", "VIEW")
}

// Exec runs a statement. If it fails it has changed nothing, and an open transaction goes on, unless the error's Class is Retry.
func (c *Conn) Exec(ctx context.Context, caller Caller, s sqltext.Statement, out Sink) (wire.SQLDone, error) {
	return c.execute(ctx, caller, s, out, (*run).dispatch)
}

func (c *Conn) execute(ctx context.Context, caller Caller, s sqltext.Statement, out Sink, do func(*run, context.Context) error) (wire.SQLDone, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.e.Time, fault.New(fault.TooLarge, "the statement takes more than %s; the server's --sql-time sets that limit", c.e.Time))
	defer cancel()
	r := &run{Conn: c, caller: caller, s: s, out: out, grants: map[string]*Grant{}}
	defer r.release()
	err := s.Check()
	if err != nil {
		err = classed{err, Syntax}
	} else if err = r.adapt(ctx); err == nil {
		err = do(r, ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(ctx)
	}
	if !s.Starts("SHOW") {
		c.warnings, c.affected, c.insertID = r.done.Warnings, *cmp.Or(r.done.Affected, new(int64(-1))), cmp.Or(r.done.InsertID, c.insertID)
	}
	return r.done, err
}

// adapt puts values in place of what only the connection knows.
func (r *run) adapt(ctx context.Context) (err error) {
	if r.s.Params() > 0 {
		return invalid("the statement has parameters, and no values were given")
	}
	if r.state.Dialect.MySQL {
		var locks bool
		if r.s.Tokens, locks = parse.FromMySQL(r.s.Tokens); locks {
			r.warn("rows are not locked; of two transactions that write one, the later fails and can be run again")
		}
	}
	if !r.s.Starts("SET") {
		r.s.Tokens, err = r.substitute(ctx, r.s.Tokens)
	}
	return err
}

// OnlyReads reports whether a statement is of a kind that changes nothing.
func OnlyReads(s sqltext.Statement) bool {
	return s.Starts("SHOW") || s.Starts("EXPLAIN") || parse.IsQuery(s.Tokens) && !parse.Verb(s.Tokens).Is("INSERT", "REPLACE", "UPDATE", "DELETE")
}

func (r *run) dispatch(ctx context.Context) error {
	in, verb := parse.NewReader(r.s), parse.Verb(r.s.Tokens)
	switch {
	case len(r.s.Tokens) == 0:
		return invalid("the statement is empty")
	case verb.Is("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"):
		return r.steer(ctx, in)
	case verb.Is("SET"):
		return r.set(ctx, in)
	case in.Take("USE"):
		return r.Use(ctx, r.caller, r.databaseName(in.Rest))
	case in.Take("CALL"):
		return r.call(ctx, in)
	case in.Take("LOCK TABLES", "LOCK TABLE", "UNLOCK TABLES", "UNLOCK TABLE", "FLUSH") && r.state.Dialect.MySQL:
		return nil // which dumps have, and snapshots make needless
	case verb.Is("INSERT", "REPLACE"):
		return r.transact(ctx, false, r.insert)
	case verb.Is("UPDATE", "DELETE"):
		return r.transact(ctx, false, r.change)
	case verb.Is("CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME"):
		return r.define(ctx)
	case verb.Is("SHOW"):
		return r.transact(ctx, false, r.show)
	case verb.Is("DESCRIBE", "DESC", "EXPLAIN") && !parse.IsQuery(r.s.Tokens[1:]) && !r.s.At(1).Is("ANALYZE"):
		return r.transact(ctx, false, r.describeTable)
	case verb.Is("EXPLAIN"):
		return r.transact(ctx, false, r.explain)
	case parse.IsQuery(r.s.Tokens):
		return r.transact(ctx, false, r.query)
	case verb.Is("COPY", "ATTACH", "DETACH", "INSTALL", "LOAD", "PRAGMA", "EXPORT", "IMPORT", "MERGE", "PREPARE", "GRANT", "CHECKPOINT", "RESET"):
		return r.s.Blame(verb, unsupported("%s is not supported", strings.ToUpper(verb.Text)))
	}
	return r.s.Blame(verb, failure(Syntax, "syntax error: no statement starts like this"))
}

// databaseName takes one in quotes, or bare with its slash.
func (r *run) databaseName(ts tokens) string {
	if len(ts) == 1 {
		return ts[0].Text
	}
	return r.s.Source(ts)
}

const maxWarnings = 64

func (r *run) warn(text string) {
	if len(r.done.Warnings) < maxWarnings && !slices.Contains(r.done.Warnings, text) {
		r.done.Warnings = append(r.done.Warnings, text)
	}
}
