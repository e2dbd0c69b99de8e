package search

import (
	"context"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
)

// maxRefs is the most branches of a repository that are followed, and the most tags.
const maxRefs = 100_000

// refs is a repository's branches, but for the hidden ones, and its tags.
type refs struct{ branches, tags []repo.Ref }

func readRefs(ctx context.Context, r *repo.Repo) (found refs, err error) {
	if found.branches, _, err = r.Branches(ctx, repo.Page{Limit: maxRefs}, false); err == nil {
		found.tags, _, err = r.Tags(ctx, repo.Page{Limit: maxRefs})
	}
	return found, err
}

func (all refs) fingerprint() digest.ID {
	var w codec.Writer
	for _, some := range [][]repo.Ref{all.branches, all.tags} {
		w.Uint(int64(len(some)))
		for _, ref := range some {
			w.Text(ref.Name)
			w.ID(ref.Commit)
		}
	}
	return digest.Of(w)
}

// head is a ref, with the number of its commit.
type head struct {
	name   string
	commit int
}

// state is a repository as the index last saw it. It shows nothing of its store but for the commits in reach.
type state struct {
	fingerprint    digest.ID
	branches, tags []head
	reach          commitSet
}

func areaOf(r *repo.Repo) area { return area{names, r.Store().ID()} }

func stateKey(r *repo.Repo) []byte {
	token := r.Token()
	return areaOf(r).key(stateRow, token[:])
}

func (t *tx) state(r *repo.Repo) (s state) {
	t.read(stateKey(r), func(r *codec.Reader) {
		s.fingerprint, s.reach = r.ID(), r.Bytes()
		for _, heads := range []*[]head{&s.branches, &s.tags} {
			for range r.Count() {
				*heads = append(*heads, head{r.Text(), int(r.Uint())})
			}
		}
	})
	return s
}

func (s *state) encode() []byte {
	var w codec.Writer
	w.ID(s.fingerprint)
	w.Bytes(s.reach)
	for _, heads := range [][]head{s.branches, s.tags} {
		w.Uint(int64(len(heads)))
		for _, h := range heads {
			w.Text(h.name)
			w.Uint(int64(h.commit))
		}
	}
	return w
}

func (s *state) heads() (numbers []int) {
	for _, h := range slices.Concat(s.branches, s.tags) {
		numbers = append(numbers, h.commit)
	}
	return numbers
}

// forgetDeleted drops the rows of repositories that are no more, and of their stores if those have no other.
func (e *edition) forgetDeleted(repos []*repo.Repo) error {
	t, stores, living := newTx(e.ctx, e.db), byStore(repos), map[digest.Token]bool{}
	for _, r := range repos {
		living[r.Token()] = true
	}
	for _, store := range slices.Concat(t.stores(names), t.stores(contents)) {
		if stores[store] == nil {
			t.clear(area{names, store})
			t.clear(area{contents, store})
		}
	}
	for store := range stores {
		a := area{names, store}
		for token := range t.under(a.key(stateRow)) {
			if !living[codec.NewReader(token).Token()] {
				t.cleared = append(t.cleared, kv.Prefix(a.key(stateRow, token)), kv.Prefix(a.key(numberRow, token)))
			}
		}
	}
	return e.commit(t)
}
