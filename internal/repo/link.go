package repo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base32"
	"errors"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// lakeFS's clients write an object in three steps: they ask for an address, send
// the bytes to a URL, and link the address. Here that is an upload of one part,
// which has no row until the bytes arrive; or none at all, if they go straight to
// the bucket.

const (
	slotLifetime = 24 * time.Hour
	addressSize  = 25 // 40 digits, as in lakeFS
)

var addressDigits = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)

// objectName is where the plain object with these digits lies in its store. The
// folder spreads the keys, which otherwise all start with the time.
func objectName(digits string) string { return "data/" + digits[len(digits)-2:] + "/" + digits }

// newObjectName returns a name that no object has had, if the repository is plain.
func (r *Repo) newObjectName() string {
	if r.Layout != Plain {
		return ""
	}
	t := datedToken(time.Now())
	t[slotMark] = 0
	return objectName(r.digits(UploadRef{ID: t.String()}))
}

// PlainObject reports whether a name in a store is that of a plain object or of an upload's
// part. For a part it returns the upload's token, and for an object that a client may
// still link, until when.
func PlainObject(name string) (ok bool, upload digest.Token, linkable time.Time) {
	if rest, isPart := strings.CutPrefix(name, "parts/"); isPart {
		id, which, _ := strings.Cut(rest, "-")
		upload, ok = digest.ParseToken(id)
		_, byServer := digest.ParseToken(which)
		number, _ := strconv.Atoi(which)
		return ok && (byServer || checkPartNumber(number) == nil && strconv.Itoa(number) == which), upload, time.Time{}
	}
	digits := path.Base(name)
	raw, err := addressDigits.DecodeString(digits)
	if err != nil || len(raw) != addressSize || objectName(digits) != name {
		return false, upload, time.Time{}
	}
	if raw[slotMark] != 0 {
		linkable = tokenTime(raw).Add(slotLifetime)
	}
	return true, upload, linkable
}

// digits stand for an upload: its token, and then a hash that ties it to its
// repository, branch and path.
func (r *Repo) digits(u UploadRef) string {
	sum := digest.Of(bytes.Join([][]byte{r.id[:], u.token(), []byte(u.Key())}, nil))
	return addressDigits.EncodeToString(append(u.token(), sum[:]...)[:addressSize])
}

// address is real for a plain object in a cloud. Any other is only a name, in the
// form of lakeFS's.
func (r *Repo) address(digits string, plain bool) string {
	if root := r.data.Address(); plain && root != "" {
		return root + objectName(digits)
	}
	return strings.TrimSuffix(r.Namespace, "/") + "/data/" + digits[:20] + "/" + digits[20:]
}

// ExpiredAddress is the address of an object that PutExpired made.
const ExpiredAddress = "transient://expired"

// Address returns where an object's bytes are. Equal packed contents share one,
// and it grants nothing.
func (r *Repo) Address(e *Entry) string {
	switch {
	case e.Plain == nil:
		return r.address(addressDigits.EncodeToString(e.ID[:addressSize]), false)
	case e.Plain.isOwn():
		return r.address(path.Base(e.Plain.Address), true)
	}
	return cmp.Or(e.Plain.Address, ExpiredAddress)
}

// UploadAddress returns the address that stands for an upload.
func (r *Repo) UploadAddress(u UploadRef) string { return r.address(r.digits(u), r.Layout == Plain) }

// IsInside reports whether an address has the form of the repository's own.
func (r *Repo) IsInside(address string) bool { return r.addressBytes(address) != nil }

func (r *Repo) addressBytes(address string) []byte {
	digits := strings.ReplaceAll(address[max(len(address)-41, 0):], "/", "")
	name, err := addressDigits.DecodeString(digits)
	if err != nil || len(name) != addressSize || r.address(digits, r.Layout == Plain) != address {
		return nil
	}
	return name
}

