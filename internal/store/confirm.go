package store

import (
	"bytes"
	"context"
	"errors"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
)

// A writer is about to drop its own copy of what it has matched, so it must not rely on
// damage that nobody has met yet. On a disk it reads the stored chunks. A cloud checks its
// own disks, and is only asked whether it still has the object.

// confirm undoes the matches in packs that turn out to be damaged.
func (m *matcher) confirm(ctx context.Context, chunks []chunk) error {
	for i, n := 0, 1; i < len(chunks); i, n = i+n, 1 {
		p := chunks[i].in
		if p == nil || m.d.lease.packs[p.id] {
			continue
		}
		for i+n < len(chunks) && chunks[i+n].in == p && chunks[i+n].ordinal == chunks[i].ordinal+n {
			n++
		}
		err := m.confirmRun(ctx, p, chunks[i:i+n])
		if fault.KindOf(err) != fault.Damaged {
			if err != nil {
				return err
			}
			continue
		}
		m.forget(p.id)
		for j := range chunks {
			if chunks[j].in != nil && chunks[j].in.id == p.id {
				chunks[j].in = nil
			}
		}
	}
	return nil
}

func (m *matcher) confirmRun(ctx context.Context, p *openPack, run []chunk) error {
	s := m.d.s
	if s.home.address != "" {
		if m.present[p.id] {
			return nil
		}
		o, err := s.home.Stat(ctx, s.objectKey(p.row.object))
		if errors.Is(err, bucket.ErrNotFound) || err == nil && o.Size < p.row.footerOffset+p.row.footerLength {
			return s.damaged(ctx, p, errors.New("it is missing or cut short"))
		}
		if m.present == nil {
			m.present = map[digest.Token]bool{}
		}
		m.present[p.id] = err == nil
		return err
	}
	stored := p.Chunks[run[0].ordinal:][:len(run)]
	first, last := stored[0].Offset, stored[len(stored)-1]
	buf := getBuffer(int(last.Offset + int64(last.Stored) - first))
	defer putBuffer(buf)
	return s.readPack(ctx, p, buf, first, func() (err error) {
		for i := 0; i < len(run) && err == nil; i++ {
			if data := buf[stored[i].Offset-first:][:stored[i].Stored]; !bytes.Equal(data, run[i].data) {
				_, err = stored[i].Decode(data, nil)
			}
		}
		return err
	})
}

// confirmSmall is for a content of one chunk, which is matched by its manifest alone.
func (s Store) confirmSmall(ctx context.Context, old location) (err error) {
	if s.home.address == "" && len(old.extents) == 1 && old.extents[0].count == 1 {
		_, _, err = s.readChunk(ctx, old.extents[0])
	}
	return err
}
