package workcopy

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/chunker"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// segmentBytes is how many new bytes of a large file go into one draft, and so the most that is sent twice.
const segmentBytes = 16 << 20

// patch is a large file as pieces of its last version and of new bytes. It is read once. Each full segment of
// new bytes is sent as a draft of its own meanwhile, and the last goes with the request that joins the pieces.
type patch struct {
	*sender
	path string
	// old has where each chunk lies in the last version.
	old    map[digest.ID]int64
	oldURI client.URI

	pieces   []piece
	open     *segment
	underWay *errgroup.Group
}

type segment struct {
	data  []byte
	draft string // empty for the last
}

// piece is of a segment, or without one of the last version.
type piece struct {
	*segment
	offset, length int64
}

func (s *sender) sendLarge(ctx context.Context, change Change) error {
	p := &patch{sender: s, path: s.base.Path + change.Path, old: map[digest.ID]int64{}, open: &segment{}}
	if err := p.learn(ctx, cmp.Or(change.old, s.likes[change.Size])); err != nil {
		return err
	}
	var sending context.Context
	p.underWay, sending = errgroup.WithContext(ctx)
	p.underWay.SetLimit(runsAtOnce - 1)
	sum := md5.New()
	mark, err := s.read(sending, change.Path, func(r io.Reader) error {
		return chunker.Split(io.TeeReader(r, sum), func(chunk []byte) error { p.add(sending, chunk); return nil })
	})
	if err = cmp.Or(p.underWay.Wait(), s.mustBeStill(change, err)); err != nil {
		return err
	}
	e, put := s.describe(change, [md5.Size]byte(sum.Sum(nil)), mark)
	for _, own := range p.pieces {
		piece := wire.Piece{Ref: p.oldURI.Ref, Path: p.oldURI.Path, Offset: own.offset, Length: own.length}
		if own.segment == p.open {
			piece = wire.Piece{Length: own.length}
		} else if own.segment != nil {
			piece.Ref, piece.Path = own.draft, p.path
		}
		put.Pieces = append(put.Pieces, piece)
	}
	defer s.Progress.Advanced(int64(len(p.open.data)))
	return p.sender.add(ctx, wire.Draft{Puts: []wire.DraftPut{put}}, [][]byte{p.open.data}, e)
}

// learn gets the chunks of a version, if there is one that the server can still give.
func (p *patch) learn(ctx context.Context, old *entry) error {
	if old == nil {
		return nil
	}
	from, err := p.from()
	if err != nil {
		return err
	}
	p.oldURI = from.WithPath(from.Path + old.path)
	chunks, err := p.Client.Chunks(ctx, p.oldURI, old.size)
	if kind := fault.KindOf(err); kind == fault.Gone || kind == fault.Denied || kind == fault.Damaged || kind == fault.NotFound && old.made {
		return nil
	}
	for _, chunk := range chunks {
		p.old[chunk.ID] = chunk.Offset
	}
	return err
}

func (p *patch) add(ctx context.Context, chunk []byte) {
	next := piece{length: int64(len(chunk))}
	var known bool
	if len(p.old) > 0 {
		next.offset, known = p.old[digest.Of(chunk)]
	}
	if known {
		p.Progress.Advanced(next.length)
	} else {
		next.segment, next.offset = p.open, int64(len(p.open.data))
		p.open.data = append(p.open.data, chunk...)
	}
	if n := len(p.pieces) - 1; n >= 0 && p.pieces[n].segment == next.segment && p.pieces[n].offset+p.pieces[n].length == next.offset {
		p.pieces[n].length += next.length
	} else {
		p.pieces = append(p.pieces, next)
	}
	if full := p.open; len(full.data) >= segmentBytes {
		p.open = &segment{data: make([]byte, 0, segmentBytes+chunker.Max)}
		p.underWay.Go(func() (err error) {
			sum := md5.Sum(full.data)
			d := wire.Draft{Puts: []wire.DraftPut{{Path: p.path, MD5: base64.StdEncoding.EncodeToString(sum[:])}}}
			full.draft, err = p.draft(ctx, d, [][]byte{full.data})
			p.Progress.Advanced(int64(len(full.data)))
			full.data = nil
			return err
		})
	}
}
