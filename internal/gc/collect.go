package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
)

// MaxGrace is the longest grace.
const MaxGrace = 10 * 365 * 24 * time.Hour

// CheckGrace refuses a grace that is negative or too long.
func CheckGrace(grace time.Duration) error {
	if grace < 0 || grace > MaxGrace {
		return fault.New(fault.Invalid, "invalid grace %s: it must be from 0s to ten years", grace)
	}
	return nil
}

// Options says what to collect, and how.
type Options struct {
	// Repo is nil for all repositories.
	Repo *repo.Repo
	// Lake adds what is no repository's: the data of deleted ones, and a look for strangers'
	// files in the rest of the bucket.
	Lake bool
	// DryRun says what would be done, and changes nothing.
	DryRun bool
	// Grace, if set, counts for all that is condemned, whatever grace it was given then.
	Grace *time.Duration
	// Sees leaves the paths and branches of some forks out of the report.
	Sees  Sight
	Watch func(Progress)
}

// Report is what a collection did.
type Report struct {
	Outcomes []*Outcome
	// Strangers is the files outside all repositories that are not Varve's.
	Strangers Listed[string]
}

// Outcome is what a collection did to one store.
type Outcome struct {
	// Repository is the one that was named, or else the store's oldest. It is empty if all were deleted.
	Repository string
	// Failure is why it stopped. What the rest says was done all the same.
	Failure error

	Branches Listed[repo.IdleBranch] // deleted
	Uploads  int64                   // aborted
	// Condemned is what stays readable until a later collection, and Removed what has gone.
	Condemned, Removed Tally
	Repacked           int64 // packs
	Deleted            int64 // objects of the bucket
	// FreedBytes is how much less is stored, and WaitingBytes what the condemned takes.
	FreedBytes, WaitingBytes int64
	Strangers, Warnings      Listed[string]
}

// Tally counts commits and versions of files.
type Tally struct {
	Commits int64
	Files   Listed[File]
	Bytes   int64 // of the files, as they were written
}

// File is a version of a file. Path is one that it had, if that is known, and Rule the one
// that lets it go, unless nothing refers to it.
type File struct {
	Path, Rule string
	Size       int64
}

func (o *Outcome) warn(err error) {
	if !slices.Contains(o.Warnings.First, err.Error()) {
		o.Warnings.add(err.Error())
	}
}

// job is one call of Collect or Purge.
type job struct {
	*Collector
	Options
	meter *meter
	// absent has the branches that a dry run would have deleted.
	absent map[string]bool
	// lastRound is set for the last run of a purge.
	lastRound bool

	// trash has the number of a run in finished, and the name of an object to delete.
	trash    *scratch.Map
	runs     int64
	finished map[int64]*run
}

// start returns a job, which the caller must end.
func (c *Collector) start(ctx context.Context, o Options) (_ *job, end func(), err error) {
	j := &job{Collector: c, Options: o, meter: &meter{watch: o.Watch}, absent: map[string]bool{}, finished: map[int64]*run{}}
	done, err := c.admit(ctx, j.meter)
	if err != nil {
		return nil, nil, err
	}
	j.trash = c.Scratch.New()
	return j, func() { j.trash.Close(); done() }, nil
}

func (j *job) grace() time.Duration { return *cmp.Or(j.Grace, &j.Settings.Grace) }

// Collect condemns what is no longer needed, and removes what an earlier collection
// condemned, if its grace is over and it is still not needed. Its error is the
// repository's, if one was named; any other's is in the report.
func (c *Collector) Collect(ctx context.Context, o Options) (*Report, error) {
	if o.Grace != nil {
		if err := CheckGrace(*o.Grace); err != nil {
			return nil, err
		}
	}
	ctx = localfs.Freeing(ctx)
	j, end, err := c.start(ctx, o)
	if err != nil {
		return nil, err
	}
	defer end()
	if !o.DryRun {
		if err := audit.Note(ctx, c.DB); err != nil {
			return nil, err
		}
	}
	stores, err := j.chosen(ctx)
	if err != nil {
		return nil, err
	}
	report, err := j.collect(ctx, stores, true)
	if err == nil && o.Repo != nil {
		err = report.Outcomes[0].Failure
	}
	return report, err
}

// chosen returns the stores to collect. That of the repository, if one is named, is the first.
func (j *job) chosen(ctx context.Context) (stores []store.Store, err error) {
	if j.Repo != nil {
		if stores = append(stores, j.Repo.Store()); !j.Lake {
			return stores, nil
		}
	}
	// The stores come first, as a store is made together with its repository.
	var all []store.Store
	if err := loop.Over(j.Stores.All(ctx), func(s store.Status) error { all = append(all, s.Store); return nil }); err != nil {
		return nil, err
	}
	inUse, err := j.Catalog.Stores(ctx)
	for _, s := range all {
		if inUse[s.ID()] && j.Repo == nil || !inUse[s.ID()] && j.Lake && (j.Repo == nil || s.ID() != j.Repo.Store().ID()) {
			stores = append(stores, s)
		}
	}
	return stores, err
}