// UploadAt undoes UploadAddress.
func (r *Repo) UploadAt(branch, path, address string) (UploadRef, error) {
	u := UploadRef{Branch: branch, Path: path}
	if name := r.addressBytes(address); name != nil {
		u.ID = digest.Token(name).String()
	}
	if r.UploadAddress(u) != address {
		return u, fault.New(fault.Invalid, "invalid physical_address %.300q: it was not handed out for %s; to reuse an object's bytes, copy the object", address, u.Key())
	}
	return u, nil
}

// NewSlot names a place for the bytes of one object. It writes nothing.
func (r *Repo) NewSlot(ctx context.Context, branch, path string) (UploadRef, error) {
	_, err := r.readBranch(ctx, r.c.db, branch)
	return UploadRef{branch, path, datedToken(time.Now()).String()}, cmp.Or(checkPath(path), err)
}

// FillSlot stores the bytes for a slot, in place of any that it has.
func (r *Repo) FillSlot(ctx context.Context, slot UploadRef, initiator string, body Body) (*Part, error) {
	return r.PutPart(ctx, &Upload{UploadRef: slot, Started: time.Now(), Initiator: initiator, unstored: true}, 1, body, nil, 0)
}

// Claim is what a client says about bytes that it did not send with its request.
type Claim struct {
	Size     int64
	ETag     string
	Modified time.Time // zero for now
	Attributes
}

func (c Claim) check(path string) error {
	if c.ETag == "" {
		return fault.New(fault.Invalid, "invalid checksum: it is empty")
	}
	return cmp.Or(checkPath(path), c.Attributes.check(), Origin{Modified: c.Modified}.check())
}

func (c Claim) verify(size int64, etag string) error {
	if c.Size != size {
		return fault.New(fault.Invalid, "invalid size_bytes %d: the address holds %d bytes", c.Size, size)
	}
	if !strings.EqualFold(c.ETag, etag) {
		return fault.New(fault.Invalid, "invalid checksum %.80q: the bytes at the address have %s", c.ETag, etag)
	}
	return nil
}

// Link stages the bytes in a slot, if they are as claimed. Like CompleteUpload,
// it may be repeated.
func (r *Repo) Link(ctx context.Context, slot UploadRef, claim Claim, c Condition) (*Entry, error) {
	if err := claim.check(slot.Path); err != nil {
		return nil, err
	}
	if time.Since(tokenTime(slot.token())) > slotLifetime {
		return nil, fault.New(fault.Invalid, "invalid physical_address: it expired after 24 hours; ask for another and upload again")
	}
	d := r.data.NewDraft()
	defer d.Close(ctx)
	e, err := r.complete(ctx, d, slot, c, claim.describes, func(tx *kv.Txn, _ *Upload) (*Entry, error) {
		parts, err := r.endUpload(ctx, tx, slot)
		if err != nil {
			return nil, err
		}
		p, ok := parts[1]
		if !ok || len(parts) > 1 || p.plain != nil && strings.HasPrefix(p.plain.Address, partPrefix(slot)) {
			return nil, fault.New(fault.Invalid, "invalid physical_address: it is a multipart upload's; complete that instead")
		}
		e := newEntry(written{Written: p.Written, plain: p.plain}, claim.Attributes)
		e.inherit(Origin{Modified: claim.Modified})
		return e, cmp.Or(claim.verify(p.Size, p.ETag()), r.reuse(ctx, tx, slot.Path, e))
	})
	if errors.Is(err, ErrUploadNotFound) && r.Layout == Plain {
		e, err = r.linkInBucket(ctx, slot, claim, c)
	}
	if errors.Is(err, ErrUploadNotFound) {
		return nil, fault.New(fault.Invalid, "invalid physical_address: nothing waits there; PUT the bytes to its presigned_url first (only a repository of the plain layout takes them straight in its bucket)")
	}
	return e, err
}

// describes reports whether linking the claim would give just that entry.
func (c Claim) describes(e *Entry) bool {
	return c.verify(e.Size, e.ETag) == nil && cmp.Or(c.ContentType, DefaultContentType) == e.ContentType && maps.Equal(c.Metadata, e.Metadata)
}
