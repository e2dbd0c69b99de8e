package repo

import (
	"cmp"
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// A backup may have uncommitted changes that were dropped after it was made, and then
// collected. Left as they are, those would pass for damage and stop all collection.

// mendStage gives such objects of a branch their epitaphs. base is the tree of its head.
func (r *Repo) mendStage(ctx context.Context, name string, base digest.ID) error {
	s, err := r.readStage(ctx, r.c.db, name)
	if err != nil {
		return err
	}
	for _, g := range s.generations() {
		for row, err := range kv.Paged(ctx, r.c.db, r.stagedRange(g, tree.Range{})) {
			if err == nil {
				err = r.mend(ctx, string(row.Key[len(r.stagedKey(g, "")):]), stagedEntry(row.Value))
			}
			if err != nil {
				return err
			}
		}
	}
	if !s.folded {
		return nil
	}
	for c, err := range r.trees.Diff(ctx, base, s.work, tree.Range{}) {
		if fault.KindOf(err) == fault.Damaged {
			r.c.log.Warn("some uncommitted changes of the backup have been collected since, and are left out", "repository", r.Name, "branch", name)
			s.folded, s.work = false, digest.ID{}
			return r.Update(ctx, func(tx *kv.Txn) error { r.putStage(tx, name, s); return nil })
		}
		if err == nil {
			err = r.mend(ctx, c.Key, c.New)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) mend(ctx context.Context, path string, value []byte) error {
	e, err := decodeEntry(path, value)
	if e == nil {
		return err
	}
	gone := store.Epitaph{Time: time.Now(), Reason: "a collection, after the backup that had this uncommitted file was made"}
	data, sums := e.Contents()
	lost, err := r.isLost(ctx, e)
	if lost {
		err = r.data.Bury(ctx, data, gone)
	}
	if !sums.IsZero() {
		err = cmp.Or(err, r.data.Bury(ctx, sums, gone))
	}
	return err
}

// isLost reports whether the store lacks an object's bytes.
func (r *Repo) isLost(ctx context.Context, e *Entry) (bool, error) {
	data, _ := e.Contents()
	if data.IsZero() {
		return false, nil
	}
	if e.Plain != nil {
		_, err := r.data.Objects().Stat(ctx, e.Plain.Address)
		if errors.Is(err, bucket.ErrNotFound) {
			return true, nil
		}
		return false, err
	}
	row, err := r.data.Row(ctx, store.Item{Kind: store.ContentKind, ID: data})
	return err == nil && (row == nil || row.Gone != nil), err
}

// mendUploads removes such parts, so that they can be sent again.
func (r *Repo) mendUploads(ctx context.Context) error {
	for row, err := range kv.Paged(ctx, r.c.db, keyspace.Parts.Prefix(r.id[:])) {
		var p Part
		var lost bool
		if err == nil {
			p, err = decodePart(row)
		}
		if err == nil {
			lost, err = r.isLost(ctx, &Entry{Content: p.Content, Plain: p.plain})
		}
		if lost {
			err = r.Update(ctx, func(tx *kv.Txn) error { tx.Delete(row.Key); return nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
