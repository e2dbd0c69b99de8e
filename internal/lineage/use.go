package lineage

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Use says that something elsewhere was made from a path of a repository. It names the user by its store, so
// that it holds for forks too. Without a commit it is only a hint, which readers check against the records.
// With one, the repository keeps that version, until a collection of the store finds that no result needs it.
//
//	key: token of the repository | path | 0 | token of the store | id of the commit | output
//	row: bytes branch | bytes how | bytes job | time | time since which it is not needed | token
type Use struct {
	Path   string
	Store  digest.Token // zero if the output is outside
	Commit digest.ID
	Output string

	Branch, How, Job string
	Time             time.Time
	Unneeded         time.Time // zero while it is needed

	// row is as it was read. The token in it changes whenever it is announced again.
	row kv.Pair
}

// keyIn returns its key as a use of a repository.
func (u *Use) keyIn(r *repo.Repo) []byte {
	return r.Key(keyspace.Uses, []byte(strings.ReplaceAll(u.Path, "\x00", "\x01")), []byte{0}, u.Store[:], u.Commit[:], []byte(u.Output))
}

func (u *Use) encode() []byte {
	var w codec.Writer
	w.Text(u.Branch)
	w.Text(u.How)
	w.Text(u.Job)
	w.Time(u.Time)
	w.Time(u.Unneeded)
	w.Token(digest.NewToken())
	return w
}

func decodeUse(row kv.Pair) (Use, error) {
	path, rest, _ := bytes.Cut(row.Key[min(1+len(digest.Token{}), len(row.Key)):], []byte{0})
	k, v := codec.NewReader(rest), codec.NewReader(row.Value)
	u := Use{string(path), k.Token(), k.ID(), string(k.Rest()), v.Text(), v.Text(), v.Text(), v.Time(), v.Time(), row}
	v.Token()
	return u, cmp.Or(k.Done("the key of a use"), v.Done("the use of "+u.Path))
}

// put stores it as a use of a repository. A collection under way there is to keep a commit, if that is set.
func (u Use) put(ctx context.Context, r *repo.Repo, keep *repo.Commit) error {
	u.Time = time.Now()
	return r.Update(ctx, func(tx *kv.Txn) error {
		if tx.Put(u.keyIn(r), u.encode()); keep == nil {
			return nil
		}
		return r.Keep(ctx, tx, keep)
	})
}

// uses yields those whose keys are in a range.
func uses(ctx context.Context, db kv.Reader, keys kv.Range) iter.Seq2[Use, error] {
	return func(yield func(Use, error) bool) {
		for row, err := range kv.Paged(ctx, db, keys) {
			var u Use
			if err == nil {
				u, err = decodeUse(row)
			}
			if !yield(u, err) || err != nil {
				return
			}
		}
	}
}

// eachUse visits those of a repository that overlap a path.
func eachUse(ctx context.Context, r *repo.Repo, path string, visit func(Use) error) error {
	starts := []string{Bare(path)}
	for end := range len(Bare(path)) {
		if path[end] == '/' {
			starts = append(starts, path[:end]+"\x00", path[:end]+"/\x00")
		}
	}
	if Bare(path) != "" {
		starts = append(starts, "\x00")
	}
	for _, start := range starts {
		err := loop.Over(uses(ctx, r.Rows(), kv.Prefix(r.Key(keyspace.Uses, []byte(start)))), func(u Use) error {
			if !wire.Overlap(u.Path, path) {
				return nil
			}
			return visit(u)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Export notes that a job has made something outside from an input that Version has given.
func (r *Reader) Export(ctx context.Context, in wire.Input, output, job string) error {
	if in.External != "" {
		return nil
	}
	from, err := r.open(ctx, in.Repository)
	if from == nil {
		return err
	}
	return Use{Path: in.Path, Output: output, How: wire.ByJob, Job: job}.put(ctx, from, nil)
}
