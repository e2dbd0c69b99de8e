package table

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"io"
	"maps"
	"os"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
)

// View is the tables at a ref, at one moment and for one caller. A transaction lays its changes
// over it. Their files lie in the cache until they are staged. The caller must Close it.
type View struct {
	t    *Tables
	Repo *repo.Repo
	// Base is without the changes.
	Base repo.Snapshot
	may  Guard
	// mayList, if set, returns why the caller may not list objects.
	mayList func() error

	tree     repo.Tree
	declared declared // nil until it is needed
	Pending
	kept map[digest.ID]keptFile
}

// Pending is what a transaction has done so far. Its maps are replaced and never changed.
type Pending struct {
	changes map[string]*repo.Entry
	written map[string]*Spec // by path
}

type keptFile struct {
	local   string
	key     digest.ID
	release func()
}

// NewView returns one, which needs a call of Permit.
func (t *Tables) NewView(r *repo.Repo, at repo.Snapshot) *View {
	return &View{t: t, Repo: r, Base: at, tree: at.Tree, kept: map[digest.ID]keptFile{}}
}

// Permit says what the caller may now. mayList is nil if they may list objects, and else returns why not.
func (v *View) Permit(may Guard, mayList func() error) { v.may, v.mayList = may, mayList }

// Tree returns the objects, with the changes.
func (v *View) Tree() repo.Tree { return v.tree }

// Changed reports whether there are any.
func (v *View) Changed() bool { return len(v.changes) > 0 }

func (v *View) declare(ctx context.Context) error {
	if v.declared != nil {
		return nil
	}
	all := declared{}
	err := loop.Over(v.tree.Scan(ctx, Folder), func(o repo.Object) error { return v.t.addDeclaration(ctx, v.Repo, all, o) })
	if err == nil {
		v.declared = all
	}
	return err
}

// Keep returns an object for Apply, with the bytes of a local file.
func (v *View) Keep(ctx context.Context, local string, a repo.Attributes) (*repo.Entry, error) {
	f, err := os.Open(local)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // it was only read
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return v.keep(ctx, f, info.Size(), a)
}

// KeepText is Keep for a few bytes.
func (v *View) KeepText(ctx context.Context, text []byte, a repo.Attributes) (*repo.Entry, error) {
	return v.keep(ctx, bytes.NewReader(text), int64(len(text)), a)
}

// keep gives the object a content id that no store has.
func (v *View) keep(ctx context.Context, from io.Reader, size int64, a repo.Attributes) (_ *repo.Entry, err error) {
	token, sum := digest.NewToken(), md5.New()
	e := &repo.Entry{Attributes: a, ETag: token.String()}
	e.ID, e.Size, e.ContentType = digest.Of(token[:]), size, cmp.Or(a.ContentType, repo.DefaultContentType)
	f := keptFile{key: bytesID(v.Repo, e)}
	f.local, f.release, err = v.t.cache.Get(ctx, f.key, size, func(to io.Writer) error {
		_, err := io.Copy(io.MultiWriter(to, sum), from)
		return err
	})
	if err != nil {
		return nil, err
	}
	v.kept[e.ID], e.ETag = f, hex.EncodeToString(sum.Sum(nil))
	return e, nil
}

// alike reports whether two objects have the same bytes and attributes. Either may be nil.
func alike(a, b *repo.Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	own := repo.Entry{ETag: a.ETag, Attributes: a.Attributes}
	return a.Size == b.Size && own.Identity() == (&repo.Entry{ETag: b.ETag, Attributes: b.Attributes}).Identity()
}

// Apply lays changes to a table over the view. A nil object is a deletion.
func (v *View) Apply(ctx context.Context, s *Spec, changes map[string]*repo.Entry) error {
	next := Pending{map[string]*repo.Entry{}, map[string]*Spec{}}
	maps.Copy(next.changes, v.changes)
	maps.Copy(next.written, v.written)
	for path, e := range changes {
		was, err := v.Base.Get(ctx, path)
		if err != nil {
			return err
		}
		if next.changes[path] = e; alike(e, was) {
			delete(next.changes, path)
		}
	}
	v.Restore(next)
	s, err := v.Again(ctx, s)
	if err == nil {
		next.written[s.Path] = s
	}
	return err
}

// Restore goes back to an earlier state, whose files Tidy must have spared.
func (v *View) Restore(p Pending) {
	v.Pending, v.tree, v.declared = p, v.Base.With(p.changes), nil
}

// Tidy drops the files that neither the view nor any of some earlier states has. Nobody may be reading them.
func (v *View) Tidy(marks ...Pending) {
	needed := map[digest.ID]bool{}
	for _, p := range append(marks, v.Pending) {
		for _, e := range p.changes {
			if e != nil {
				needed[e.ID] = true
			}
		}
	}
	for id, f := range v.kept {
		if !needed[id] {
			v.t.cache.Rekey(f.key, digest.ID{})
			f.release()
			delete(v.kept, id)
		}
	}
}

// Close drops what has not been staged.
func (v *View) Close() {
	v.Pending = Pending{}
	v.Tidy()
}

// EachChange visits the changes in order, with the bytes of each that is no deletion.
func (v *View) EachChange(visit func(path string, e *repo.Entry, data io.Reader) error) error {
	for _, path := range slices.Sorted(maps.Keys(v.changes)) {
		e := v.changes[path]
		if e == nil {
			if err := visit(path, nil, nil); err != nil {
				return err
			}
			continue
		}
		f, err := os.Open(v.kept[e.ID].local)
		if err != nil {
			return fault.About(err, "read the new %s from the server's cache", path)
		}
		if err := cmp.Or(visit(path, e, f), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
