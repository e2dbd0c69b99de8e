package repo

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/store"
)

// In the plain layout each file is one ordinary object, which clients may read and
// write in the bucket themselves. So is each part of a multipart upload, until the
// bucket has joined them.

// isOwn reports whether the object is in the repository's store.
func (l *Location) isOwn() bool { return l.Address != "" && !strings.Contains(l.Address, "://") }

// Object describes a plain object of the repository's own to its store.
func (l *Location) Object(size int64) store.Plain {
	return store.Plain{Name: l.Address, Pin: l.Pin, Size: size, Sum: l.Sum}
}

// writtenPlain describes a plain object. Its MD5 is right if it was written in one piece.
func writtenPlain(p store.Plain) (w written) {
	w.Size, w.plain = p.Size, &Location{p.Name, p.Pin, p.Sum}
	copy(w.MD5[:], p.Sum)
	return w
}

// partPrefix starts the names of an upload's parts. Then comes a token for a part
// that came through the server, and the number for one that did not.
func partPrefix(u UploadRef) string { return fmt.Sprintf("parts/%x-", u.token()) }

// ReadURL returns a URL at which the bucket serves an object, or nothing if it cannot.
// An imported object has none, as no pin would be checked there.
func (r *Repo) ReadURL(ctx context.Context, e *Entry, lifetime time.Duration) string {
	if e.Plain == nil || !e.Plain.isOwn() || r.data.Address() == "" || r.mustBeThere(ctx, e) != nil {
		return ""
	}
	return r.presign(ctx, e.Plain.Address, http.MethodGet, lifetime)
}

// WriteURL is ReadURL to put one part of an upload, or with 0 all of a slot.
func (r *Repo) WriteURL(ctx context.Context, u UploadRef, part int, lifetime time.Duration) string {
	switch {
	case r.Layout != Plain:
		return ""
	case part == 0:
		return r.presign(ctx, objectName(r.digits(u)), http.MethodPut, lifetime)
	}
	return r.presign(ctx, partPrefix(u)+strconv.Itoa(part), http.MethodPut, lifetime)
}

func (r *Repo) presign(ctx context.Context, name, method string, lifetime time.Duration) string {
	url, err := r.data.Presign(ctx, name, method, lifetime)
	if err != nil && !errors.Is(err, bucket.ErrNoPresign) && ctx.Err() == nil {
		r.c.log.WarnContext(ctx, "the bucket gave no presigned URL, so the bytes go through the server", "error", err)
	}
	return url
}

// linkInBucket stages the object that a client has put at a slot's address.
func (r *Repo) linkInBucket(ctx context.Context, slot UploadRef, claim Claim, c Condition) (*Entry, error) {
	o, err := r.data.Objects().Stat(ctx, objectName(r.digits(slot)))
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, ErrUploadNotFound
	}
	if err != nil {
		return nil, err
	}
	// Azure tells a client the MD5 of its upload, but later only what a writer may have set.
	if stated := (bucket.Object{ETag: claim.ETag}); o.MD5 == nil && stated.ETagAsMD5() != nil && claim.Size == o.Size && !strings.EqualFold(claim.ETag, o.ETag) {
		sum := md5.New()
		if err := r.data.ReadPlain(ctx, sum, store.Plain{Name: o.Key, Pin: o.Pin}, 0, o.Size); err != nil {
			return nil, err
		}
		o.MD5 = sum.Sum(nil)
	}
	e := newEntry(writtenPlain(store.PlainOf(o)), claim.Attributes)
	e.inherit(Origin{o.Tag(r.UploadAddress(slot)), claim.Modified})
	// Clients state the ETag that the bucket gave them, or the MD5 if it gave that too.
	if err := claim.verify(o.Size, e.ETag); err != nil && claim.verify(o.Size, o.ETag) != nil {
		return nil, err
	}
	return e, r.staging(ctx, slot.Branch, func(s *stager) error {
		return cmp.Or(s.put(ctx, slot.Path, e, c), r.reuse(ctx, s.tx, slot.Path, e))
	})
}

