// Package transfer copies and moves files and objects: many at a time, checked,
// and in memory that grows with neither their number nor their size.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// lookahead is how many items may be found before they are started. Up to that
// many, progress has its total from the start.
const lookahead = 1 << 15

// Transfer is one copy or move.
type Transfer struct {
	Client *client.Client
	// Sources has one element if Recursive is set. Each is remote unless Dest is.
	Sources []Place
	Dest    Place
	// Recursive copies the contents of the source into the folder Dest.
	Recursive bool
	// Move deletes each source once its copy is safe, unless it has changed since.
	Move     bool
	Parallel int
	// Attributes replaces those of the source, in the fields that are set.
	Attributes client.Attributes
	Stdin      io.Reader
	Stdout     io.Writer
	Observer   Observer

	root   *os.Root // the folder that a recursive download may not leave
	copies []wire.Copied
}

// Observer is told how a transfer goes, from many goroutines at once.
type Observer interface {
	// Found reports one more item to do.
	Found(size int64)
	// Advanced reports bytes done; it is negative when an item starts again.
	Advanced(bytes int64)
	// Finished reports an item that is done.
	Finished(Result)
	// Failed reports an item that is not, while the others go on.
	Failed(error)
	// Skipped reports something that is left out, which is no failure.
	Skipped(p Place, why string)
}

// Result is one finished item, and the object that was written, or else read.
type Result struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	wire.ObjectStats
}

// item is one file or object to copy.
type item struct {
	from, to Place
	// readAt, if set, is the commit that a remote source's ref was pinned to.
	readAt string
	// stats describes a remote source. Of a local one it has only the size.
	stats wire.ObjectStats
	// name is the path of a download within Transfer.root, if that is set.
	name string
	// err, if set, is why it cannot be copied.
	err error
}

// source returns where to read a remote source.
func (it item) source() client.URI { return it.from.URI.At(cmp.Or(it.readAt, it.from.URI.Ref)) }

// Run does the transfer. If there are several items and some fail, it reports
// each to the Observer, does the rest, and returns their count as an error.
func (t *Transfer) Run(ctx context.Context) error {
	if err := t.checkBranches(ctx); err != nil {
		return err
	}
	if t.Recursive {
		items, err := t.planFolder(ctx)
		if t.root != nil {
			defer func() { _ = t.root.Close() }()
		}
		if err != nil {
			return err
		}
		if items != nil {
			return t.runAll(ctx, items)
		}
	}
	items, err := t.planSingles(ctx)
	switch {
	case err != nil:
		return err
	case len(items) == 1:
		t.Observer.Found(items[0].stats.SizeBytes)
		return t.run(ctx, items[0])
	}
	return t.runAll(ctx, func(yield func(item, error) bool) {
		for _, it := range items {
			if !yield(it, nil) {
				return
			}
		}
	})
}

// checkBranches makes one error of what would fail for every item, or only
// after its copy.
func (t *Transfer) checkBranches(ctx context.Context) error {
	written := []Place{t.Dest}
	if t.Move {
		written = append(written, t.Sources...)
	}
	checked := map[client.URI]bool{}
	for _, p := range written {
		branch := p.URI.WithPath("")
		if !p.IsRemote() || checked[branch] {
			continue
		}
		checked[branch] = true
		if _, err := t.Client.Ref(ctx, client.Branch, branch); fault.KindOf(err) == fault.NotFound {
			return fmt.Errorf("%w; only a branch can be changed, and 'varve ls' lists repositories and their branches", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *Transfer) runAll(ctx context.Context, items iter.Seq2[item, error]) error {
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan *item, lookahead)
	var found, failed atomic.Int64
	group.Go(func() error {
		defer close(queue)
		for it, err := range items {
			if err != nil {
				return err
			}
			found.Add(1)
			t.Observer.Found(it.stats.SizeBytes)
			select {
			case queue <- &it:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	for range t.Parallel {
		group.Go(func() error {
			for it := range queue {
				err := t.run(ctx, *it)
				// A reader is often denied a few paths, and a writer all of them.
				if ctx.Err() != nil || IsFatal(err) || fault.KindOf(err) == fault.Denied && t.Dest.IsRemote() {
					return cmp.Or(ctx.Err(), err)
				}
				if err != nil {
					failed.Add(1)
					t.Observer.Failed(err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || failed.Load() == 0 {
		return err
	}
	return fmt.Errorf("%d of %d failed, as named above; the others are done", failed.Load(), found.Load())
}

// IsFatal reports whether every other item would meet the same error.
func IsFatal(err error) bool {
	return errors.Is(err, syscall.ENOSPC) ||
		slices.Contains([]fault.Kind{fault.Unavailable, fault.Unauthenticated, fault.Forbidden, fault.NoSpace}, fault.KindOf(err))
}

func (t *Transfer) run(ctx context.Context, it item) error {
	do, verb := t.copyRemote, "copy"
	switch {
	case !it.from.IsRemote():
		do = t.upload
	case !it.to.IsRemote():
		do = t.download
	}
	m := &meter{observer: t.Observer}
	stats, err := it.stats, it.err
	if err == nil {
		stats, err = do(ctx, it, m)
	}
	m.settle(max(it.stats.SizeBytes, stats.SizeBytes))
	if err != nil {
		if t.Move {
			verb = "move"
		}
		return fmt.Errorf("%s %s to %s: %w", verb, it.from, it.to, err)
	}
	t.Observer.Finished(Result{it.from.String(), it.to.String(), stats})
	return nil
}
