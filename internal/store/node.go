package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
)

// nodeReaders is how many nodes one call of Nodes reads at once, from a disk and from a cloud.
const nodeReaders, cloudNodeReaders = 2, 8

// Node returns the bytes of a tree node, checked against its id.
func (s Store) Node(ctx context.Context, id digest.ID) (data []byte, err error) {
	for attempt := range readAttempts {
		var loc location
		if loc, err = s.location(ctx, keyspace.Nodes, "tree node", id); err == nil {
			data, err = s.trusting(attempt == 0).nodeAt(ctx, id, loc)
		}
		if fault.KindOf(err) != fault.Damaged {
			break
		}
	}
	return data, err
}

// Nodes implements tree.BulkSource. It stops at the first trouble, which Node would tell.
func (s Store) Nodes(ctx context.Context, ids []digest.ID, got func(digest.ID, []byte)) {
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = s.key(keyspace.Nodes, id[:])
	}
	rows, err := s.db.GetMany(ctx, keys)
	if err != nil {
		return
	}
	readers := nodeReaders
	if s.home.address != "" {
		readers = cloudNodeReaders
	}
	var next atomic.Int64
	read := func(i int64) error {
		loc, err := decodeLocation(ids[i], rows[i])
		if err != nil {
			return err
		}
		data, err := s.trusting(true).nodeAt(ctx, ids[i], loc)
		if err == nil {
			got(ids[i], data)
		}
		return err
	}
	var all sync.WaitGroup
	for range min(readers, len(ids)) {
		all.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(ids)); i = next.Add(1) - 1 {
				if rows[i] != nil && read(i) != nil {
					next.Store(int64(len(ids)))
				}
			}
		})
	}
	all.Wait()
}

func (s Store) nodeAt(ctx context.Context, id digest.ID, loc location) (_ []byte, err error) {
	data, sum := loc.inline, digest.ID{}
	switch {
	case data != nil:
		sum = digest.Of(data)
	case len(loc.extents) == 1:
		if data, sum, err = s.readNode(ctx, loc.extents[0]); err != nil {
			return nil, fault.New(fault.KindOf(err), "tree node %s: %w", id, err)
		}
	}
	if sum != id {
		return nil, fault.New(fault.Damaged, "tree node %s is damaged: its bytes do not match their hash", id)
	}
	return data, nil
}

// readNode is readChunk within Homes.Haste. For a while after a site has used that up,
// it gets only a twentieth, which is enough to notice that it is well again.
func (s Store) readNode(ctx context.Context, e extent) ([]byte, digest.ID, error) {
	patience := s.homes.Haste
	if patience == 0 || s.home.address == "" {
		return s.readChunk(ctx, e)
	}
	if since, _ := s.stalled.Get(s.home.site); time.Since(since) < 4*patience {
		patience /= 20
	}
	hasty, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, id, err := s.readChunk(hasty, e)
	if err != nil && hasty.Err() != nil && ctx.Err() == nil {
		if err = fault.New(fault.Unavailable, "the bucket is not answering; try again"); patience == s.homes.Haste {
			s.stalled.Add(s.home.site, time.Now(), 1)
		}
	}
	return data, id, err
}
