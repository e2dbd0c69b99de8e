package store

import (
	"context"
	"errors"
	"io"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cache"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/pack"
)

// packState is where a pack is in its life.
type packState byte

const (
	packWriting   packState = iota + 1 // nothing refers to it yet
	packLive                           // may be read and matched
	packCondemned                      // may still be read, and will go unless it is needed again
	packDeleted                        // it has no row any more
)

// packRow is the row of a pack:
//
//	state (1 byte) | damaged (1 byte) | uint version | uint stamp | time of the state
//	| token of the object | uint offset of the footer | uint length of the footer
//	| uint chunks that are not dropped | uint bytes that they take
type packRow struct {
	state   packState
	damaged bool  // a read found it so; it is never matched again
	version int64 // raised by repacking
	stamp   int64 // the last epoch in which a writer relied on it
	since   time.Time
	// object is at first the pack's own token. Repacking writes a new one.
	object                     digest.Token
	footerOffset, footerLength int64
	chunks, size               int64
}

func (p packRow) encode() []byte {
	var w codec.Writer
	w.Byte(byte(p.state))
	w.Bool(p.damaged)
	w.Uint(p.version)
	w.Uint(p.stamp)
	w.Time(p.since)
	w.Token(p.object)
	w.Uint(p.footerOffset)
	w.Uint(p.footerLength)
	w.Uint(p.chunks)
	w.Uint(p.size)
	return w
}

// matchable reports whether new data may be made to depend on the pack.
func (p packRow) matchable() bool { return p.state == packLive && !p.damaged }

// packRow reads a pack's row, and returns it as stored too. A pack without a
// row counts as deleted.
func (s Store) packRow(ctx context.Context, from kv.Reader, id digest.Token) (packRow, []byte, error) {
	stored, err := from.Get(ctx, s.key(keyspace.Packs, id[:]))
	if stored == nil || err != nil {
		return packRow{state: packDeleted}, nil, err
	}
	row, err := decodePackRow(id, stored)
	return row, stored, err
}

func decodePackRow(id digest.Token, stored []byte) (packRow, error) {
	r := codec.NewReader(stored)
	row := packRow{packState(r.Byte()), r.Bool(), r.Uint(), r.Uint(), r.Time(), r.Token(), r.Uint(), r.Uint(), r.Uint(), r.Uint()}
	if row.state < packWriting || row.state > packCondemned || row.footerLength > pack.MaxFooter || row.size > row.footerOffset {
		r.Fail("it is impossible")
	}
	if r.Failed() {
		return packRow{}, r.Done("the row of pack " + id.String())
	}
	return row, nil
}

// objectKey is where an object of packs lies in the bucket.
func (s Store) objectKey(object digest.Token) string { return s.prefix() + packObjectName(object) }

func packObjectName(object digest.Token) string {
	name := object.String()
	return "packs/" + name[:2] + "/" + name
}

// openPack is a pack that is ready to be read.
type openPack struct {
	id  digest.Token
	row packRow
	*pack.Index
}

type footerKey struct {
	pack    digest.Token
	version int64
}

// trusting returns the store for a reader's first attempt, which takes a pack to be where it was last seen. If
// it has been rewritten since, that read finds the same bytes or seems to meet damage, and the next attempt looks.
func (s Store) trusting(first bool) Store {
	s.trusts = first
	return s
}

func (s Store) readablePack(ctx context.Context, id digest.Token) (packRow, error) {
	if row, seen := s.packRows.Get(id); seen && s.trusts {
		return row, nil
	}
	row, _, err := s.packRow(ctx, s.db, id)
	switch {
	case err != nil:
	case row.state == packLive || row.state == packCondemned:
		s.packRows.Add(id, row, 1)
	default:
		s.packRows.Remove(id)
		err = MissingPack(id)
	}
	return row, err
}

