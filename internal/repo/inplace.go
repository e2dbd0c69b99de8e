package repo

import (
	"cmp"
	"context"
	"crypto/md5"
	"io"
	"path"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/source"
	"varve.example/varve/internal/store"
)

// importedTypes gives imported files a content type by their extension. It is not
// the system's table, as a type that differed between servers would be a change.
var importedTypes = map[string]string{
	".csv": "text/csv", ".tsv": "text/tab-separated-values", ".txt": "text/plain", ".md": "text/markdown",
	".json": "application/json", ".jsonl": "application/jsonl", ".parquet": "application/vnd.apache.parquet",
	".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png", ".gif": "image/gif", ".webp": "image/webp",
	".pdf": "application/pdf", ".gz": "application/gzip", ".zip": "application/zip",
}

// plainEntry describes a file that stays where it is.
func plainEntry(at string, o source.Object, a Attributes) *Entry {
	a.ContentType = cmp.Or(a.ContentType, importedTypes[strings.ToLower(path.Ext(at))], DefaultContentType)
	e := &Entry{Content: store.Content{Size: o.Size}, ETag: o.ETag, Attributes: a, Plain: &Location{Address: o.Address, Pin: o.Pin}}
	if (Origin{Modified: o.Modified}).check() != nil {
		e.touch()
	} else {
		e.inherit(Origin{Modified: o.Modified})
	}
	return e
}

func (r *Repo) readPlain(ctx context.Context, w io.Writer, e *Entry, offset, length int64) error {
	if e.Plain.Address == "" {
		return fault.New(fault.Gone, "its bytes had been collected on the server that the repository was migrated from")
	}
	if err := r.mustBeThere(ctx, e); err != nil {
		return err
	}
	if e.Plain.isOwn() {
		return r.data.ReadPlain(ctx, w, e.Plain.Object(e.Size), offset, length)
	}
	return r.c.places.Read(ctx, w, source.Object{Address: e.Plain.Address, Pin: e.Plain.Pin, Size: e.Size}, offset, length)
}

// PutInPlace stages a file that stays where it is, if it is as claimed. A claimed
// MD5 that is not its ETag is checked by reading the file, and then becomes that. Any
// other checksum cannot be checked, and gives way to the ETag that an import would give.
func (r *Repo) PutInPlace(ctx context.Context, branch, path string, o source.Object, claim Claim, c Condition) (*Entry, error) {
	if err := cmp.Or(claim.check(path), claim.verify(o.Size, claim.ETag)); err != nil {
		return nil, err
	}
	e := plainEntry(path, o, claim.Attributes)
	e.inherit(Origin{Modified: claim.Modified})
	if _, parts, ok := splitETag(strings.ToLower(claim.ETag)); ok && parts == 0 && !strings.EqualFold(claim.ETag, o.ETag) {
		h := md5.New()
		if err := r.readPlain(ctx, h, e, 0, e.Size); err != nil {
			return nil, err
		}
		e.ETag = etagOf(h.Sum(nil), 0)
		if err := claim.verify(o.Size, e.ETag); err != nil {
			return nil, err
		}
	}
	return e, r.staging(ctx, branch, func(s *stager) error { return s.put(ctx, path, e, c) })
}
