package repo

import (
	"cmp"
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Litter is what a scan of staging rows must step over: tombstones, and the
// database's own traces of rows that were removed. Folding clears it. Puts are
// not litter and do not cause a fold: folding them early would rewrite a leaf
// for each scattered one, again and again, before they are committed.
const (
	foldWhenQuiet = 1024  // so much litter is folded once no more has come for foldDelay
	foldNow       = 32768 // so much is folded at once
	foldDelay     = 500 * time.Millisecond
	// takenLitter is the weight of a row that a small commit took. It is high
	// because each later commit steps over it, and folding it costs nothing.
	takenLitter = 32
	// longRun is how many tombstones in a row make a listing ask for a fold.
	longRun = 256
	// maxLittered bounds the branches that are tracked. Counts are only hints.
	maxLittered = 10000
)

type litter struct {
	amount int
	timer  *time.Timer
}

func (r *Repo) addLitter(branch string, amount int) {
	c, key := r.c, branchKey{r.id, branch}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.litter[key]
	if l == nil {
		if len(c.litter) >= maxLittered {
			clear(c.litter)
		}
		l = &litter{}
		c.litter[key] = l
	}
	delay := foldDelay
	switch l.amount += amount; {
	case l.amount < foldWhenQuiet:
		return
	case l.amount >= foldNow:
		delay = 0
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(delay, func() { r.foldLitter(branch, l) })
	} else if l.timer.Stop() { // if it has fired, the fold is on its way
		l.timer.Reset(delay)
	}
}

func (r *Repo) foldLitter(branch string, l *litter) {
	c, key := r.c, branchKey{r.id, branch}
	_, err := r.enqueue(c.ctx, branch, &job{alone: func(ctx context.Context) error {
		c.mu.Lock()
		if c.litter[key] == l {
			delete(c.litter, key)
		}
		c.mu.Unlock()
		if err := r.settle(ctx, branch); err != nil {
			return err
		}
		return r.closeStage(ctx, branch)
	}})
	if err != nil && c.ctx.Err() == nil && fault.KindOf(err) != fault.NotFound {
		c.log.Warn("could not fold uncommitted changes; listings may be slow", "repository", r.Name, "branch", branch, "error", err)
	}
}

// closeStage takes away the generation of a branch that has no uncommitted changes, which spares its readers a look-up. It
// tries only once: a conflict means that the branch is in use.
func (r *Repo) closeStage(ctx context.Context, branch string) error {
	tx, err := kv.Begin(ctx, r.c.db)
	if err != nil {
		return err
	}
	defer tx.Close()
	s, err := r.readStage(ctx, tx, branch)
	if err = cmp.Or(err, r.exists(ctx, tx)); err != nil || s.folded || len(s.generations()) != 1 {
		return err
	}
	tx.Batch.Lazy, tx.Batch.Counts = true, []kv.Count{{Range: r.stagedRange(s.open, tree.Range{})}}
	r.putStage(tx, branch, stage{resets: s.resets})
	if err := tx.Commit(ctx); !errors.Is(err, kv.ErrConflict) {
		return err
	}
	return nil
}

// settle moves all staging rows that a branch has now into its working tree.
// Writers carry on meanwhile, in a new generation. Readers see no difference, so
// neither step needs to be durable, and a crash between them leaves a sealed
// generation that the next settle folds first.
func (r *Repo) settle(ctx context.Context, branch string) error {
	for sealed := false; !sealed; {
		err := r.Update(ctx, func(tx *kv.Txn) error {
			tx.Batch.Lazy = true
			s, err := r.readState(ctx, tx, branch)
			if sealed = s.sealed.IsZero(); sealed && !s.open.IsZero() {
				s.open, s.sealed = digest.NewToken(), s.open
				r.putStage(tx, branch, s.stage)
			}
			return err
		})
		if err == nil {
			err = r.foldSealed(ctx, branch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) foldSealed(ctx context.Context, branch string) error {
	d, trees := r.draft()
	defer d.Close(ctx)
	return r.Update(ctx, func(tx *kv.Txn) error {
		tx.Batch.Lazy = true
		s, err := r.readState(ctx, tx, branch)
		if err != nil || s.sealed.IsZero() {
			return err
		}
		rows := r.viewOf(tx.Unchecked(), branch, s).rows(ctx, s.sealed, tree.Range{})
		work, err := trees.Apply(ctx, d, s.workingTree(), rows)
		if err != nil {
			return err
		}
		// On Pebble a cleared range slows every read until it is compacted, so an empty one is left alone.
		if row, err := first(rows); err != nil {
			return err
		} else if row != nil {
			tx.Batch.Clears = append(tx.Batch.Clears, r.stagedRange(s.sealed, tree.Range{}))
		}
		s.sealed = digest.Token{}
		s.setWorkingTree(work)
		r.putStage(tx, branch, s.stage)
		return publish(ctx, tx, d)
	})
}

// publish finishes a draft and adds it to tx.
func publish(ctx context.Context, tx *kv.Txn, d *store.Draft) error {
	if err := d.Finish(ctx); err != nil {
		return err
	}
	return d.Publish(ctx, tx)
}

// errUnsettled is how a job asks its queue to settle the branch and run it again.
var errUnsettled = errors.New("the branch has too many staging rows for one batch")
