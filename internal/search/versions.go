package search

import (
	"slices"

	"varve.example/varve/internal/wire"
)

const (
	// maxShownRefs is how many branches a hit names, and how many tags, and maxHistory how many commits.
	maxShownRefs, maxHistory = 10, 10
	// traced is how many hits one pass over the commits follows: each has a bit.
	traced = 64
)

// present says of some hits where they live.
func (s *search) present(hits []*hit) []wire.Hit {
	out, toTrace := make([]wire.Hit, len(hits)), map[*member][]tracked{}
	for i, h := range hits {
		out[i] = wire.Hit{Kind: h.kind.String(), Repository: h.in.Repo.Name, Score: h.score}
		switch {
		case h.isSifted || h.kind == branchName || h.kind == tagName: // a ref's name is an address, and stays whole
			out[i].Matches = h.fields
		case h.kind != repoName:
			out[i].Matches = s.words.matching(h.fields)
		}
		if h.commit != 0 {
			out[i].Version = new(s.version(h.in, h.commit, ""))
		}
		if h.kind.hasPath() {
			out[i].Path = h.name
		}
		if h.kind.hasPath() || h.of != 0 {
			toTrace[h.in] = append(toTrace[h.in], tracked{h, &out[i]})
		}
	}
	for m, all := range toTrace {
		for some := range slices.Chunk(all, traced) {
			s.trace(m, some)
		}
	}
	return out
}

func (s *search) version(m *member, number int, change string) wire.Version {
	c := s.commit(areaOf(m.Repo), number)
	v := wire.Version{Change: change, CommitID: c.id.String(), Time: c.time}
	if m.Commits {
		v.Author, v.Subject = c.author, c.subject
	}
	return v
}

type tracked struct {
	*hit
	out *wire.Hit
}

// turn is the hits that a commit is known to have, or to lack. Those that are merged are so by another parent's doing.
type turn struct{ has, lacks, merged uint64 }

// turns returns them by the commit, and the hits that are commits themselves.
func (s *search) turns(m *member, hits []tracked) (turns map[int]turn, ofCommits uint64) {
	turns = map[int]turn{}
	for i, h := range hits {
		bit, a := uint64(1)<<i, areaOf(m.Repo)
		if !h.kind.hasPath() {
			t := turns[h.commit]
			t.has |= bit
			turns[h.commit], ofCommits = t, ofCommits|bit
			continue
		}
		if h.kind == columns {
			a = a.in(contents)
		}
		s.eachEvent(a, h.kind, h.name, func(commit int, e event) bool {
			if !m.reach.has(commit) || e.sources != nil && !m.readsAll(h.name, e.sources) {
				return true
			}
			t := turns[commit]
			if e.isThere && (h.kind == filePath || s.score(&doc{kind: h.kind, fields: e.fields}) > 0) {
				t.has |= bit
			} else {
				t.lacks |= bit
			}
			if e.isMerged {
				t.merged |= bit
			}
			turns[commit] = t
			return true
		})
	}
	return turns, ofCommits
}

// move is a commit that has added or removed a hit.
type move struct {
	commit int
	change string
}

// trace works out for each commit which of some hits it has, from those of its parents. So it reads no tree,
// however many branches and tags there are.
func (s *search) trace(m *member, hits []tracked) {
	turns, ofCommits := s.turns(m, hits)
	base, top := m.reach.top(), m.reach.top()
	for commit := range turns {
		base = min(base, commit)
	}
	masks, moves := make([]uint64, top-base+1), make([][]move, len(hits))
	at := func(commit int) uint64 {
		if commit < base {
			return 0
		}
		return masks[commit-base]
	}
	for n, parents := range s.lineage(areaOf(m.Repo), base, top) {
		before := uint64(0)
		for i, parent := range parents {
			if before |= at(parent) & ofCommits; i == 0 {
				before = at(parent)
			}
		}
		t := turns[n]
		masks[n-base] = (before | t.has) &^ t.lacks
		for i, moved := 0, (before^masks[n-base])&^t.merged&^ofCommits; moved>>i != 0; i++ {
			if moved>>i&1 != 0 {
				moves[i] = append(moves[i][max(len(moves[i])-maxHistory+1, 0):], move{n, [2]string{wire.HitAdded, wire.HitRemoved}[before>>i&1]})
			}
		}
	}
	for i, h := range hits {
		has := func(commit int) bool { return at(commit)>>i&1 != 0 }
		branches, count := having(m.branches, m.Repo.DefaultBranch, has)
		if h.out.Deleted = count == 0 && h.kind.hasPath(); m.Branches {
			h.out.Branches, h.out.BranchCount = branches, count
		}
		if m.Tags {
			h.out.Tags, h.out.TagCount = having(m.tags, "", has)
		}
		if h.kind.hasPath() {
			s.tell(h, moves[i], has(h.commit))
		}
	}
}

// tell gives a hit its history, and says what the commit that it was found in did to it.
func (s *search) tell(h tracked, moves []move, isThere bool) {
	if h.out.Version.Change = wire.HitChanged; !isThere {
		h.out.Version.Change = wire.HitRemoved
	}
	for _, move := range moves {
		h.out.History = append(h.out.History, s.version(h.in, move.commit, move.change))
		if move.commit == h.commit {
			h.out.Version.Change = move.change
		}
	}
	slices.SortStableFunc(h.out.History, func(a, b wire.Version) int { return a.Time.Compare(b.Time) })
}

// having returns the first of the refs whose commits have something, and how many do.
func having(heads []head, first string, has func(commit int) bool) (some []string, count int) {
	for _, h := range heads {
		if !has(h.commit) {
			continue
		}
		if count++; h.name == first {
			some = slices.Insert(some, 0, first)
		} else if len(some) < maxShownRefs {
			some = append(some, h.name)
		}
	}
	return some[:min(len(some), maxShownRefs)], count
}
