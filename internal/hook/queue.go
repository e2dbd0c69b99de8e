package hook

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

const (
	// maxTries is how often a post hook is run. Each wait is four times the one before, up to maxWait.
	maxTries, maxWait = 10, 6 * time.Hour
	// A repository whose hooks hang takes only its share of the runs that go on at once.
	maxRunning, maxRunningInRepo = 64, 8
)

// due is a run that is yet to be made or finished. Its key ends with when (8 bytes) and its id. Its row is
//
//	bytes repository | bytes run id | id of the commit that has its actions | uint depth | uint tries | event
type due struct {
	repo, runID  string
	source       digest.ID
	depth, tries int64
	event        Event
}

func dueTime(t time.Time) []byte { return keyspace.Ordered(t.UnixMicro()) }

func (d *due) put(tx *kv.Txn, r *repo.Repo, when time.Time) {
	var w codec.Writer
	w.Text(d.repo)
	w.Text(d.runID)
	w.ID(d.source)
	w.Uint(d.depth)
	w.Uint(d.tries)
	d.event.append(&w)
	tx.Put(r.Key(keyspace.Due, dueTime(when), []byte(d.runID)), w)
}

func decodeDue(row []byte) (*due, error) {
	r := codec.NewReader(row)
	d := &due{r.Text(), r.Text(), r.ID(), r.Uint(), r.Uint(), readEvent(r)}
	return d, r.Done("the row of a post hook")
}

// Poster adds a run of the actions in a commit to an operation's transaction. Call Kick once that is made.
type Poster func(tx *kv.Txn, e Event, source digest.ID)

// Post returns the Poster of the operation that ctx is of.
func (h *Hooks) Post(ctx context.Context, r *repo.Repo) Poster {
	depth := depthOf(ctx)
	return func(tx *kv.Txn, e Event, source digest.ID) {
		e.Time = time.Now()
		(&due{r.Name, newRunID(e.Time), source, depth, 0, e}).put(tx, r, e.Time)
	}
}

// Kick has Serve look at the queue now.
func (h *Hooks) Kick() {
	select {
	case h.kick <- struct{}{}:
	default:
	}
}

// dispatcher knows which runs go on.
type dispatcher struct {
	*Hooks
	runs sync.WaitGroup

	mu      sync.Mutex
	running map[string]bool // by key
	inRepo  map[string]int
}

// Serve runs post hooks and drops old runs until ctx ends, whenever this server leads. A run that
// is broken off stays in the queue.
func (h *Hooks) Serve(ctx context.Context, leads func() bool) {
	d := &dispatcher{Hooks: h, running: map[string]bool{}, inRepo: map[string]int{}}
	defer d.runs.Wait()
	var trimmed time.Time
	for tick := time.Tick(min(time.Second, h.c.FirstRetry)); ctx.Err() == nil; {
		if leads() {
			err := h.eachRepo(ctx, keyspace.Due, func(token []byte) error { return d.start(ctx, token) })
			if time.Since(trimmed) > time.Hour {
				err, trimmed = errors.Join(err, h.trim(ctx, time.Now().Add(-h.c.KeepRuns))), time.Now()
			}
			if err != nil && ctx.Err() == nil {
				h.c.Log.Warn("could not look after the queue of hooks", "error", err)
			}
		}
		select {
		case <-tick:
		case <-h.kick:
		case <-ctx.Done():
		}
	}
}

// start begins what is due in one repository. It holds the lock while it scans, so a row that
// it finds cannot be of a run that has ended meanwhile.
func (d *dispatcher) start(ctx context.Context, token []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	keys := kv.Range{Lo: keyspace.Due.Key(token), Hi: keyspace.Due.Key(token, dueTime(time.Now().Add(time.Microsecond)))}
	return loop.Over(d.c.DB.Scan(ctx, keys), func(row kv.Pair) error {
		if len(d.running) == maxRunning || d.inRepo[string(token)] == maxRunningInRepo {
			return loop.ErrEnough
		}
		if !d.running[string(row.Key)] {
			d.running[string(row.Key)] = true
			d.inRepo[string(token)]++
			d.runs.Go(func() { d.finish(ctx, token, row) })
		}
		return nil
	})
}

// lasting has the kinds of error for which a run cannot be made, now or later.
var lasting = []fault.Kind{fault.NotFound, fault.Gone, fault.Damaged}

func (d *dispatcher) finish(ctx context.Context, token []byte, row kv.Pair) {
	err := d.deliver(ctx, row)
	if slices.Contains(lasting, fault.KindOf(err)) {
		d.c.Log.Warn("post hooks are given up", "error", err)
		err = d.c.DB.Apply(ctx, &kv.Batch{Writes: []kv.Pair{{Key: row.Key}}})
	}
	if err != nil && ctx.Err() == nil {
		d.c.Log.Warn("could not run post hooks, and will try again", "error", err)
		select {
		case <-time.After(30 * d.c.FirstRetry):
		case <-ctx.Done():
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.running, string(row.Key))
	if d.inRepo[string(token)]--; d.inRepo[string(token)] == 0 {
		delete(d.inRepo, string(token))
	}
	d.Kick()
}

func (h *Hooks) deliver(ctx context.Context, row kv.Pair) error {
	d, err := decodeDue(row.Value)
	if err == nil { // the operation may be visible, and not yet durable
		err = h.c.DB.Apply(ctx, &kv.Batch{})
	}
	if err != nil {
		return err
	}
	x, actions, err := h.resume(ctx, d)
	if err != nil {
		return fault.About(err, "%s in %s", d.event.Type, d.repo)
	} else if !bytes.HasPrefix(row.Key, x.repo.Key(keyspace.Due)) { // another has its name by now
		return repo.ErrRepoNotFound
	}
	all := x.do(ctx, actions)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if x.run.Retry = (time.Time{}); all.again {
		x.run.Retry = time.Now().Add(min(h.c.FirstRetry<<(2*d.tries), maxWait))
	} else if all.failure != nil {
		h.c.Log.Warn("a post hook has failed", "repository", d.repo, "run", d.runID, "error", all.failure)
	}
	d.tries++
	return x.save(ctx, all.logs, func(tx *kv.Txn) {
		if tx.Delete(row.Key); all.again {
			d.put(tx, x.repo, x.run.Retry)
		}
	})
}

// resume returns a run as far as it has come, and its actions.
func (h *Hooks) resume(ctx context.Context, d *due) (*execution, []*Action, error) {
	r, err := h.c.Catalog.Open(ctx, d.repo)
	if err != nil {
		return nil, nil, err
	}
	source, err := r.Resolve(ctx, d.source.String())
	if err != nil {
		return nil, nil, err
	}
	found, err := h.Find(ctx, r, r.TreeOf(source))
	if err != nil {
		return nil, nil, err
	}
	run, err := Get(ctx, r, d.runID)
	if fault.KindOf(err) == fault.NotFound {
		run, err = newRun(d.event), nil
		run.ID = d.runID
	}
	actions, _ := found.On(d.event.Type, d.event.Branch) // it is too late to refuse
	return &execution{h, r, d.event, run, d.depth, d.tries+1 < maxTries}, actions, err
}
