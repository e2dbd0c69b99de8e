package repo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/binary"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// S3's limits on multipart uploads.
const (
	MaxParts    = 10000
	MinPartSize = 5 << 20 // of every part but the last
	maxPartSize = 5 << 30
)

// Part is a part of a multipart upload. Its row is
//
//	id of the content | uint size | MD5 (16 bytes) | time | bytes algorithm | bytes checksum
//	| [location]
type Part struct {
	Number int
	store.Written
	Modified time.Time
	// Algorithm and Sum are its checksum, if it has one. In an upload that has an
	// algorithm, every part has a checksum by that.
	Algorithm string
	Sum       []byte

	plain *Location // in the plain layout, the object that holds it until the upload ends
	etag  string    // if it went straight to the bucket, the one that it got there
}

// ETag returns the part's ETag, unquoted.
func (p *Part) ETag() string { return cmp.Or(p.etag, etagOf(p.MD5[:], 0)) }

func (p *Part) encode() []byte {
	var w codec.Writer
	w.ID(p.ID)
	w.Uint(p.Size)
	w.Raw(p.MD5[:])
	w.Time(p.Modified)
	w.Text(p.Algorithm)
	w.Bytes(p.Sum)
	if p.plain != nil {
		p.plain.append(&w)
	}
	return w
}

func decodePart(row kv.Pair) (p Part, err error) {
	if len(row.Key) != 1+2*len(digest.Token{})+2 {
		return p, fault.New(fault.Damaged, "the key %x of a part is damaged", row.Key)
	}
	r := codec.NewReader(row.Value)
	p.Number, p.ID, p.Size = int(binary.BigEndian.Uint16(row.Key[len(row.Key)-2:])), r.ID(), r.Uint()
	copy(p.MD5[:], r.Raw(md5.Size))
	if p.Modified, p.Algorithm, p.Sum = r.Time(), r.Text(), r.Bytes(); r.More() {
		p.plain = readLocation(r)
	}
	return p, r.Done("the row of a part")
}

func (r *Repo) partKey(u UploadRef, number int) []byte {
	return keyspace.Parts.Key(r.id[:], u.token(), binary.BigEndian.AppendUint16(nil, uint16(number)))
}

func checkPartNumber(number int) error {
	if number < 1 || number > MaxParts {
		return fault.New(fault.Invalid, "the part number must be from 1 to %d", MaxParts)
	}
	return nil
}

func (r *Repo) putPart(ctx context.Context, tx *kv.Txn, u UploadRef, p *Part) error {
	_, err := r.readUpload(ctx, tx, u)
	tx.Put(r.partKey(u, p.Number), p.encode())
	return err
}

// PutPart stores a part, in place of any other with its number. Its bytes are
// looked for at offset in the object like, or if that is nil in the one that the
// upload will replace.
func (r *Repo) PutPart(ctx context.Context, u *Upload, number int, body Body, like *Entry, offset int64) (*Part, error) {
	if err := checkPartNumber(number); err != nil {
		return nil, err
	}
	d := r.data.NewDraft()
	defer d.Close(ctx)
	name := partPrefix(u.UploadRef) + digest.NewToken().String()
	if u.unstored { // it is the whole object
		name = r.newObjectName()
	}
	w, err := r.write(ctx, d, body, name, func() (_ store.Hint, err error) {
		if like == nil {
			like, err = r.previous(ctx, u.Branch, u.Path)
		}
		return hintFrom(like, offset), err
	})
	if err == nil && w.plain != nil && !u.unstored && w.Size > maxPartSize {
		err = fault.New(fault.TooLarge, "a part may have 5 GiB at most")
	}
	if err == nil {
		err = d.Finish(ctx)
	}
	if err != nil {
		return nil, err
	}
	p := &Part{Number: number, Written: w.Written, Modified: time.Now().UTC(), Algorithm: w.checksum.Algorithm, Sum: w.checksum.Sum, plain: w.plain}
	return p, r.Update(ctx, func(tx *kv.Txn) error {
		if u.unstored {
			tx.Put(r.uploadKey(u.UploadRef), u.encode())
		}
		if err := r.putPart(ctx, tx, u.UploadRef, p); err != nil {
			return err
		}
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

// ObjectParts returns the parts that an object was uploaded in, numbered from 1
// and without their times; or nil if it came in one piece. Their sums are zero
// if they have been forgotten.
func (r *Repo) ObjectParts(ctx context.Context, e *Entry) ([]Part, error) {
	if e.PartCount() == 0 || e.Plain != nil {
		return nil, nil
	}
	contents, err := r.data.Parts(ctx, e.Content)
	var sums bytes.Buffer
	if err == nil {
		err = r.data.Read(ctx, &sums, e.partSums, 0, e.partSums.Size)
	}
	if err != nil || len(contents) != e.PartCount() { // its ETag may be from another server
		return nil, err
	}
	parts := make([]Part, len(contents))
	for i, c := range contents {
		parts[i] = Part{Number: i + 1, Written: store.Written{Content: c}, Algorithm: e.Checksum.Algorithm}
		both := sums.Next(int(e.partSums.Size) / len(parts))
		parts[i].Sum = both[copy(parts[i].MD5[:], both):]
	}
	return parts, nil
}

// LinkPart makes a stretch of an object of the repository a part of an upload,
// without reading it. e is the object as the caller found it at from. That works
// only for a stretch whose sums are known, because it was uploaded as one piece
// or part; for any other, or if the object has changed, LinkPart returns nil.
func (r *Repo) LinkPart(ctx context.Context, u *Upload, number int, from Source, e *Entry, offset, length int64) (*Part, error) {
	if u.Algorithm != "" && u.Algorithm != e.Checksum.Algorithm || e.Plain != nil || r.Layout == Plain || e.PartCount() > 0 && e.partSums.Size == 0 {
		return nil, nil
	}
	pieces, err := r.ObjectParts(ctx, e)
	if err = cmp.Or(checkPartNumber(number), err); err != nil {
		return nil, err
	}
	if sum, parts, ok := splitETag(e.ETag); ok && parts == 0 {
		pieces = []Part{{Written: store.Written{Content: e.Content, MD5: [md5.Size]byte(sum)}, Sum: e.Checksum.Sum}}
	}
	for len(pieces) > 0 && offset > 0 {
		offset, pieces = offset-pieces[0].Size, pieces[1:]
	}
	if offset != 0 || len(pieces) == 0 || pieces[0].Size != length {
		return nil, nil
	}
	p := &Part{Number: number, Written: pieces[0].Written, Modified: time.Now().UTC()}
	if u.Algorithm != "" {
		p.Algorithm, p.Sum = u.Algorithm, pieces[0].Sum
	}
	var linked bool
	err = r.Update(ctx, func(tx *kv.Txn) error {
		now, err := r.stat(ctx, tx.Unchecked(), from)
		if linked = err == nil && now.Content == e.Content; !linked {
			return err
		}
		return cmp.Or(r.putPart(ctx, tx, u.UploadRef, p), r.reuse(ctx, tx, from.Path, now))
	})
	if err != nil || !linked {
		return nil, err
	}
	return p, nil
}
