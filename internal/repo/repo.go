package repo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// Layout is how a repository stores the files that are written to it.
type Layout string

// The layouts.
const (
	Packed Layout = "packed" // cut into chunks, deduplicated and compressed
	Plain  Layout = "plain"  // each as one ordinary object
)

// Info is a repository's settings. Its row is
//
//	token | token of its store | time created | bytes default branch | bytes layout
//	| bytes storage namespace | bytes namespace of its store | read-only (1 byte) | map metadata | protection
//
// and for a fork then
//
//	bytes name of its origin | uint count | token of each forebear, its origin last
type Info struct {
	Name          string
	Created       time.Time
	DefaultBranch string
	Layout        Layout
	Namespace     string // as the client gave it, or a label
	ReadOnly      bool
	Metadata      map[string]string
	Protection    Protection
	// ForkOf is the name of its origin, if it is a fork. Orphaned, which only Trace sets, means that that has been deleted.
	ForkOf   string
	Orphaned bool

	forebears []digest.Token
	id, store digest.Token
	home      string // the namespace that its store is in; empty for the server's own bucket
}

const maxNamespace = 1024

// normalize fills in the defaults of a new repository, and checks it.
func (i *Info) normalize() error {
	i.DefaultBranch, i.Layout = cmp.Or(i.DefaultBranch, "main"), cmp.Or(i.Layout, Packed)
	switch {
	case i.Layout != Packed && i.Layout != Plain:
		return fault.New(fault.Invalid, "invalid layout %.40q: use packed or plain", i.Layout)
	case len(i.Namespace) > maxNamespace:
		return fault.New(fault.Invalid, "a storage namespace may have %d bytes at most", maxNamespace)
	}
	return cmp.Or(checkRepoName(i.Name), checkBranchName(i.DefaultBranch))
}

func (i *Info) encode() []byte {
	var w codec.Writer
	w.Token(i.id)
	w.Token(i.store)
	w.Time(i.Created)
	w.Text(i.DefaultBranch)
	w.Text(string(i.Layout))
	w.Text(i.Namespace)
	w.Text(i.home)
	w.Bool(i.ReadOnly)
	w.Map(i.Metadata)
	i.Protection.append(&w)
	if i.forebears != nil {
		w.Text(i.ForkOf)
		w.Uint(int64(len(i.forebears)))
		for _, id := range i.forebears {
			w.Token(id)
		}
	}
	return w
}

func decodeInfo(name string, row []byte) (Info, error) {
	r := codec.NewReader(row)
	info := Info{
		Name: name, id: r.Token(), store: r.Token(), Created: r.Time(), DefaultBranch: r.Text(),
		Layout: Layout(r.Text()), Namespace: r.Text(), home: r.Text(), ReadOnly: r.Bool(), Metadata: r.Map(),
		Protection: readProtection(r),
	}
	if r.More() {
		info.ForkOf = r.Text()
		for range r.Count() {
			info.forebears = append(info.forebears, r.Token())
		}
		if info.ForkOf == "" || info.forebears == nil {
			r.Fail("it names no origin")
		}
	}
	return info, r.Done("the row of repository " + name)
}

// getter is a database, a snapshot or a transaction.
type getter interface {
	Get(ctx context.Context, key []byte) ([]byte, error)
}

func readInfo(ctx context.Context, from getter, name string) (Info, error) {
	row, err := from.Get(ctx, keyspace.Repos.Key([]byte(name)))
	if err != nil {
		return Info{}, err
	}
	if row == nil {
		return Info{}, fmt.Errorf("%w: %.80s", ErrRepoNotFound, name)
	}
	return decodeInfo(name, row)
}

// Repo is a handle on one repository. It is cheap, and safe for concurrent use.
type Repo struct {
	Info
	c     *Catalog
	data  store.Store
	trees *tree.Forest
	gate  Gate  // nil unless it was made by Through
	loan  *loan // nil unless it was made by Borrowing
}

func (c *Catalog) repo(info Info) *Repo {
	data := c.stores.Open(info.store, info.home)
	return &Repo{Info: info, c: c, data: data, trees: c.nodes.Forest(info.store, data)}
}

// key returns the key of one of the repository's rows.
func (r *Repo) key(table keyspace.Table, rest []byte) []byte { return table.Key(r.id[:], rest) }

// exists checks that the repository has not been deleted, or replaced by another
// of its name. Every transaction starts with it.
func (r *Repo) exists(ctx context.Context, from getter) error {
	_, err := r.current(ctx, from)
	return err
}

// current is exists, and returns the settings as they are now.
func (r *Repo) current(ctx context.Context, from getter) (Info, error) {
	info, err := readInfo(ctx, from, r.Name)
	if err == nil && info.id != r.id {
		err = fmt.Errorf("%w: %s", ErrRepoNotFound, r.Name)
	}
	return info, err
}

// Key returns that of a row which another package keeps for the repository.
func (r *Repo) Key(table keyspace.Table, rest ...[]byte) []byte {
	return table.Key(append([][]byte{r.id[:]}, rest...)...)
}

// Rows returns the database, to read such rows.
func (r *Repo) Rows() kv.Reader { return r.c.db }

// Update runs a transaction on the repository until it commits. Unless it is
// lazy, and so only tidies up, it is the write that ctx's audit event is about.
func (r *Repo) Update(ctx context.Context, fn func(*kv.Txn) error) error {
	return kv.Update(ctx, r.c.db, func(tx *kv.Txn) error { return r.within(ctx, tx, fn) })
}

// within is one attempt of Update.
func (r *Repo) within(ctx context.Context, tx *kv.Txn, fn func(*kv.Txn) error) error {
	if err := r.exists(ctx, tx); err != nil {
		return err
	}
	err := fn(tx)
	if !tx.Batch.Lazy {
		audit.Record(ctx, tx, digest.ID{})
	}
	return err
}

// maxRepoMetadata is the most bytes in a repository's metadata.
const maxRepoMetadata = 64 << 10

// EditMetadata sets some keys of the repository's metadata, and removes others.
func (r *Repo) EditMetadata(ctx context.Context, set map[string]string, remove []string) error {
	return r.Update(ctx, func(tx *kv.Txn) error {
		info, err := readInfo(ctx, tx, r.Name)
		if err != nil {
			return err
		}
		all := map[string]string{}
		maps.Copy(all, info.Metadata)
		maps.Copy(all, set)
		for _, key := range remove {
			delete(all, key)
		}
		if size := sizeOf(all); size > maxRepoMetadata {
			return fault.New(fault.TooLarge, "a repository's metadata may have %d bytes, not %d", maxRepoMetadata, size)
		}
		info.Metadata = all
		tx.Put(keyspace.Repos.Key([]byte(r.Name)), info.encode())
		return nil
	})
}

// draft returns a new draft, and the forest that can read its nodes too.
func (r *Repo) draft() (*store.Draft, *tree.Forest) {
	d := r.data.NewDraft()
	return d, r.c.nodes.Forest(r.store, d)
}

// Store returns the repository's.
func (r *Repo) Store() store.Store { return r.data }
