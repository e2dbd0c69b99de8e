package repo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/chunker"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Object is an item of a listing. Entry is nil for a common prefix.
type Object struct {
	Path string
	*Entry
}

// Source names an object.
type Source struct {
	Ref, Path string
}

// Stat returns the object at path.
func (r *Repo) Stat(ctx context.Context, ref, path string) (e *Entry, err error) {
	err = r.peek(ctx, ref, func(snap kv.Reader) error {
		e, err = r.stat(ctx, snap, Source{ref, path})
		return err
	})
	return e, r.unlessCollected(ctx, err, ref)
}

func (r *Repo) stat(ctx context.Context, snap kv.Reader, at Source) (*Entry, error) {
	if err := checkPath(at.Path); err != nil {
		return nil, err
	}
	v, err := r.view(ctx, snap, at.Ref)
	if err != nil {
		return nil, err
	}
	value, err := v.get(ctx, at.Path)
	if err != nil {
		return nil, fault.About(err, "read %s/%s", at.Ref, at.Path)
	}
	if value == nil {
		return nil, fmt.Errorf("%w: %s/%s", ErrObjectNotFound, at.Ref, at.Path)
	}
	return decodeEntry(at.Path, value)
}

// entryAt returns the object at a path of a tree, or nil.
func entryAt(ctx context.Context, trees *tree.Forest, root digest.ID, path string) (*Entry, error) {
	value, err := trees.Get(ctx, root, path)
	if err != nil {
		return nil, err
	}
	return decodeEntry(path, value)
}

// Read writes length bytes of an object, from offset on, to w. It writes only
// what it has checked.
func (r *Repo) Read(ctx context.Context, w io.Writer, o Object, offset, length int64) error {
	if o.Plain != nil {
		return fault.About(r.readPlain(ctx, w, o.Entry, offset, length), "read %s", o.Path)
	}
	return fault.About(r.data.Read(ctx, w, o.Content, offset, length), "read %s", o.Path)
}

// Passing marks the reads of ctx as a pass over many objects, which are then not kept in memory.
func Passing(ctx context.Context) context.Context { return store.Passing(ctx) }

// ReadSmall returns all of an object that may have so many bytes.
func (r *Repo) ReadSmall(ctx context.Context, o Object, most int64) ([]byte, error) {
	if o.Size > most {
		return nil, fault.New(fault.TooLarge, "%s has more than %d KiB", o.Path, most>>10)
	}
	var data bytes.Buffer
	err := r.Read(ctx, &data, o, 0, o.Size)
	return data.Bytes(), err
}

// ReadEach returns all of some objects, which must fit in memory together, and for each why not, or nil.
func (r *Repo) ReadEach(ctx context.Context, objects []Object) (contents [][]byte, why []error) {
	var packed []store.Content
	size := int64(0)
	for _, o := range objects {
		if o.Plain == nil {
			packed, size = append(packed, o.Content), size+o.Size
		}
	}
	all := bytes.NewBuffer(make([]byte, 0, size))
	together := r.data.ReadAll(ctx, all, packed) == nil
	contents, why = make([][]byte, len(objects)), make([]error, len(objects))
	var alone errgroup.Group
	alone.SetLimit(16)
	for i, o := range objects {
		if o.Plain == nil && together {
			contents[i] = all.Next(int(o.Size))
		} else {
			alone.Go(func() error { contents[i], why[i] = r.ReadSmall(ctx, o, o.Size); return nil })
		}
	}
	_ = alone.Wait() // failures are in why
	return contents, why
}

// AppendHandle adds to w all that Read needs of an object, so that ReadHandle can
// give back the very same bytes whatever has become of its path. It leaves out
// the attributes but for the content type.
func (r *Repo) AppendHandle(w *codec.Writer, o Object) {
	e := Entry{Content: o.Content, ETag: o.ETag, Modified: o.Modified, Plain: o.Plain}
	if len(o.ContentType) < 256 {
		e.ContentType = o.ContentType
	}
	w.Token(r.id)
	w.Text(o.Path)
	w.Bytes(e.encode())
}