// collect shares one checkpoint among the stores, and writes that even for nothing if told to.
func (j *job) collect(ctx context.Context, stores []store.Store, checkpoint bool) (*Report, error) {
	report := &Report{}
	for _, s := range stores {
		out := &Outcome{}
		if out.Failure = j.collectStore(ctx, s, out); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !errors.Is(out.Failure, store.ErrNoStore) || j.Repo != nil && s.ID() == j.Repo.Store().ID() {
			report.Outcomes = append(report.Outcomes, out)
		}
	}
	err := j.emptyTrash(ctx, checkpoint)
	if err == nil && j.Lake {
		err = j.findStrangers(ctx, j.meter, j.Repo == nil, !j.DryRun, &report.Strangers)
	}
	return report, err
}

func (j *job) collectStore(ctx context.Context, s store.Store, out *Outcome) error {
	repos, err := j.Catalog.Using(ctx, s.ID())
	if err != nil {
		return err
	}
	if len(repos) > 0 {
		out.Repository = slices.MinFunc(repos, func(a, b *repo.Repo) int { return a.Created.Compare(b.Created) }).Name
		if j.Repo != nil && j.Repo.Store().ID() == s.ID() {
			out.Repository = j.Repo.Name
		}
	}
	j.meter.Repository = out.Repository
	unlock, err := j.lock(ctx, s, j.meter)
	if err != nil {
		return err
	}
	defer unlock()
	status, err := s.Status(ctx)
	if err == nil && status.Purge != 0 && !j.DryRun {
		// What holds up a purge need not hold up the rest.
		if _, err := j.finishPurge(ctx, s, out); err != nil {
			out.warn(fmt.Errorf("a purge is not done yet: %w", err))
		}
	}
	j.meter.begin("looking for idle branches and abandoned uploads")
	if err == nil && !j.DryRun {
		err = j.Catalog.DropUnmadeForks(ctx, s)
	}
	for i := 0; i < len(repos) && err == nil; i++ {
		err = j.expire(ctx, repos[i], out)
	}
	if err != nil {
		return err
	}
	r := &run{job: j, store: s, out: out}
	return j.pass(ctx, r, r.sweep, r.compact)
}

func (j *job) expire(ctx context.Context, r *repo.Repo, out *Outcome) error {
	uploads, err := r.ExpireUploads(ctx, j.Now().Add(-j.UploadLifetime), j.DryRun)
	if out.Uploads += uploads; err != nil {
		return err
	}
	return r.ExpireBranches(ctx, j.Now(), j.DryRun, func(b repo.IdleBranch) {
		full := r.Name + "/" + b.Name
		if j.DryRun {
			j.absent[full] = true
		}
		if r.Name != out.Repository {
			b.Name = full
		}
		if j.Sees.has(r.Name) {
			out.Branches.add(b)
		}
	})
}

// pass does a run. Its trash counts only if it ends well, which proves that no other
// collection wrote any of those objects.
func (j *job) pass(ctx context.Context, r *run, steps ...func(context.Context) error) error {
	j.runs++
	err := r.do(ctx, steps...)
	if r.census, r.m = nil, nil; err == nil {
		j.finished[j.runs] = r
	}
	return err
}

const trashTable = 't'

// discard has an object of the store deleted at the end of the job.
func (r *run) discard(name string, size int64) {
	var w codec.Writer
	w.Uint(size)
	r.trash.Set(key(trashTable, keyspace.Ordered(r.runs), []byte(name)), w)
}

// deleters is how many objects are deleted at once.
const deleters = 16

// emptyTrash deletes objects only after a checkpoint, so that no recovery can find a row
// that names one. A store whose bucket fails does not stop the others.
func (j *job) emptyTrash(ctx context.Context, checkpoint bool) error {
	type object struct {
		of   *run
		name string
		size int64
	}
	secured := j.DryRun
	secure := func() (err error) {
		if !secured {
			j.meter.begin("writing a checkpoint")
			err, secured = j.Config.Lake.Checkpoint(ctx), true
			j.meter.begin("deleting objects")
		}
		return err
	}
	objects := batcher[object]{size: 8 * deleters, send: func(all []object) error {
		if err := secure(); err != nil {
			return err
		}
		var deletions errgroup.Group
		deletions.SetLimit(deleters)
		failures := make([]error, len(all))
		for i, o := range all {
			if failures[i] = o.of.out.Failure; !j.DryRun && failures[i] == nil {
				deletions.Go(func() error { failures[i] = o.of.store.Delete(ctx, o.name); return nil })
			}
		}
		_ = deletions.Wait() // each has its own
		for i, o := range all {
			if out := o.of.out; failures[i] == nil {
				out.Deleted, out.FreedBytes = out.Deleted+1, out.FreedBytes+o.size
			} else {
				out.Failure = failures[i]
			}
		}
		j.meter.add(len(all))
		return ctx.Err()
	}}
	err := forRows(ctx, j.trash, trashTable, func(key, v *codec.Reader) error {
		if r := j.finished[readOrdered(key)]; r != nil {
			return objects.add(object{r, string(key.Rest()), v.Uint()})
		}
		return nil
	})
	if err == nil {
		err = objects.flush()
	}
	for _, r := range j.finished {
		if err == nil && r.abandoned && r.out.Failure == nil && !j.DryRun && !r.purging {
			_, err = r.store.Forget(ctx)
		}
	}
	if clear(j.finished); err == nil && checkpoint {
		err = secure()
	}
	return err
}
