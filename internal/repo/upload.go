package repo

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/tree"
)

// UploadRef names a multipart upload.
type UploadRef struct {
	Branch, Path, ID string
}

// Key is the object's key on S3.
func (u UploadRef) Key() string { return u.Branch + "/" + u.Path }

// Upload is a multipart upload under way. Its row is
//
//	time started | bytes initiator | bytes content type | map metadata | map headers
//	| map tags | bytes checksum algorithm | composite (1 byte)
type Upload struct {
	UploadRef
	Started   time.Time
	Initiator string
	Attributes
	// Algorithm is the checksum that each part must have, if any. Composite says
	// whether the object's is to be over theirs, or over its bytes.
	Algorithm string
	Composite bool

	unstored bool // its row is written with its part
}

func (u *Upload) encode() []byte {
	var w codec.Writer
	w.Time(u.Started)
	w.Text(u.Initiator)
	w.Text(u.ContentType)
	w.Map(u.Metadata)
	w.Map(u.Headers)
	w.Map(u.Tags)
	w.Text(u.Algorithm)
	w.Bool(u.Composite)
	return w
}

func decodeUpload(ref UploadRef, row []byte) (*Upload, error) {
	r := codec.NewReader(row)
	u := &Upload{ref, r.Time(), r.Text(), Attributes{r.Text(), r.Map(), r.Map(), r.Map()}, r.Text(), r.Bool(), false}
	return u, r.Done("the row of upload " + ref.ID)
}

// An upload's key holds its S3 key and then its token. Escaping zero bytes, and
// ending the S3 key below all of them, keeps uploads in the order of S3 keys.
const keyEnd = "\x00\x00"

func escapeKey(key string) string { return strings.ReplaceAll(key, "\x00", "\x00\x01") }

// token returns the zero token, which no upload has, for a malformed id.
func (u UploadRef) token() []byte {
	t, _ := digest.ParseToken(u.ID)
	return t[:]
}

func (r *Repo) uploadKey(u UploadRef) []byte {
	return keyspace.Uploads.Key(r.id[:], []byte(escapeKey(u.Key())+keyEnd), u.token())
}

// uploadAt undoes uploadKey, from after the repository.
func uploadAt(rest []byte) UploadRef {
	key, token, _ := strings.Cut(string(rest), keyEnd)
	branch, path, _ := strings.Cut(strings.ReplaceAll(key, "\x00\x01", "\x00"), "/")
	return UploadRef{branch, path, fmt.Sprintf("%x", token)}
}

func (r *Repo) readUpload(ctx context.Context, from getter, ref UploadRef) (*Upload, error) {
	row, err := from.Get(ctx, r.uploadKey(ref))
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, fmt.Errorf("%w: %.80s of %s", ErrUploadNotFound, ref.ID, ref.Key())
	}
	return decodeUpload(ref, row)
}

// Upload returns an upload under way.
func (r *Repo) Upload(ctx context.Context, ref UploadRef) (*Upload, error) {
	return r.readUpload(ctx, r.c.db, ref)
}

// StartUpload begins a multipart upload, and sets u's ID and Started.
func (r *Repo) StartUpload(ctx context.Context, u *Upload) error {
	if err := cmp.Or(checkPath(u.Path), u.check()); err != nil {
		return err
	}
	u.Started = r.c.now()
	u.ID = datedToken(u.Started).String() // so that the uploads of one key are listed oldest first
	return r.Update(ctx, func(tx *kv.Txn) error {
		_, err := r.readBranch(ctx, tx.Unchecked(), u.Branch)
		tx.Put(r.uploadKey(u.UploadRef), u.encode())
		return err
	})
}

// AbortUpload ends an upload. The data of packed parts is left for collection.
func (r *Repo) AbortUpload(ctx context.Context, ref UploadRef) error {
	err := r.Update(ctx, func(tx *kv.Txn) error {
		if _, err := r.readUpload(ctx, tx, ref); err != nil {
			return err
		}
		_, err := r.endUpload(ctx, tx, ref)
		return err
	})
	if err == nil {
		r.removeParts(ctx, ref)
	}
	return err
}

// ListedUpload is an item of a listing. Upload is nil for a common prefix.
type ListedUpload struct {
	Key string
	*Upload
}

// Uploads returns a page of the uploads under way, by S3 key, and whether more
// follow. With afterID, the page starts with the later uploads of p.After.
func (r *Repo) Uploads(ctx context.Context, p Page, afterID string) ([]ListedUpload, bool, error) {
	prefix := r.key(keyspace.Uploads, nil)
	_, inGroup := p.Group(p.After)
	resume := afterID != "" && !inGroup && strings.HasPrefix(p.After, p.Prefix)
	scan := func(keys tree.Range) iter.Seq2[*Upload, error] {
		rows := keysUnder(prefix, tree.Range{Lo: escapeKey(keys.Lo), Hi: escapeKey(keys.Hi)})
		if resume { // the first scan only
			rows.Lo, resume = append(keyspace.Uploads.Key(r.id[:], []byte(escapeKey(p.After)+keyEnd), UploadRef{ID: afterID}.token()), 0), false
		}
		return func(yield func(*Upload, error) bool) {
			for row, err := range r.c.db.Scan(ctx, rows) {
				var u *Upload
				if err == nil {
					u, err = decodeUpload(uploadAt(row.Key[len(prefix):]), row.Value)
				}
				if !yield(u, err) || err != nil {
					return
				}
			}
		}
	}
	return collect(p, scan, func(u *Upload) string { return u.Key() }, func(key string, found **Upload) (ListedUpload, error) {
		if found == nil {
			return ListedUpload{Key: key}, nil
		}
		return ListedUpload{key, *found}, nil
	})
}
