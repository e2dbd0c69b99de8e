package store

import (
	"bytes"
	"context"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
)

// Contents of up to maxKept bytes stay in memory once read: a table's logs and manifests are read by every job that opens it.
const maxKept, keptCacheSize = 16 << 10, 32 << 20

type keptKey struct {
	store digest.Token
	Content
}

// kept is a content's checked bytes. They may be served while the store's erasures, which every
// removal of a content changes, are as they were at some time before those were read.
type kept struct {
	data, erasures []byte
}

type passingKey struct{}

// Passing marks the reads of ctx as a pass over many contents, which would only push out those that are in use.
func Passing(ctx context.Context) context.Context { return context.WithValue(ctx, passingKey{}, true) }

// readKept returns all of a small content, which the caller must not modify.
func (s Store) readKept(ctx context.Context, c Content) (_ []byte, err error) {
	var erasures []byte // at first as in a new store, which spares a content that is read only once the look-up
	if old, found := s.kept.Get(keptKey{s.id, c}); found {
		if erasures, err = s.db.Get(ctx, s.key(keyspace.Erasures, nil)); err != nil || bytes.Equal(erasures, old.erasures) {
			return old.data, err
		}
	}
	data := bytes.NewBuffer(make([]byte, 0, c.Size))
	if err := s.readStored(ctx, data, c, 0, c.Size); err != nil {
		s.kept.Remove(keptKey{s.id, c})
		return nil, err
	}
	s.kept.Add(keptKey{s.id, c}, kept{data.Bytes(), erasures}, rowOverhead+data.Cap())
	return data.Bytes(), nil
}