// joinParts has the bucket make the object of an upload, and returns its entry.
func (r *Repo) joinParts(ctx context.Context, d *store.Draft, ref UploadRef, c Completion) (*Entry, error) {
	u, rows, _, err := r.Parts(ctx, ref, 0, MaxParts)
	if err != nil {
		return nil, err
	}
	uploaded := map[int]Part{}
	for _, p := range rows {
		uploaded[p.Number] = p
	}
	if err := r.findParts(ctx, ref, c.Parts, uploaded); err != nil {
		return nil, err
	}
	parts, checksum, err := c.verified(u, uploaded)
	if err != nil {
		return nil, err
	}
	old, err := r.previous(ctx, ref.Branch, ref.Path)
	if err = cmp.Or(err, u.check(), c.If.check(ref.Path, old)); err != nil {
		return nil, err // before any bytes are copied
	}
	objects := make([]store.Plain, len(parts))
	for i, p := range parts {
		objects[i] = p.plain.Object(p.Size)
	}
	joined, err := d.JoinPlain(ctx, r.newObjectName(), objects)
	if errors.Is(err, bucket.ErrChanged) || errors.Is(err, bucket.ErrNotFound) {
		err = fmt.Errorf("%w: one was replaced or removed meanwhile; upload it again", ErrBadPart)
	}
	w := writtenPlain(joined)
	w.checksum = checksum
	e := newEntry(w, u.Attributes)
	e.ETag = c.etag()
	return e, err
}

// findParts adds to uploaded those of the chosen parts that went straight to the bucket.
func (r *Repo) findParts(ctx context.Context, ref UploadRef, chosen []ChosenPart, uploaded map[int]Part) error {
	missing := map[string]ChosenPart{}
	for _, want := range chosen {
		if p, ok := uploaded[want.Number]; !ok || p.ETag() != want.ETag {
			missing[partPrefix(ref)+strconv.Itoa(want.Number)] = want
		}
	}
	if len(missing) == 0 {
		return nil
	}
	for o, err := range r.data.Objects().List(ctx, partPrefix(ref)) {
		if err != nil {
			return err
		}
		want, ok := missing[o.Key]
		if ok && o.Size > maxPartSize {
			return fault.New(fault.TooLarge, "part %d has more than 5 GiB", want.Number)
		}
		if ok && want.ETag != "" && (want.ETag == o.ETag || want.ETag == etagOf(o.MD5, 0)) {
			w := writtenPlain(store.PlainOf(o))
			uploaded[want.Number] = Part{Number: want.Number, Written: w.Written, plain: w.plain, etag: want.ETag}
		}
	}
	return nil
}

// heal repairs a plain object with the same bytes, which have just been written over it.
// Otherwise the commits that have it would stay hurt.
func (r *Repo) heal(ctx context.Context, old, fresh *Entry) {
	if old == nil || old.Plain == nil || !old.Plain.isOwn() || fresh.Plain == nil || old.ETag != fresh.ETag || r.mustBeThere(ctx, old) != nil {
		return
	}
	if err := r.data.HealPlain(ctx, old.Plain.Object(old.Size), fresh.Plain.Object(fresh.Size)); err != nil {
		r.c.log.WarnContext(ctx, "could not check or repair the earlier copy of a plain object", "repository", r.Name, "error", err)
	}
}

// removeParts deletes the objects of an upload that has ended.
func (r *Repo) removeParts(ctx context.Context, ref UploadRef) {
	if r.Layout != Plain {
		return
	}
	var names []string
	for o, err := range r.data.Objects().List(context.WithoutCancel(ctx), partPrefix(ref)) {
		if err != nil {
			r.c.log.WarnContext(ctx, "could not list the parts of an upload, to remove them", "repository", r.Name, "error", err)
			break
		}
		names = append(names, o.Key)
	}
	r.data.RemoveObjects(ctx, names)
}
