package hook

import (
	"context"
	"fmt"
	"math"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// Run is the hooks that one event set off. Its row is
//
//	bytes event | bytes branch | bytes commit | time start | time end | time retry | passed (1 byte) | uint count
//	| of each hook: bytes id | bytes action | bytes hook | time start | time end | passed (1 byte) | again (1 byte)
type Run struct {
	// ID sorts the newest first.
	ID                    string
	Event, Branch, Commit string
	Start, End            time.Time
	// Retry, if it is not zero, is when those that failed are tried again.
	Retry  time.Time
	Passed bool
	Hooks  []HookRun
}

// HookRun is the last attempt at one of those. One that was skipped has none.
type HookRun struct { //nolint:revive // as the API calls it
	ID, Action, Hook string
	Start, End       time.Time
	Passed           bool
	again            bool
}

func idAt(t time.Time) string { return fmt.Sprintf("%016x", math.MaxInt64-t.UnixMicro()) }

func newRunID(t time.Time) string { return idAt(t) + digest.NewToken().String()[:8] }

func newRun(e Event) *Run {
	return &Run{ID: newRunID(e.Time), Event: e.Type, Branch: e.Branch, Commit: e.CommitID, Start: time.Now()}
}

func (run *Run) put(tx *kv.Txn, r *repo.Repo) {
	var w codec.Writer
	w.Text(run.Event)
	w.Text(run.Branch)
	w.Text(run.Commit)
	w.Time(run.Start)
	w.Time(run.End)
	w.Time(run.Retry)
	w.Bool(run.Passed)
	w.Uint(int64(len(run.Hooks)))
	for _, h := range run.Hooks {
		w.Text(h.ID)
		w.Text(h.Action)
		w.Text(h.Hook)
		w.Time(h.Start)
		w.Time(h.End)
		w.Bool(h.Passed)
		w.Bool(h.again)
	}
	tx.Put(r.Key(keyspace.Runs, []byte(run.ID)), w)
}

func decodeRun(id string, row []byte) (*Run, error) {
	r := codec.NewReader(row)
	run := &Run{id, r.Text(), r.Text(), r.Text(), r.Time(), r.Time(), r.Time(), r.Bool(), nil}
	for range r.Count() {
		run.Hooks = append(run.Hooks, HookRun{r.Text(), r.Text(), r.Text(), r.Time(), r.Time(), r.Bool(), r.Bool()})
	}
	return run, r.Done("the row of run " + id)
}

// Led notes in the transaction of an operation which commit a run before it has led to.
func (run *Run) Led(tx *kv.Txn, r *repo.Repo, to *repo.Commit) {
	led := *run
	led.Commit = to.ID.String()
	led.put(tx, r)
}

// save is lazy: the operation's own batch follows it, and a post hook may run twice anyway.
func (x *execution) save(ctx context.Context, logs map[string][]byte, more func(*kv.Txn)) error {
	return x.repo.Update(ctx, func(tx *kv.Txn) error {
		tx.Batch.Lazy = true
		x.run.put(tx, x.repo)
		for id, log := range logs {
			tx.Put(x.repo.Key(keyspace.Outputs, []byte(x.run.ID+id)), log)
		}
		more(tx)
		return nil
	})
}

// maxID keeps what a caller names within the size of a key.
const maxID = 64

// Get returns a run.
func Get(ctx context.Context, r *repo.Repo, id string) (*Run, error) {
	id = id[:min(len(id), maxID)]
	row, err := r.Rows().Get(ctx, r.Key(keyspace.Runs, []byte(id)))
	if err != nil {
		return nil, err
	} else if row == nil {
		return nil, fault.New(fault.NotFound, "run not found: %s", id)
	}
	return decodeRun(id, row)
}

// Query selects a page of runs. Branch and Commit count if they are set.
type Query struct {
	Branch, Commit, After string
	Limit                 int
}

// List returns runs, the newest first, and whether more follow.
func List(ctx context.Context, r *repo.Repo, q Query) (runs []*Run, more bool, _ error) {
	prefix := r.Key(keyspace.Runs)
	keys := kv.Range{Lo: r.Key(keyspace.Runs, []byte(q.After[:min(len(q.After), maxID)]+"\x00")), Hi: kv.Prefix(prefix).Hi}
	err := loop.Over(r.Rows().Scan(ctx, keys), func(row kv.Pair) error {
		run, err := decodeRun(string(row.Key[len(prefix):]), row.Value)
		if err != nil || q.Branch != "" && q.Branch != run.Branch || q.Commit != "" && q.Commit != run.Commit {
			return err
		}
		if more = len(runs) == q.Limit; more {
			return loop.ErrEnough
		}
		runs = append(runs, run)
		return nil
	})
	return runs, more, err
}

// Output returns what a hook of a run has logged. That is nothing once its repository has been purged.
func Output(ctx context.Context, r *repo.Repo, runID, id string) ([]byte, error) {
	run, err := Get(ctx, r, runID)
	if err != nil {
		return nil, err
	}
	for _, h := range run.Hooks {
		if h.ID == id {
			return r.Rows().Get(ctx, r.Key(keyspace.Outputs, []byte(runID+id)))
		}
	}
	return nil, fault.New(fault.NotFound, "hook run not found: %.64s", id)
}

// trim drops the runs that began before a time.
func (h *Hooks) trim(ctx context.Context, before time.Time) error {
	return h.eachRepo(ctx, keyspace.Runs, func(token []byte) error {
		old := func(table keyspace.Table) kv.Range {
			return kv.Range{Lo: table.Key(token, []byte(idAt(before))), Hi: table.Prefix(token).Hi}
		}
		if first, err := firstKey(ctx, h.c.DB, old(keyspace.Runs)); first == nil {
			return err
		}
		return h.c.DB.Apply(ctx, &kv.Batch{Clears: []kv.Range{old(keyspace.Runs), old(keyspace.Outputs)}, Lazy: true})
	})
}

func firstKey(ctx context.Context, db kv.Reader, keys kv.Range) ([]byte, error) {
	for row, err := range db.Scan(ctx, keys) {
		return row.Key, err
	}
	return nil, nil
}

// eachRepo visits the tokens of the repositories that have rows in a table.
func (h *Hooks) eachRepo(ctx context.Context, table keyspace.Table, visit func(token []byte) error) error {
	for keys := table.Prefix(); ; {
		first, err := firstKey(ctx, h.c.DB, keys)
		if first == nil {
			return err
		}
		token := first[1:min(len(first), 1+len(digest.Token{}))]
		if err := visit(token); err != nil {
			return err
		}
		keys.Lo = table.Prefix(token).Hi
	}
}
