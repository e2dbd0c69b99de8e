package repo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// The reasons for which an upload cannot be completed with a list of parts.
var (
	ErrBadPart      = fault.New(fault.Invalid, "invalid part")
	ErrPartOrder    = fault.New(fault.Invalid, "the parts are not in ascending order")
	ErrPartTooSmall = fault.New(fault.Invalid, "a part is too small")
)

// ChosenPart is a part as the request to complete an upload names it.
type ChosenPart struct {
	Number int
	ETag   string
}

// Completion says how to end an upload.
type Completion struct {
	Parts []ChosenPart
	If    Condition
	// Attributes, if set, replaces those that the upload was started with.
	Attributes *Attributes
	// Verify, if set, is given the upload and the chosen parts. It returns the
	// checksum to store, which must be by the parts' algorithm, or an error that
	// stops the completion.
	Verify func(*Upload, []Part) (Checksum, error)
}

// etag returns the ETag of the object that the chosen parts make.
func (c Completion) etag() string {
	h := md5.New()
	for _, p := range c.Parts {
		sum, _, isMD5 := splitETag(p.ETag)
		if !isMD5 { // a bucket's own, for a part that went straight there
			sum = []byte(p.ETag)
		}
		h.Write(sum)
	}
	return etagOf(h.Sum(nil), int64(len(c.Parts)))
}

func (c Completion) choose(uploaded map[int]Part) ([]Part, error) {
	if len(c.Parts) == 0 {
		return nil, fmt.Errorf("%w: the list of parts is empty", ErrBadPart)
	}
	for i := 1; i < len(c.Parts); i++ {
		if c.Parts[i].Number <= c.Parts[i-1].Number {
			return nil, fmt.Errorf("%w: %d follows %d", ErrPartOrder, c.Parts[i].Number, c.Parts[i-1].Number)
		}
	}
	parts := make([]Part, len(c.Parts))
	for i, want := range c.Parts {
		p, ok := uploaded[want.Number]
		if !ok || p.ETag() != want.ETag {
			return nil, fmt.Errorf("%w: there is no part %d with the ETag %.40q", ErrBadPart, want.Number, want.ETag)
		}
		parts[i] = p
	}
	for _, p := range parts[:len(parts)-1] {
		if p.Size < MinPartSize {
			return nil, fmt.Errorf("%w: part %d has %d bytes, and only the last may have under 5 MiB", ErrPartTooSmall, p.Number, p.Size)
		}
	}
	return parts, nil
}

// verified returns the chosen parts and the object's checksum, and gives u the
// attributes that the object is to have.
func (c Completion) verified(u *Upload, uploaded map[int]Part) (parts []Part, sum Checksum, err error) {
	if c.Attributes != nil {
		u.Attributes = *c.Attributes
	}
	if parts, err = c.choose(uploaded); err == nil && c.Verify != nil {
		sum, err = c.Verify(u, parts)
	}
	return parts, sum, err
}

// CompleteUpload stages the object that the chosen parts make, without reading
// them if they are packed. A repeated call gives the same answer for a day at least, as clients
// repeat it when the first answer is lost.
func (r *Repo) CompleteUpload(ctx context.Context, ref UploadRef, c Completion) (*Entry, error) {
	d := r.data.NewDraft()
	defer d.Close(ctx)
	end := func(tx *kv.Txn, u *Upload) (*Entry, error) { return r.assemble(ctx, tx, d, u, c) }
	if r.Layout == Plain {
		// Joining takes time, and a client that has stopped waiting asks again.
		ctx = context.WithoutCancel(ctx)
		e, err := r.joinParts(ctx, d, ref, c)
		end = func(tx *kv.Txn, _ *Upload) (*Entry, error) {
			_, endErr := r.endUpload(ctx, tx, ref)
			return e, cmp.Or(err, endErr) // only now, as its cause may be that the upload was completed already
		}
	}
	e, err := r.complete(ctx, d, ref, c.If, func(done *Entry) bool { return done.ETag == c.etag() }, end)
	if err == nil {
		r.removeParts(ctx, ref)
	}
	return e, err
}

// complete stages the entry that end makes of an upload. If the upload has been
// completed, repeats says whether this is the request that did it.
func (r *Repo) complete(ctx context.Context, d *store.Draft, ref UploadRef, c Condition, repeats func(*Entry) bool, end func(*kv.Txn, *Upload) (*Entry, error)) (e *Entry, err error) {
	err = r.Update(ctx, func(tx *kv.Txn) error {
		u, err := r.readUpload(ctx, tx, ref)
		if errors.Is(err, ErrUploadNotFound) {
			var lookErr error
			if e, lookErr = r.completed(ctx, tx, ref); lookErr != nil || e != nil && repeats(e) {
				return lookErr
			}
		}
		if err != nil {
			return err
		}
		if e, err = end(tx, u); err != nil {
			return err
		}
		s, err := r.stageIn(ctx, tx, ref.Branch)
		if err != nil {
			return err
		}
		if err := s.put(ctx, ref.Path, e, c); err != nil {
			return err
		}
		tx.Put(r.completedKey(today(), ref), e.encode())
		return publish(ctx, tx, d)
	})
	return e, err
}

// assemble ends an upload in tx, and returns the entry of its object.
func (r *Repo) assemble(ctx context.Context, tx *kv.Txn, d *store.Draft, u *Upload, c Completion) (*Entry, error) {
	uploaded, err := r.endUpload(ctx, tx, u.UploadRef)
	if err != nil {
		return nil, err
	}
	parts, checksum, err := c.verified(u, uploaded)
	if err == nil {
		err = r.mustHaveParts(ctx, tx, parts)
	}
	if err != nil {
		return nil, err
	}
	var contents []store.Content
	var sums []byte
	for _, p := range parts {
		if contents, sums = append(contents, p.Content), append(sums, p.MD5[:]...); checksum.Algorithm != "" {
			sums = append(sums, p.Sum...)
		}
	}
	partSums, err := d.Write(ctx, bytes.NewReader(sums), nil)
	if err != nil {
		return nil, err
	}
	joined, err := r.data.Join(ctx, tx, contents)
	e := newEntry(written{Written: store.Written{Content: joined}, checksum: checksum}, u.Attributes)
	e.ETag, e.partSums = c.etag(), partSums.Content
	return e, err
}

func today() uint32 { return uint32(time.Now().Unix() / 86400) }

func (r *Repo) completedKey(day uint32, u UploadRef) []byte {
	return keyspace.Completed.Key(binary.BigEndian.AppendUint32(nil, day), r.uploadKey(u)[1:])
}

// completed returns the entry of an upload that ended today or yesterday, or nil.
func (r *Repo) completed(ctx context.Context, tx *kv.Txn, u UploadRef) (*Entry, error) {
	for _, day := range []uint32{today(), today() - 1} {
		if row, err := tx.Get(ctx, r.completedKey(day, u)); err != nil {
			return nil, err
		} else if row != nil {
			return decodeEntry(u.Path, row)
		}
	}
	return nil, nil
}

// oldCompletions is the uploads that were completed before yesterday.
func oldCompletions() kv.Range {
	return kv.Range{Lo: keyspace.Completed.Key(), Hi: keyspace.Completed.Key(binary.BigEndian.AppendUint32(nil, today()-1))}
}
