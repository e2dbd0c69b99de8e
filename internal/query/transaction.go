package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// The limits of a transaction: the refs that it reads, and its savepoints.
const maxPlaces, maxSavepoints = 1000, 1000

// transaction sees each ref as it was when it first looked, and changes one branch.
type transaction struct {
	explicit bool // it began with BEGIN
	readOnly bool
	places   map[[2]string]*place
	writing  *place
	saves    []savepoint
}

type savepoint struct {
	name string
	table.Pending
}

// place is a ref of a repository.
type place struct {
	*table.View
	ref   string
	grant *Grant
}

func (r *run) grant(ctx context.Context, name string) (_ *Grant, err error) {
	if name == "" {
		return nil, failure(NoDatabase, "no repository is chosen; say USE and its name")
	}
	if r.grants[name] == nil {
		r.grants[name], err = r.caller.Open(ctx, name)
	}
	return r.grants[name], err
}

// here returns the connection's own place.
func (r *run) here(ctx context.Context) (*place, error) {
	return r.place(ctx, r.state.Repo, r.state.Ref)
}

// place returns one as the transaction sees it. The ref may be left out.
func (r *run) place(ctx context.Context, name, ref string) (*place, error) {
	grant, err := r.grant(ctx, name)
	if err != nil {
		return nil, err
	}
	if ref == "" && name == r.state.Repo {
		ref = r.state.Ref
	}
	ref = cmp.Or(ref, grant.Repo.DefaultBranch)
	p := r.txn.places[[2]string{name, ref}]
	if p == nil {
		if len(r.txn.places) == maxPlaces {
			return nil, fault.New(fault.TooLarge, "a transaction may read %d refs", maxPlaces)
		}
		at, known := r.probe.snapshot(name, ref)
		if pinned := r.derivation.pinned(name, ref); pinned != nil {
			at, known = r.derivation.snapshot(pinned), true
		}
		if !known {
			if at, err = grant.Repo.Snapshot(ctx, ref); err != nil {
				return nil, err
			}
		}
		p = &place{View: r.e.tables.NewView(grant.Repo, at), ref: ref}
		r.txn.places[[2]string{name, ref}] = p
	}
	if p.grant != grant {
		var mayList func() error
		if !grant.Lists {
			mayList = func() error { return grant.MayList(ref) }
		}
		p.grant = grant
		p.Permit(func(path string) error { return grant.MayRead(ref, path) }, mayList)
	}
	return p, nil
}

// mayLog checks that the caller may see the commits that lead to a ref.
func (p *place) mayLog(ctx context.Context, ref string) error {
	_, _, err := p.grant.Log(ctx, ref, repo.LogQuery{})
	return err
}

func (c *Conn) begin(explicit bool) {
	c.txn = &transaction{explicit: explicit, places: map[[2]string]*place{}}
}

func (c *Conn) rollback() {
	if c.txn != nil {
		for _, p := range c.txn.places {
			p.Close()
		}
	}
	c.txn = nil
}

// commit ends the transaction, even if it fails.
func (r *run) commit(ctx context.Context, hasTurn bool) error {
	defer r.rollback()
	if r.txn == nil || r.txn.writing == nil {
		return nil
	}
	p, err := r.place(ctx, r.txn.writing.Repo.Name, r.txn.writing.ref)
	if err != nil {
		return err
	}
	return p.Stage(ctx, p.grant.Stage(p.Base.Branch), hasTurn)
}

func (t *transaction) mark() table.Pending {
	if t.writing == nil {
		return table.Pending{}
	}
	return t.writing.Pending
}

func (t *transaction) restore(p table.Pending) {
	if t.writing != nil {
		t.writing.Restore(p)
	}
}

func (t *transaction) tidy() {
	if t.writing != nil {
		marks := make([]table.Pending, len(t.saves))
		for i, s := range t.saves {
			marks[i] = s.Pending
		}
		t.writing.Tidy(marks...)
	}
}

