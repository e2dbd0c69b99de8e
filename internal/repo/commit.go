package repo

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
)

// Commit is a state of a repository. It is shared, and must not be modified.
// Its id is the SHA-256 of its row:
//
//	id of the tree | uint count | id of each parent | uint generation | time
//	| bytes committer | bytes message | map metadata
//
// A commit that was migrated keeps the id that it had. Its row ends with a seal
// instead: the SHA-256 of that id and of the fields above.
type Commit struct {
	ID         digest.ID
	Tree       digest.ID
	Parents    []digest.ID
	Generation int64 // one more than its highest parent's; 1 for a root
	Time       time.Time
	Committer  string
	Message    string
	Metadata   map[string]string
}

// newCommit gives c its id.
func newCommit(c Commit) *Commit {
	c.ID = digest.Of(c.encode())
	return &c
}

func (c *Commit) encode() []byte {
	var w codec.Writer
	w.ID(c.Tree)
	w.Uint(int64(len(c.Parents)))
	for _, p := range c.Parents {
		w.ID(p)
	}
	w.Uint(c.Generation)
	w.Time(c.Time)
	w.Text(c.Committer)
	w.Text(c.Message)
	w.Map(c.Metadata)
	return w
}

func seal(id digest.ID, fields []byte) []byte {
	sum := digest.Of(append(id[:], fields...))
	return sum[:]
}

func (c *Commit) row() []byte {
	row := c.encode()
	if digest.Of(row) != c.ID {
		row = append(row, seal(c.ID, row)...)
	}
	return row
}

func (r *Repo) putCommit(tx *kv.Txn, c *Commit) {
	if r.loan != nil {
		r.loan.named.Store(c.ID, c)
		return
	}
	tx.Put(r.key(keyspace.Commits, c.ID[:]), c.row())
}

// putRoot adds a commit without parents or objects.
func (r *Repo) putRoot(tx *kv.Txn, at time.Time, committer, message string) *Commit {
	c := newCommit(Commit{Generation: 1, Time: at, Committer: committer, Message: message})
	r.putCommit(tx, c)
	return c
}

func decodeCommit(id digest.ID, row []byte) (*Commit, error) {
	r := codec.NewReader(row)
	if digest.Of(row) != id {
		fields := row[:max(len(row)-digest.Size, 0)]
		if r = codec.NewReader(fields); !bytes.Equal(row[len(fields):], seal(id, fields)) {
			r.Fail("its bytes do not match their hash")
		}
	}
	c := &Commit{ID: id, Tree: r.ID()}
	for range r.Count() {
		c.Parents = append(c.Parents, r.ID())
	}
	c.Generation, c.Time, c.Committer, c.Message, c.Metadata = r.Uint(), r.Time(), r.Text(), r.Text(), r.Map()
	if r.Failed() {
		return nil, r.Done("commit " + id.String())
	}
	return c, nil
}

func (c *Commit) root() store.Item { return store.Item{Kind: store.CommitKind, ID: c.ID} }

// Migrated reports whether the commit has the id that another server gave it.
func (c *Commit) Migrated() bool { return digest.Of(c.encode()) != c.ID }

type commitKey struct {
	repo digest.Token
	id   digest.ID
}

// commit loads a commit that a ref or another commit refers to, so that its
// absence is damage, unless the whole repository has just gone.
func (r *Repo) commit(ctx context.Context, id digest.ID) (*Commit, error) {
	if c, ok := r.c.commits.Get(commitKey{r.id, id}); ok {
		return c, nil
	}
	row, err := r.c.db.Get(ctx, r.key(keyspace.Commits, id[:]))
	if err != nil {
		return nil, err
	}
	if row == nil && r.loan != nil {
		if c := r.loan.find(id); c != nil {
			return c, nil
		}
		return r.loan.from.commit(ctx, id)
	}
	if row == nil {
		if err := r.exists(ctx, r.c.db); err != nil {
			return nil, err
		}
		return nil, fault.New(fault.Damaged, "commit %s is missing from the database", id)
	}
	return r.remember(id, row)
}

// remember caches the commit in a row that is stored.
func (r *Repo) remember(id digest.ID, row []byte) (*Commit, error) {
	c, err := decodeCommit(id, row)
	if err == nil {
		r.c.commits.Add(commitKey{r.id, id}, c, 400+len(row)+64*len(c.Metadata))
	}
	return c, err
}

// holds checks that the repository has the commit.
func (r *Repo) holds(ctx context.Context, from getter, id digest.ID) error {
	row, err := from.Get(ctx, r.key(keyspace.Commits, id[:]))
	if err == nil && row == nil && r.loan.find(id) == nil {
		return fmt.Errorf("%w: %s", ErrCommitNotFound, id)
	}
	return err
}

// maxCommitText is the most bytes in a commit's message and metadata together.
const maxCommitText = 1 << 20

// Note is what the author of a new commit says about it.
type Note struct {
	Committer string
	Message   string
	Metadata  map[string]string
	Time      time.Time // zero for now
	// AllowEmpty makes the commit even if it changes nothing.
	AllowEmpty bool
	// Override is why a merge, a revert or a cherry-pick was let past its checks. It goes into the metadata.
	Override string
}

const overrideKey = "varve.override"

func (n *Note) check() error {
	if size := len(n.Committer) + len(n.Message) + sizeOf(n.Metadata); size > maxCommitText {
		return fault.New(fault.TooLarge, "a commit's message and metadata may have %d bytes together, not %d", maxCommitText, size)
	}
	if year := n.Time.Year(); year < 1 || year > 9999 {
		return fault.New(fault.Invalid, "a commit's date must lie in the years 1 to 9999")
	}
	return nil
}

// with returns the note with more metadata, and a message if it has none.
func (n Note) with(message string, metadata map[string]string) Note {
	if n.Message == "" {
		n.Message = message
	}
	all := map[string]string{}
	maps.Copy(all, n.Metadata)
	maps.Copy(all, metadata)
	if delete(all, overrideKey); n.Override != "" {
		all[overrideKey] = n.Override
	}
	n.Metadata = all
	return n
}

// CommitRow returns the key of a commit's row, for a collection to remove.
func (r *Repo) CommitRow(id digest.ID) []byte { return r.key(keyspace.Commits, id[:]) }

// LookUp returns a commit, or nil if the repository does not have it.
func (r *Repo) LookUp(ctx context.Context, id digest.ID) (*Commit, error) {
	row, err := r.c.db.Get(ctx, r.CommitRow(id))
	if row == nil {
		return nil, err
	}
	return decodeCommit(id, row)
}
