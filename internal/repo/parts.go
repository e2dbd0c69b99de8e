package repo

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/binary"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// S3's limits on multipart uploads.
const (
	MaxParts    = 10000
	MinPartSize = 5 << 20 // of every part but the last
)

// Part is a part of a multipart upload. Its row is
//
//	id of the content | uint size | MD5 (16 bytes) | time | bytes checksum
type Part struct {
	Number int
	store.Written
	Modified time.Time
	Sum      []byte // by the upload's algorithm, if it has one
}

// ETag returns the part's ETag, unquoted.
func (p *Part) ETag() string { return etagOf(p.MD5[:], 0) }

func (p *Part) encode() []byte {
	var w codec.Writer
	w.ID(p.ID)
	w.Uint(p.Size)
	w.Raw(p.MD5[:])
	w.Time(p.Modified)
	w.Bytes(p.Sum)
	return w
}

func decodePart(row kv.Pair) (p Part, err error) {
	r := codec.NewReader(row.Value)
	p.Number, p.ID, p.Size = int(binary.BigEndian.Uint16(row.Key[len(row.Key)-2:])), r.ID(), r.Uint()
	copy(p.MD5[:], r.Raw(md5.Size))
	p.Modified, p.Sum = r.Time(), r.Bytes()
	return p, r.Done("the row of a part")
}

func (r *Repo) partKey(u UploadRef, number int) []byte {
	return keyspace.Parts.Key(r.id[:], u.token(), binary.BigEndian.AppendUint16(nil, uint16(number)))
}

// PutPart stores a part, in place of any other with its number. like says where
// its bytes may be stored already; if zero, Varve guesses from size, the bytes
// that the part is expected to have.
func (r *Repo) PutPart(ctx context.Context, u UploadRef, number int, body Body, size int64, like store.Hint) (*Part, error) {
	if number < 1 || number > MaxParts {
		return nil, fault.New(fault.Invalid, "the part number must be from 1 to %d", MaxParts)
	}
	d := r.data.NewDraft()
	defer d.Close(ctx)
	written, checksum, err := body.write(ctx, d, func() (store.Hint, error) {
		if like.Size > 0 {
			return like, nil
		}
		old, err := r.previous(ctx, u.Branch, u.Path)
		return hintFrom(old, int64(number-1)*size), err
	})
	if err == nil {
		err = d.Finish(ctx)
	}
	if err != nil {
		return nil, err
	}
	p := &Part{number, written, time.Now().UTC(), checksum.Sum}
	return p, r.update(ctx, func(tx *kv.Txn) error {
		if _, err := r.readUpload(ctx, tx, u); err != nil {
			return err
		}
		tx.Put(r.partKey(u, number), p.encode())
		return d.Publish(ctx, tx)
	})
}

// Parts returns an upload with up to limit of its parts that come after a
// number, and whether more follow.
func (r *Repo) Parts(ctx context.Context, ref UploadRef, after, limit int) (u *Upload, parts []Part, more bool, err error) {
	err = r.read(ctx, func(snap kv.Reader) error {
		if u, err = r.readUpload(ctx, snap, ref); err != nil {
			return err
		}
		for row, err := range snap.Scan(ctx, kv.Range{Lo: r.partKey(ref, min(after, MaxParts)+1), Hi: r.partKey(ref, MaxParts+1)}) {
			if more = len(parts) == limit; more || err != nil {
				return err
			}
			p, err := decodePart(row)
			if err != nil {
				return err
			}
			parts = append(parts, p)
		}
		return nil
	})
	return u, parts, more, err
}

// endUpload removes an upload in tx, and returns the parts that it has.
func (r *Repo) endUpload(ctx context.Context, tx *kv.Txn, u UploadRef) (map[int]Part, error) {
	parts, rows := map[int]Part{}, keyspace.Parts.Prefix(r.id[:], u.token())
	for row, err := range tx.Scan(ctx, rows) {
		if err != nil {
			return nil, err
		}
		p, err := decodePart(row)
		if err != nil {
			return nil, err
		}
		parts[p.Number] = p
		tx.Batch.Check(row.Key, row.Value)
		tx.Delete(row.Key)
	}
	tx.Batch.Counts = append(tx.Batch.Counts, kv.Count{Range: rows, N: len(parts)})
	tx.Delete(r.uploadKey(u))
	return parts, nil
}

// ObjectParts returns the parts that an object was uploaded in, with their
// numbers, contents and checksums only; or nil if it came in one piece.
func (r *Repo) ObjectParts(ctx context.Context, e *Entry) ([]Part, error) {
	if e.PartCount() == 0 || e.Plain != nil {
		return nil, nil
	}
	contents, err := r.data.Parts(ctx, e.Content)
	var sums bytes.Buffer
	if err == nil {
		err = r.data.Read(ctx, &sums, e.Checksum.Parts, 0, e.Checksum.Parts.Size)
	}
	if err != nil {
		return nil, err
	}
	parts := make([]Part, len(contents))
	for i, c := range contents {
		parts[i] = Part{Number: i + 1, Written: store.Written{Content: c}, Sum: sums.Next(int(e.Checksum.Parts.Size) / len(parts))}
	}
	return parts, nil
}
