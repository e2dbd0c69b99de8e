package kv

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"varve.example/varve/internal/fault"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sealed returns db with a checksum on every row, so that damage is an error
// whatever the backend checks itself. A stored value is
//
//	value | CRC-32C of key and value (4 bytes, little-endian)
func Sealed(db Store) Store { return sealed{sealedReader{db}, db} }

type sealed struct {
	sealedReader
	db Store
}

func (s sealed) Close() error { return s.db.Close() }

func (s sealed) Scrub(ctx context.Context, r Range) (string, error) { return s.db.Scrub(ctx, r) }

func (s sealed) Snapshot(ctx context.Context) (Snapshot, error) {
	snap, err := s.db.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return sealedSnapshot{sealedReader{snap}, snap}, nil
}

func (s sealed) Apply(ctx context.Context, b *Batch) error {
	out := *b
	out.Checks, out.Writes = sealAll(b.Checks), sealAll(b.Writes)
	return s.db.Apply(ctx, &out)
}

type sealedSnapshot struct {
	sealedReader
	snap Snapshot
}

func (s sealedSnapshot) Close() { s.snap.Close() }

type sealedReader struct{ r Reader }

func (s sealedReader) Get(ctx context.Context, key []byte) ([]byte, error) {
	stored, err := s.r.Get(ctx, key)
	if stored == nil || err != nil {
		return nil, err
	}
	return unseal(key, stored)
}

func (s sealedReader) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	values, err := s.r.GetMany(ctx, keys)
	for i := 0; i < len(values) && err == nil; i++ {
		if values[i] != nil {
			values[i], err = unseal(keys[i], values[i])
		}
	}
	return values, err
}

func (s sealedReader) Scan(ctx context.Context, r Range) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		for row, err := range s.r.Scan(ctx, r) {
			if err == nil {
				row.Value, err = unseal(row.Key, row.Value)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func rowSum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func sealAll(rows []Pair) []Pair {
	out := make([]Pair, len(rows))
	for i, row := range rows {
		out[i].Key = row.Key
		if row.Value != nil {
			stored := append(make([]byte, 0, len(row.Value)+crc32.Size), row.Value...)
			out[i].Value = binary.LittleEndian.AppendUint32(stored, rowSum(row.Key, row.Value))
		}
	}
	return out
}

func unseal(key, stored []byte) ([]byte, error) {
	n := len(stored) - crc32.Size
	if n < 0 || binary.LittleEndian.Uint32(stored[n:]) != rowSum(key, stored[:n]) {
		return nil, fault.New(fault.Damaged, "database row %x is damaged: its checksum does not match", key)
	}
	return stored[:n:n], nil
}
