package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Purge says what to erase.
type Purge struct {
	Repo *repo.Repo
	// Path is an object's, or with Recursive a prefix.
	Path      string
	Recursive bool
	// AllCopies erases the same bytes at other paths and in forks too.
	AllCopies bool
	// DryRun says what would be erased and where the copies are, and changes nothing.
	DryRun bool
	// Allow may refuse each path that would lose bytes.
	Allow func(Place) error
	// Sees has the repositories whose paths the report may name.
	Sees  Sight
	Watch func(Progress)
}

func (p Purge) paths() tree.Range {
	if p.Recursive {
		return tree.Prefix(p.Path)
	}
	return tree.Only(p.Path)
}

// Place is a path of a repository, at any commit or branch. The zero Place stands for all
// those of one fork that the caller may not list.
type Place struct{ Repository, Path string }

// Purged is what a purge did.
type Purged struct {
	// Paths is those that were asked for, and Copies the others that hold a version whole.
	Paths, Copies Listed[Place]
	// Sharers is other files that have stretches of the same bytes, and keep those.
	Sharers Listed[Place]
	// Imported is the addresses of files outside the store, which are no longer served, and
	// which their owner must delete.
	Imported        Listed[string]
	Versions, Bytes int64
	Uploads         int64 // aborted
	// Caveat says where else bytes may remain.
	Caveat string
}

// CopiesError refuses a purge that would erase more than was asked for.
type CopiesError struct{ Copies Listed[Place] }

func (e *CopiesError) Error() string {
	paths := "1 other path holds"
	if e.Copies.Count > 1 {
		paths = fmt.Sprintf("%d other paths hold", e.Copies.Count)
	}
	return "nothing was purged: " + paths + " the same bytes; to erase those too, ask for all copies"
}

// FaultKind makes it an error of the kind fault.Conflict.
func (*CopiesError) FaultKind() fault.Kind { return fault.Conflict }

// Purge erases every version of some paths, in all commits, uncommitted changes and
// uploads. Their entries stay, and reading them says that they were purged. Once it has
// begun, the schedule finishes it if it is cut short.
func (c *Collector) Purge(ctx context.Context, p Purge) (*Purged, error) {
	if p.Path == "" {
		return nil, fault.New(fault.Invalid, "invalid path: it is empty; to erase everything, delete the repository and collect")
	}
	ctx = localfs.Freeing(ctx)
	j, end, err := c.start(ctx, Options{Watch: p.Watch})
	if err != nil {
		return nil, err
	}
	defer end()
	j.meter.Repository = p.Repo.Name
	unlock, err := j.lock(ctx, p.Repo.Store(), j.meter)
	if err != nil {
		return nil, err
	}
	defer unlock()
	s := &search{Purge: p, census: c.newCensus(p.Repo.Store()), m: c.Scratch.New(), meter: j.meter, out: &Purged{}}
	defer s.census.close()
	defer s.m.Close()
	switch err := c.look(ctx, p.Repo.Store(), func(ctx context.Context) error { return s.census.take(ctx, c.Catalog) }, s.run); {
	case err != nil:
		return nil, err
	case p.DryRun:
		return s.out, nil
	case s.out.Copies.Count > 0 && !p.AllCopies:
		return nil, &CopiesError{s.out.Copies}
	}
	if err := s.order(ctx, c.Now()); err != nil {
		return nil, fmt.Errorf("the purge did not begin: %w", err)
	}
	s.census.close()
	s.m.Close()
	if s.out.Caveat, err = j.finishPurge(ctx, p.Repo.Store(), &Outcome{}); err != nil {
		return nil, fmt.Errorf("the purge has begun, and is not done; the server finishes it by itself, or purge again: %w", err)
	}
	return s.out, nil
}

// order has all that the search has found erased, in one step that has the audit event.
func (s *search) order(ctx context.Context, now time.Time) error {
	s.meter.begin("listing what to erase")
	collection, err := s.census.store.BeginCollection(ctx, now)
	if err != nil {
		return err
	}
	ids := batcher[digest.ID]{size: rowsInBatch, send: func(all []digest.ID) error {
		s.meter.add(len(all))
		return collection.Target(ctx, all)
	}}
	err = forRows(ctx, s.m, targetTable, func(key, _ *codec.Reader) error { return ids.add(key.ID()) })
	if err = cmp.Or(err, ids.flush()); err == nil {
		err = s.eachUpload(ctx, func(in *counted, u repo.UploadRef) error {
			event := audit.Event{Operation: "abort-upload", Repository: in.Name, Ref: u.Branch, Targets: []string{u.Path}, Detail: "its path was purged"}
			if err := in.AbortUpload(audit.With(ctx, event), u); !errors.Is(err, repo.ErrUploadNotFound) {
				return err
			}
			return nil
		})
	}
	if err == nil { // even with no target, as litter may have the bytes
		err = collection.Order(ctx, func(tx *kv.Txn) { audit.Record(ctx, tx, digest.ID{}) })
	}
	_ = collection.End(context.WithoutCancel(ctx)) // it only spares writers some work
	return err
}

// finishPurge leaves the store with no byte that an object does not use. Nobody can say
// which path the others came from: a version that was overwritten before it was committed
// has left no trace of that.
//
// The first run condemns them, and the second removes them and repacks. A third is for the
// packs that writers were relying on.
func (j *job) finishPurge(ctx context.Context, s store.Store, out *Outcome) (caveat string, _ error) {
	status, err := s.Status(ctx)
	if err != nil || status.Purge == 0 {
		return "", err
	}
	own := &job{Collector: j.Collector, Options: Options{Grace: new(time.Duration)}, meter: j.meter, trash: j.Scratch.New(), finished: map[int64]*run{}}
	defer own.trash.Close()
	erasing := &run{job: own, store: s}
	j.meter.begin("erasing")
	if err := erasing.do(ctx, func(ctx context.Context) error { return erasing.collection.Erase(ctx, j.Now()) }); err != nil {
		return "", err
	}
	// The shipper may be about to move erased bytes from the database to a pack.
	if err := j.Config.Lake.Checkpoint(ctx); err != nil {
		return "", err
	}
	var done Outcome
	for round, held := 1, 1; held > 0; round++ {
		if round > 3 {
			return "", fault.New(fault.Unavailable, "uploads or imports that began before the purge are still under way, and may hold some")
		}
		r := &run{job: own, store: s, out: &done, purging: true}
		steps := []func(context.Context) error{r.sweep, r.compact}
		own.lastRound = round == 3
		if err := own.pass(ctx, r, steps[:min(round, 2)]...); err != nil {
			return "", err
		}
		if err := cmp.Or(own.emptyTrash(ctx, round > 1), done.Failure); err != nil {
			return "", err
		}
		if round > 1 {
			held = r.held
		}
	}
	out.Deleted, out.FreedBytes = out.Deleted+done.Deleted, out.FreedBytes+done.FreedBytes
	j.meter.begin("clearing the database's files and the caches")
	if err := j.Catalog.EraseOutputs(ctx, s.ID()); err != nil {
		return "", err
	}
	return s.EndPurge(ctx, status.Purge)
}
