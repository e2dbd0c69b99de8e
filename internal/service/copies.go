package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Files visits the objects in a folder of a commit, in order. Given another commit, it
// visits those that differ from that one's, and with a nil Entry those that only it has.
func (r *Reader) Files(ctx context.Context, ref, since, folder string, visit func(repo.Object) error) error {
	if err := r.mayList(ctx, ref); err != nil {
		return err
	}
	var old *repo.Commit
	now, err := r.repo.Resolve(ctx, ref)
	if err == nil && since != "" {
		old, err = r.repo.Resolve(ctx, since)
	}
	if err != nil {
		return err
	}
	return loop.Over(r.repo.TreeOf(now).Diff(ctx, r.repo.TreeOf(old), strings.TrimSuffix(folder, "/")), func(c repo.Change) error {
		if !strings.HasPrefix(c.Path, folder) {
			return nil
		}
		return visit(repo.Object{Path: c.Path, Entry: c.Left})
	})
}

// ReadEach visits all bytes of each of some small objects of one commit, or why they cannot be read.
// It holds about wire.MaxBatched bytes at once.
func (r *Reader) ReadEach(ctx context.Context, ref string, paths []string, visit func([]byte, error) error) error {
	if err := r.session.mayTouch(ctx, policy.ReadObject, r.arn(), audit.Event{Repository: r.Name, Ref: ref}); err != nil {
		return err
	}
	c, err := r.repo.Resolve(ctx, ref)
	for len(paths) > 0 && err == nil {
		var objects []repo.Object
		var refusal error
		for size := int64(0); len(paths) > 0 && size < wire.MaxBatched && refusal == nil; paths = paths[1:] {
			o := repo.Object{Path: paths[0]}
			if o.Entry, refusal = r.findSmall(ctx, c, ref, o.Path); refusal == nil {
				objects, size = append(objects, o), size+o.Size
			}
		}
		contents, why := r.repo.ReadEach(ctx, objects)
		for i := 0; i < len(objects) && err == nil; i++ {
			err = visit(contents[i], why[i])
		}
		if refusal != nil && err == nil {
			err = visit(nil, refusal)
		}
	}
	return err
}

func (r *Reader) findSmall(ctx context.Context, c *repo.Commit, ref, path string) (*repo.Entry, error) {
	if err := r.mayOpen(ctx, ref, path); err != nil {
		return nil, err
	}
	switch e, err := r.repo.TreeOf(c).Get(ctx, path); {
	case e == nil:
		return nil, cmp.Or(err, fmt.Errorf("%w: %s/%.1100s", repo.ErrObjectNotFound, ref, path))
	case e.Size > wire.MaxBatched:
		return nil, fault.New(fault.TooLarge, "an object in a batch may have %d MiB; get %s on its own", wire.MaxBatched>>20, path)
	default:
		return e, err
	}
}

// Chunks visits the SHA-256 and the size of each of the file's.
func (f *File) Chunks(ctx context.Context, visit func(id digest.ID, size int) error) error {
	return f.repo.Chunks(ctx, f.Object, visit)
}

// Sample returns a commit with a part of another, which lasts until it is collected.
func (r *Reader) Sample(ctx context.Context, ref, prefix string, share int64) (*repo.Commit, error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, err
	}
	c, err := r.repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return r.session.c.Tables.Sample(ctx, r.repo, c, prefix, share, r.quietGuard(ctx))
}

// Drafting says what a draft has beside the changes that are filled in.
type Drafting struct {
	Base  string
	Joins []string
	// Share, if not zero, and Prefix are those of the sample that the joined ones were made in.
	Share  int64
	Prefix string
}

// Draft stores changes for a branch. They take the permissions of a commit to it, but it may be protected.
func (w *Writer) Draft(ctx context.Context, branch string, d Drafting, fill func(*Changes) error) (*repo.Commit, error) {
	i := w.onBranch("draft", policy.CreateCommit, branch)
	if err := i.check(ctx); err != nil {
		return nil, err
	}
	set, err := w.repo.NewChangeSet(ctx, d.Base)
	if err != nil {
		return nil, err
	}
	defer set.Close(ctx)
	changes := &Changes{w: w, branch: branch, set: set, isDraft: true}
	if err := fill(changes); err != nil {
		return nil, err
	}
	draft := repo.Draft{Joins: d.Joins, Inside: w.session.c.Tables.SampleCombiner(w.quietGuard(ctx)), Author: w.session.User}
	if d.Share != 0 {
		draft.Sample = func(base *repo.Commit) (*repo.Commit, error) {
			return w.Sample(ctx, base.ID.String(), d.Prefix, d.Share)
		}
	}
	return perform(ctx, i.detail(english.Plural(changes.count, "change", "")+", joining "+english.Plural(len(d.Joins), "draft", "")), func(ctx context.Context) (*repo.Commit, error) {
		return set.Draft(ctx, draft)
	})
}

// Replaced returns what the base has at a path that the caller may write, or nil. With alone, it refuses one that no disk could have beside the others.
func (c *Changes) Replaced(ctx context.Context, path string, alone bool) (*repo.Entry, error) {
	if err := c.allow(ctx, c.w.onObject("put-object", c.branch, path)); err != nil {
		return nil, err
	}
	return c.set.Base(ctx, path, alone)
}

// CommitDraft commits a draft's changes, each of which takes the permission that it would on its own.
func (w *Writer) CommitDraft(ctx context.Context, branch, draft string, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	i := w.unless(repo.Committing, w.onBranch("commit", policy.CreateCommit, branch)).detail("of the draft " + draft)
	return w.newGate(ctx, hook.Commit, branch).pass(ctx, i, func(ctx context.Context, r *repo.Repo) (*repo.Commit, error) {
		p, err := r.Picked(ctx, repo.Pick{Ref: draft}, func(path string, removed bool) error { return w.decideChange(ctx, branch, path, removed) })
		if err != nil {
			return nil, err
		}
		return r.CommitDraft(ctx, branch, p, w.intoTables(ctx, how), w.signed(note))
	})
}