// transact runs a statement in the open transaction, or in one of its own. As in MySQL, one that
// defines a table ends a transaction that did not start with BEGIN.
func (r *run) transact(ctx context.Context, defines bool, do func(context.Context) error) error {
	if defines && r.txn != nil && !r.txn.explicit {
		if err := r.commit(ctx, false); err != nil {
			return err
		}
	}
	alone := r.txn == nil && (r.state.Autocommit || defines)
	defer func() { r.returned.close() }()
	err := r.attempt(ctx, do)
	if alone {
		err = r.finishAlone(ctx, do, err)
	}
	if err == nil && r.returned != nil {
		err = r.send(r.returned)
	}
	return err
}

func (r *run) attempt(ctx context.Context, do func(context.Context) error) error {
	if r.txn == nil {
		r.begin(false)
	}
	before := r.txn.mark()
	err := do(ctx)
	if r.release(); err != nil { // the worker must be free before a commit waits for anything
		r.txn.restore(before)
	}
	r.txn.tidy()
	return err
}

// finishAlone commits a single statement. Its client has seen nothing of it yet, so if another
// has got ahead it is run again, this time with the branch to itself.
func (r *run) finishAlone(ctx context.Context, do func(context.Context) error, err error) error {
	defer r.rollback()
	p := r.txn.writing
	if err == nil {
		err = r.commit(ctx, false)
	}
	if !errors.Is(err, table.ErrRetry) {
		return err
	}
	done, turnErr := p.Repo.TakeTurn(ctx, p.Base.Branch)
	if turnErr != nil {
		return turnErr
	}
	defer done()
	for errors.Is(err, table.ErrRetry) { // only another server can cause that again
		r.returned.close()
		r.done, r.returned = wire.SQLDone{}, nil
		if err = r.attempt(ctx, do); err == nil {
			err = r.commit(ctx, true)
		}
	}
	return err
}

// steer runs the statements that start and end transactions.
func (r *run) steer(ctx context.Context, in *parse.Reader) error {
	if in.Take("SAVEPOINT") {
		return r.save(in.Name().Text, in.End())
	}
	if release := in.Take("RELEASE"); release || in.Take("ROLLBACK TO", "ROLLBACK WORK TO") {
		in.Take("SAVEPOINT")
		return r.goBack(in.Name().Text, release, in.End())
	}
	begins, commits := in.Take("BEGIN", "START TRANSACTION"), in.Take("COMMIT", "END")
	if !begins && !commits {
		in.Need("ROLLBACK", "ABORT")
	}
	readOnly := in.Rest.Index("READ ONLY") < len(in.Rest)
	for in.Take("WORK", "TRANSACTION", "READ WRITE", "READ ONLY", "WITH CONSISTENT SNAPSHOT", ",") {
		continue
	}
	switch err := in.End(); {
	case err != nil:
		return err
	case commits:
		return r.commit(ctx, false)
	case !begins:
		r.rollback()
		return nil
	case r.txn != nil && r.txn.explicit && !r.state.Dialect.MySQL:
		return invalid("a transaction is open already")
	}
	if err := r.commit(ctx, false); err != nil {
		return err
	}
	r.begin(true)
	if r.txn.readOnly = readOnly; r.state.Repo == "" {
		return nil
	}
	_, err := r.here(ctx)
	if err != nil {
		r.rollback()
	}
	return err
}

func (r *run) save(name string, err error) error {
	if r.txn == nil && !r.state.Autocommit && err == nil {
		r.begin(false)
	}
	if err != nil || r.txn == nil {
		return cmp.Or(err, invalid("a savepoint needs a transaction"))
	}
	r.txn.saves = slices.DeleteFunc(r.txn.saves, func(s savepoint) bool { return strings.EqualFold(s.name, name) })
	if len(r.txn.saves) == maxSavepoints {
		return fault.New(fault.TooLarge, "a transaction may have %d savepoints", maxSavepoints)
	}
	r.txn.saves = append(r.txn.saves, savepoint{name, r.txn.mark()})
	return nil
}

func (r *run) goBack(name string, release bool, err error) error {
	at := -1
	if r.txn != nil {
		at = slices.IndexFunc(r.txn.saves, func(s savepoint) bool { return strings.EqualFold(s.name, name) })
	}
	if err != nil || at < 0 {
		return cmp.Or(err, invalid("there is no savepoint %.80s", name))
	}
	if !release {
		r.txn.restore(r.txn.saves[at].Pending)
		at++
	}
	r.txn.saves = r.txn.saves[:at]
	r.txn.tidy()
	return nil
}
