package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/pack"
)

// Opened is a pack with its footer as the bucket has it. Nothing that is read through
// it comes from a cache, and damage that it meets marks the pack.
type Opened struct {
	Pack
	*pack.Index
	s Store
}

// OpenPack reads a pack's footer.
func (s Store) OpenPack(ctx context.Context, p Pack) (Opened, error) {
	s.home.Packs = s.home.Bucket
	o, footer := Opened{Pack: p, s: s}, make([]byte, p.row.footerLength)
	err := s.readPack(ctx, o.open(), footer, p.row.footerOffset, func() (err error) {
		o.Index, err = pack.ReadFooter(s.id, p.ID, footer, p.row.footerOffset)
		return err
	})
	return o, err
}

func (o Opened) open() *openPack { return &openPack{o.ID, o.row, o.Index} }

// CheckExtent checks that the pack has an extent's chunks. If they are all of a node or
// a content, it is given as whole and they are checked against its id.
func (o Opened) CheckExtent(e Extent, whole *Item) error {
	chunks, err := o.open().chunks(extent{e.Pack, e.First, e.Count, e.Size})
	if err != nil || whole == nil {
		return err
	}
	var hashes chunkList
	for i := range chunks {
		hashes.add(chunks[i].ID)
	}
	if whole.Kind == NodeKind && string(hashes) == string(whole.ID[:]) || whole.Kind == ContentKind && hashes.id() == whole.ID {
		return nil
	}
	return errMismatch(Content{ID: whole.ID})
}

// CheckManifest checks a content of several extents against its id, by their footers.
func (s Store) CheckManifest(ctx context.Context, id digest.ID) error {
	loc, err := s.location(ctx, keyspace.Manifests, "content", id)
	if loc.extents == nil {
		return err
	}
	return s.packedChunks(ctx, id, loc, func(digest.ID, int) error { return nil })
}

// Scan reads the chunks that wanted has, by ordinal, in one request. visit is given each
// as it is stored, which it must not keep, and what is wrong with it, if anything.
func (o Opened) Scan(ctx context.Context, wanted []bool, visit func(ordinal int, stored []byte, damage error)) error {
	var ordinals []int
	for i := range o.Chunks {
		if i < len(wanted) && wanted[i] && !o.Chunks[i].Dropped() {
			ordinals = append(ordinals, i)
		}
	}
	if ordinals == nil {
		return nil
	}
	at, last := o.Chunks[ordinals[0]].Offset, &o.Chunks[ordinals[len(ordinals)-1]]
	body, err := o.s.home.Open(ctx, o.s.objectKey(o.row.object), at, last.Offset+int64(last.Stored)-at)
	if err != nil {
		return o.broken(ctx, err)
	}
	defer body.Close()
	in, buf, room := bufio.NewReaderSize(body, 64<<10), getBuffer(pack.MaxChunkSize), getBuffer(pack.MaxChunkSize)
	defer putBuffer(buf)
	defer putBuffer(room)
	for _, i := range ordinals {
		c := &o.Chunks[i]
		_, err := in.Discard(int(c.Offset - at))
		if at = c.Offset + int64(c.Stored); err == nil {
			_, err = io.ReadFull(in, buf[:c.Stored])
		}
		if err != nil {
			return o.broken(ctx, err)
		}
		if _, err = c.Decode(buf[:c.Stored], room); err != nil {
			err = o.s.damaged(ctx, o.open(), err)
			o.row.damaged = true
		}
		visit(i, buf[:c.Stored], err)
	}
	return nil
}

// broken tells damage from other failures to read.
func (o Opened) broken(ctx context.Context, err error) error {
	if errors.Is(err, bucket.ErrNotFound) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return o.s.damaged(ctx, o.open(), fmt.Errorf("it is missing or cut short: %w", err))
	}
	return err
}