func (s Store) openPack(ctx context.Context, id digest.Token) (*openPack, error) {
	row, err := s.readablePack(ctx, id)
	if err != nil {
		return nil, err
	}
	p, key := &openPack{id: id, row: row}, footerKey{id, row.version}
	var cached bool
	if p.Index, cached = s.footers.Get(key); cached {
		return p, nil
	}
	footer := make([]byte, row.footerLength)
	err = s.readPack(ctx, p, footer, row.footerOffset, func() (err error) {
		p.Index, err = pack.ReadFooter(s.id, id, footer, row.footerOffset)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.footers.Add(key, p.Index, p.Footprint())
	return p, nil
}

// readPack fills buf from the pack's object. Any error of verify means damage, but
// that may be the cache's, so the bucket itself has the last word.
func (s Store) readPack(ctx context.Context, p *openPack, buf []byte, offset int64, verify func() error) error {
	key := s.objectKey(p.row.object)
	if cached, ok := s.home.Packs.(cache.Bucket); ok {
		err := cached.ReadAt(ctx, key, buf, offset)
		if err == nil && verify() == nil || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, bucket.ErrNotFound) {
			return err
		}
		cached.Forget(key)
	}
	switch err := bucket.ReadAt(ctx, s.home.Bucket, key, buf, offset); {
	case errors.Is(err, bucket.ErrNotFound):
		return s.damaged(ctx, p, errors.New("it is missing from the bucket"))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return s.damaged(ctx, p, errors.New("it is cut short"))
	case err != nil:
		return err
	}
	if err := verify(); err != nil {
		return s.damaged(ctx, p, err)
	}
	return nil
}

// chunks returns the footer's entries for an extent.
func (p *openPack) chunks(e extent) ([]pack.Chunk, error) {
	if e.first <= len(p.Chunks) && e.count <= len(p.Chunks)-e.first {
		chunks, size := p.Chunks[e.first:][:e.count], int64(0)
		for i := range chunks {
			size += int64(chunks[i].Size)
		}
		if size == e.size && size > 0 {
			return chunks, nil
		}
	}
	return nil, fault.New(fault.Damaged, "pack %s does not hold the %d chunks from %d on", p.id, e.count, e.first)
}

// readChunk returns the first chunk of an extent, and its hash.
func (s Store) readChunk(ctx context.Context, e extent) ([]byte, digest.ID, error) {
	p, err := s.openPack(ctx, e.pack)
	if err != nil {
		return nil, digest.ID{}, err
	}
	chunks, err := p.chunks(e)
	if err != nil {
		return nil, digest.ID{}, err
	}
	stored := make([]byte, chunks[0].Stored)
	var data []byte
	err = s.readPack(ctx, p, stored, chunks[0].Offset, func() (err error) {
		data, err = chunks[0].Decode(stored, nil)
		return err
	})
	return data, chunks[0].ID, err
}

// damaged reports damage in a pack, and marks the pack so that uploading the
// same bytes again stores them anew, which heals the files that use them.
func (s Store) damaged(ctx context.Context, p *openPack, cause error) error {
	damage := fault.New(fault.Damaged, "%s is damaged: %w", s.objectKey(p.row.object), cause)
	if p.row.damaged {
		return damage
	}
	err := kv.Swap(ctx, s.db, func(tx *kv.Txn) error {
		row, _, err := s.packRow(ctx, tx, p.id)
		if err == nil && (row.state == packLive || row.state == packCondemned) && row.version == p.row.version {
			row.damaged = true
			tx.Put(s.key(keyspace.Packs, p.id[:]), row.encode())
		}
		return err
	})
	if err != nil {
		s.log.Warn("could not mark a pack as damaged", "pack", p.id, "error", err)
	}
	return damage
}

// MissingPack is the damage of a pack that a row refers to and that has no row itself.
func MissingPack(id digest.Token) error {
	return fault.New(fault.Damaged, "pack %s is missing from the database", id)
}