// ReadHandle undoes AppendHandle. The caller must know that the handle is genuine.
func (r *Repo) ReadHandle(from *codec.Reader) (o Object, err error) {
	if from.Token() != r.id {
		return o, fmt.Errorf("%w: %s", ErrRepoNotFound, r.Name)
	}
	o.Path = from.Text()
	value := from.Bytes()
	if err = from.Done("the handle of an object"); err == nil {
		o.Entry, err = decodeEntry(o.Path, value)
	}
	return o, err
}

// List returns a page of the objects at a ref, and whether more follow.
func (r *Repo) List(ctx context.Context, ref string, p Page) ([]Object, bool, error) {
	return r.ListPinned(ctx, ref, p, nil)
}

// ListPinned is List for a caller who carries *pin, zero at first, from page to
// page. If a page showed a commit with nothing written over it, and the
// ref has moved since, the later pages show that commit still. A listing thus
// has all of a merge or none of it.
func (r *Repo) ListPinned(ctx context.Context, ref string, p Page, pin *digest.ID) (objects []Object, more bool, err error) {
	err = r.read(ctx, func(snap kv.Reader) error {
		t, err := r.resolve(ctx, snap, ref)
		if err == nil && pin != nil && !pin.IsZero() && *pin != t.head {
			t, err = r.resolve(ctx, snap, pin.String())
		}
		if err != nil {
			return err
		}
		v, err := r.viewAt(ctx, snap, t)
		if err != nil {
			return err
		}
		if objects, more, err = v.page(ctx, p); err != nil || pin == nil || !more {
			return fault.About(err, "list %s/%s", ref, p.Prefix)
		}
		// Any write counts, even one that changed nothing: to tell those apart,
		// every page might have to read them all.
		written, err := first(v.written(ctx, t.tree, tree.Prefix(p.Prefix)))
		if *pin = t.head; written != nil {
			*pin = digest.ID{}
		}
		return err
	})
	return objects, more, r.unlessCollected(ctx, err, ref)
}

func (v *view) page(ctx context.Context, p Page) ([]Object, bool, error) {
	var spare []Entry // which are cheaper by the dozen
	return collect(p,
		func(paths tree.Range) iter.Seq2[tree.Entry, error] { return v.scan(ctx, paths) },
		func(e tree.Entry) string { return e.Key },
		func(path string, found *tree.Entry) (o Object, err error) {
			if o.Path = path; found != nil {
				if len(spare) == 0 {
					spare = make([]Entry, min(p.Limit, 64))
				}
				o.Entry, err = spare[0].decode(path, found.Value)
				spare = spare[1:]
			}
			return o, err
		})
}

// hintFrom points a write at an entry's content, if it has one in the store.
func hintFrom(e *Entry, offset int64) store.Hint {
	if e == nil || e.Plain != nil {
		return store.Hint{}
	}
	return store.Hint{Content: e.Content, Offset: offset}
}

// Chunks visits the SHA-256 and the size of each chunk of an object, in order. A plain one is read and cut for that.
func (r *Repo) Chunks(ctx context.Context, o Object, visit func(id digest.ID, size int) error) error {
	if o.Plain == nil {
		return fault.About(r.data.Chunks(ctx, o.Content, visit), "read %s", o.Path)
	}
	in, out := io.Pipe()
	defer in.Close() //nolint:errcheck // it only stops the writer
	go func() { out.CloseWithError(r.Read(ctx, out, o, 0, o.Size)) }()
	return chunker.Split(in, func(chunk []byte) error { return visit(digest.Of(chunk), len(chunk)) })
}

// MD5 returns that of an object's bytes in hex, if its ETag is known to be that. An imported one's may only look so.
func (e *Entry) MD5() string {
	if _, parts, ok := splitETag(e.ETag); !ok || parts > 0 || e.Plain != nil && !e.Plain.isOwn() {
		return ""
	}
	return e.ETag
}
