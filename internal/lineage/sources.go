package lineage

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// sourcesKey is that of the commit metadata which says what was imported or copied, as a JSON list of sources.
const sourcesKey = "varve.sources"

// maxSources is the most bytes of that. The sources beyond go unrecorded.
const maxSources = 256 << 10

type source struct {
	Path string       `json:"path"`
	How  string       `json:"how"`
	From wire.Dataset `json:"from"`
	// Commit has what was copied, unless that was uncommitted.
	Commit string `json:"commit_id,omitempty"`

	in *repo.Commit
}

func withSources(metadata map[string]string, sources []source) map[string]string {
	var items []string
	for i, size := 0, 0; i < len(sources); i++ {
		text, _ := json.Marshal(sources[i]) // it has only strings
		if size += len(text) + 1; size < maxSources {
			items = append(items, string(text))
		}
	}
	if items == nil {
		return metadata
	}
	all := map[string]string{}
	maps.Copy(all, metadata)
	all[sourcesKey] = "[" + strings.Join(items, ",") + "]"
	return all
}

// Imported returns the metadata of an import's commit with its sources.
func Imported(metadata map[string]string, paths []repo.ImportPath) map[string]string {
	sources := make([]source, len(paths))
	for i, p := range paths {
		if sources[i] = (source{Path: p.Dest, How: wire.ByImport, From: wire.Dataset{External: p.Source}}); p.Folder && Bare(p.Dest) != "" {
			sources[i].Path = Bare(p.Dest) + "/"
		}
	}
	return withSources(metadata, sources)
}

// A copy is staged long before it is committed, so its source waits in a row of the branch. That has one of the
// files that the copy has written, and counts only while that is among the uncommitted changes as it was.
//
//	key: token of the repository | branch | 0 | path
//	row: bytes path of that file | bytes its ETag | the source as JSON

func pendingKey(r *repo.Repo, branch, path string) []byte {
	return r.Key(keyspace.Sources, []byte(branch), []byte{0}, []byte(path))
}

// witness returns a file that a branch has added or changed at a path, or nil.
func witness(ctx context.Context, p *Place, path string) (found *repo.Object, _ error) {
	err := loop.Over(p.Diff(ctx, p.Repo.TreeOf(p.Head), Bare(path)), func(c repo.Change) error {
		if c.Left == nil {
			return nil
		}
		found = &repo.Object{Path: c.Path, Entry: c.Left}
		return loop.ErrEnough
	})
	return found, err
}

// Copied notes the source of uncommitted files on a branch, unless the copy has changed nothing or the caller may not read that.
func (r *Reader) Copied(ctx context.Context, to *Place, c wire.Copied) error {
	file, err := witness(ctx, to, c.Path)
	from, openErr := r.Open(ctx, c.From.Repository, c.From.Ref)
	if err = cmp.Or(err, openErr); err != nil || file == nil || from == nil || !r.May(c.From.Repository, c.From.Path) {
		return err
	}
	s := source{Path: c.Path, How: wire.ByCopy, From: from.dataset(c.From.Path), Commit: from.Head.ID.String()}
	if c.Moved {
		s.How = wire.ByMove
	}
	if uncommitted, err := witness(ctx, from, c.From.Path); err != nil {
		return err
	} else if uncommitted != nil {
		s.Commit = ""
	}
	if err := (Use{Path: c.From.Path, Store: to.Repo.Store().ID(), Output: c.Path, Branch: to.Branch, How: s.How}).put(ctx, from.Repo, nil); err != nil {
		return err
	}
	var w codec.Writer
	w.Text(file.Path)
	w.Text(file.ETag)
	text, _ := json.Marshal(s) // it has only strings
	w.Raw(text)
	return to.Repo.Update(ctx, func(tx *kv.Txn) error {
		tx.Put(pendingKey(to.Repo, to.Branch, c.Path), w)
		return nil
	})
}

// Pending is the sources of a branch's uncommitted copies.
type Pending struct {
	r       *repo.Repo
	sources []source
	rows    []kv.Pair // theirs, and those that no longer count
}

// maxPending is how many rows one commit looks at.
const maxPending = 10_000

// PendingIn returns those that a commit of some prefixes, or of everything, would take.
func PendingIn(ctx context.Context, r *repo.Repo, branch string, prefixes []string) (*Pending, error) {
	p := &Pending{r: r}
	var rows []kv.Pair
	err := loop.Over(r.Rows().Scan(ctx, kv.Prefix(pendingKey(r, branch, ""))), func(row kv.Pair) error {
		if rows = append(rows, row); len(rows) == maxPending {
			return loop.ErrEnough
		}
		return nil
	})
	if rows == nil || err != nil {
		return p, err
	}
	at, err := r.Snapshot(ctx, branch+"$")
	for i := 0; i < len(rows) && err == nil; i++ {
		var s source
		v := codec.NewReader(rows[i].Value)
		file, etag := v.Text(), v.Text()
		counts := json.Unmarshal(v.Rest(), &s) == nil
		if len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(file, prefix) }) {
			continue
		}
		var now *repo.Object
		if now, err = witness(ctx, &Place{Repo: r, Snapshot: at}, file); counts && now != nil && now.ETag == etag {
			p.sources = append(p.sources, s)
		}
		p.rows = append(p.rows, rows[i])
	}
	return p, err
}

// Into returns a commit's metadata with them.
func (p *Pending) Into(metadata map[string]string) map[string]string {
	return withSources(metadata, p.sources)
}

// Taken drops their rows, in the transaction of that commit. p may be nil.
func (p *Pending) Taken(ctx context.Context, tx *kv.Txn) error {
	if p == nil {
		return nil
	}
	for _, row := range p.rows {
		now, err := tx.Get(ctx, row.Key)
		if err != nil {
			return err
		} else if slices.Equal(now, row.Value) {
			tx.Delete(row.Key)
		}
	}
	return nil
}

// maxWalked is how many commits one request looks through for sources.
const maxWalked = 500_000

// sourcesOf returns those of a place, the newest first, and of each path only that.
func (r *Reader) sourcesOf(ctx context.Context, p *Place) (all []source, err error) {
	if p.sources != nil {
		return *p.sources, nil
	}
	seen := map[string]bool{}
	add := func(some []source, in *repo.Commit) {
		for _, s := range some {
			key := s.Path
			if s.in = in; s.How != wire.ByImport && Bare(s.Path) != s.Path { // several folders may be copied into one
				key += s.From.Repository + "/" + s.From.Path
			}
			if !seen[key] {
				seen[key], all = true, append(all, s)
			}
		}
	}
	if p.Branch != "" {
		pending, err := PendingIn(ctx, p.Repo, p.Branch, nil)
		if err != nil {
			return nil, err
		}
		add(pending.sources, nil)
	}
	err = loop.Over(p.Repo.Ancestry(ctx, p.Head), func(c *repo.Commit) error {
		var some []source
		if text := c.Metadata[sourcesKey]; text != "" && json.Unmarshal([]byte(text), &some) == nil { // anyone may write metadata
			add(some, c)
		}
		if r.walked++; r.walked > maxWalked {
			return loop.ErrEnough
		}
		return nil
	})
	p.sources = &all
	return all, err
}
