package store

import (
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
)

// Removal is an item whose sentence is due.
type Removal struct {
	Item
	// Epitaph, if set, takes the place of a content that something still names.
	Epitaph *Epitaph
	// Row is the key of a commit's row.
	Row []byte
}

// Marker is the marks of a collection.
type Marker interface {
	// Mark marks a root, with all beneath it.
	Mark(ctx context.Context, root Item) error
	Marked(Item) (bool, error)
}

const maxRoots = 16

var errNewRoots = errors.New("writers have left roots that are not marked yet")

// Remove carries out sentences, and returns those that it did. It spares what writers
// have come to rely on since the collection began, and has m mark their roots.
func (c Collection) Remove(ctx context.Context, due []Removal, m Marker) (done []Removal, _ error) {
	s := c.s
	keys := make([][]byte, len(due))
	for i, r := range due {
		keys[i] = s.sentenceKey(r.Item)
	}
	for attempt := 0; ; attempt++ {
		// Marking may take long, so it holds no snapshot.
		roots, err := c.markRoots(ctx, m)
		if err != nil {
			return nil, err
		}
		err = c.update(ctx, func(tx *kv.Txn, current storeRow) error {
			done = nil
			count := kv.Count{Range: keyspace.Roots.Prefix(s.id[:])}
			for _, err := range tx.Scan(ctx, count.Range) {
				if count.N++; err != nil {
					return err
				}
			}
			if count.N != len(roots) {
				return errNewRoots
			}
			rows, err := tx.GetMany(ctx, keys)
			for i := 0; i < len(due) && err == nil; i++ {
				var ok bool
				if ok, err = c.stillDue(due[i].Item, rows[i], m); ok {
					s.remove(tx, due[i])
					done = append(done, due[i])
				}
			}
			for _, key := range roots {
				tx.Delete(key)
			}
			tx.Put(s.key(keyspace.Stores, nil), current.encode()) // shuts out Keep while roots are counted
			tx.Batch.Counts, tx.Batch.Lazy = append(tx.Batch.Counts, count), true
			if slices.ContainsFunc(done, func(r Removal) bool { return r.Kind == ContentKind }) {
				s.noteErasure(tx)
			}
			return err
		})
		if !errors.Is(err, errNewRoots) {
			return done, err
		}
		if err := kv.Backoff(ctx, attempt/8); err != nil {
			return nil, err
		}
	}
}

// markRoots marks the roots that writers have left, and returns the keys of the last of
// them. It drops the others, so that a batch never has many to count.
func (c Collection) markRoots(ctx context.Context, m Marker) (keys [][]byte, _ error) {
	rows := keyspace.Roots.Prefix(c.s.id[:])
	for row, err := range kv.Paged(ctx, c.s.db, rows) {
		key := codec.NewReader(row.Key[min(len(rows.Lo), len(row.Key)):])
		root := ReadItem(key)
		if err == nil {
			err = key.Done("a collection's root")
		}
		if err == nil {
			err = m.Mark(ctx, root)
		}
		if keys = append(keys, row.Key); err == nil && len(keys) == maxRoots {
			err = c.update(ctx, func(tx *kv.Txn, _ storeRow) error {
				for _, key := range keys {
					tx.Delete(key)
				}
				return nil
			})
			keys = nil
		}
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func (c Collection) stillDue(it Item, row []byte, m Marker) (bool, error) {
	if row == nil { // a writer has lifted it
		return false, nil
	}
	sentence, err := DecodeSentence(it, row)
	if err != nil {
		return false, err
	}
	marked, err := m.Marked(it)
	return err == nil && !marked && c.MayCarryOut(sentence), err
}

func (s Store) remove(tx *kv.Txn, r Removal) {
	tx.Delete(s.sentenceKey(r.Item))
	switch {
	case r.Kind == CommitKind:
		tx.Delete(r.Row)
	case r.Kind == NodeKind:
		tx.Delete(s.key(keyspace.Nodes, r.ID[:]))
	case r.Epitaph != nil:
		tx.Put(s.key(keyspace.Manifests, r.ID[:]), location{gone: r.Epitaph}.encode())
	default:
		tx.Delete(s.key(keyspace.Manifests, r.ID[:]))
	}
}
