package search

import (
	"slices"

	"varve.example/varve/internal/wire"
)

const (
	// maxShownRefs is how many branches a hit names, and how many tags, maxHistory how many commits,
	// and maxRelatives how many other repositories.
	maxShownRefs, maxHistory, maxRelatives = 10, 10, 10
	// traced is how many hits one pass over the commits follows: each has a bit.
	traced = 64
)

// present says of some hits where they live.
func (s *search) present(hits []*hit) []wire.Hit {
	out, toTrace := make([]wire.Hit, len(hits)), map[*family][]tracked{}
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
		if h.kind.hasPath() || h.kind == message || h.kind == commitMetadata {
			toTrace[h.family] = append(toTrace[h.family], tracked{h, &out[i]})
			continue
		}
		for _, m := range h.family.members {
			if m.hasToo(h) {
				tracked{h, &out[i]}.addRelative(m)
			}
		}
	}
	for f, all := range toTrace {
		for some := range slices.Chunk(all, traced) {
			s.traceFamily(f, some)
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

// sign is an event of a hit, or the commit that it is.
type sign struct {
	commit        int
	has, isMerged bool
	sources       []string
}

func (s *search) signs(h *hit) (all []sign) {
	if !h.kind.hasPath() {
		return []sign{{commit: h.commit, has: true}}
	}
	a, k := h.family.area, h.kind
	if k == columns || k == tablePath { // a table is there while it has columns
		a, k = a.in(contents), columns
	}
	s.eachEvent(a, k, h.name, func(commit int, e event) bool {
		has := e.isThere && (h.kind.isPath() || s.score(&doc{kind: h.kind, fields: e.fields}) > 0)
		if h.kind == tablePath {
			e.sources = nil
		}
		all = append(all, sign{commit, has, e.isMerged, e.sources})
		return true
	})
	return all
}

// turn is the hits that a commit is known to have, or to lack. Those that are merged are so by another parent's doing.
type turn struct{ has, lacks, merged uint64 }

func (m *member) knows(h *hit, s sign) bool {
	return m.reach.has(s.commit) && m.sees(h.kind, h.name, s.sources)
}

// turns returns those of the wanted hits that a repository may show, by the commit.
func (m *member) turns(hits []tracked, signs [][]sign, wanted uint64) map[int]turn {
	turns := map[int]turn{}
	for i, h := range hits {
		bit := uint64(1) << i
		for _, sign := range signs[i] {
			if wanted&bit == 0 || !m.knows(h.hit, sign) {
				continue
			}
			t := turns[sign.commit]
			if sign.has {
				t.has |= bit
			} else {
				t.lacks |= bit
			}
			if sign.isMerged {
				t.merged |= bit
			}
			turns[sign.commit] = t
		}
	}
	return turns
}

// traceFamily follows some hits through the repositories that show them, and through the relatives that they name.
func (s *search) traceFamily(f *family, hits []tracked) {
	signs := make([][]sign, len(hits))
	for i, h := range hits {
		signs[i] = s.signs(h.hit)
	}
	for _, m := range f.members {
		wanted := uint64(0)
		for i, h := range hits {
			hasHad := func(s sign) bool { return s.has && m.knows(h.hit, s) }
			if h.in == m || slices.ContainsFunc(signs[i], hasHad) && h.addRelative(m) && h.kind.hasPath() {
				wanted |= 1 << i
			}
		}
		if wanted != 0 {
			s.trace(m, hits, m.turns(hits, signs, wanted), wanted)
		}
	}
}

// addRelative counts one, and reports whether there is room to name it.
func (h tracked) addRelative(m *member) bool {
	if h.out.RelativeCount++; h.out.RelativeCount > maxRelatives {
		return false
	}
	h.out.Relatives = append(h.out.Relatives, wire.Relative{Repository: m.Repo.Name})
	return true
}

// hasToo reports whether a repository may show the same ref, or the same commit of an author, as a hit.
func (m *member) hasToo(h *hit) bool {
	switch {
	case m == h.in || !m.shows(h.kind):
		return false
	case h.kind == branchName:
		return slices.Contains(m.branches, head{h.name, h.commit})
	case h.kind == tagName:
		return slices.Contains(m.tags, head{h.name, h.commit})
	}
	return h.kind == author && m.reach.has(h.commit)
}

// move is a commit that has added or removed a hit.
type move struct {
	commit int
	change string
}

// trace works out for each commit which of some hits it has, from those of its parents. So it reads no tree,
// however many branches and tags there are. It fills in those that are wanted.
func (s *search) trace(m *member, hits []tracked, turns map[int]turn, wanted uint64) {
	ofCommits := uint64(0)
	for i, h := range hits {
		if !h.kind.hasPath() {
			ofCommits |= 1 << i
		}
	}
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
		if wanted>>i&1 == 0 {
			continue
		}
		has := func(commit int) bool { return at(commit)>>i&1 != 0 }
		branches, count := having(m.branches, m.Repo.DefaultBranch, has)
		if h.in != m {
			h.out.Relatives[len(h.out.Relatives)-1].Deleted = count == 0
			continue
		}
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
