package search

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/sketch"
	"varve.example/varve/internal/wire"
)

// The limits of Similar. Each counts only what the caller may read, so that nothing else can crowd that out.
const (
	maxSimilar = 20
	// similarWait is how long it waits for the index to take in the latest commits.
	similarWait = 5 * time.Second
	// maxProbes is how many of each of a file's sets are looked up, and maxPerProbe how many paths of a store each yields.
	maxProbes, maxPerProbe = 1024, 1000
	// maxCandidates is how many paths are compared, and maxHeld how many are collected in one store.
	maxCandidates, maxHeld = 1000, 20_000
	// Of a path's latest maxListed versions, maxVersions are compared.
	maxListed, maxVersions = 10_000, 16
	// maxCompared is how many hashes are read in all.
	maxCompared = 32 << 20
	// Two files are alike if they share so many pieces, which are such a part of either.
	minRows, minChunks, minShare = 3, 1, 0.2
	// Pairs of cells meet by chance more often.
	minPairs, minPairShare = 10, 0.5
)

// Similar returns the files that share content with an object of a tree, those that share most first. Each path is
// there once, in the version that shares most. The object's own path is left out, in forks too.
func (x *Index) Similar(ctx context.Context, scopes []Scope, r *repo.Repo, at repo.Snapshot, o repo.Object) (found []wire.Similar, err error) {
	if o.Size < minSize {
		return nil, nil
	}
	scopes = slices.DeleteFunc(inOrder(scopes), func(s Scope) bool { return !s.Paths })
	if i := slices.IndexFunc(scopes, func(s Scope) bool { return s.Repo.Token() == r.Token() }); i > 0 {
		scopes = slices.Concat(scopes[i:i+1], scopes[:i], scopes[i+1:]) // what relatives share is shown as its own
	}
	err = x.use(ctx, func(ctx context.Context, e *edition) error {
		if _, err := e.await(ctx, scopes, similarWait, names, contents); err != nil {
			return err
		}
		own, err := e.describe(ctx, r, at, o)
		if err != nil {
			return err
		}
		return e.read(ctx, func(t *tx) {
			m := matching{tx: t, own: own, home: areaOf(r).in(contents), room: maxCompared}
			found = m.run(t.families(scopes), m.ownTime(t.state(r)))
		})
	})
	return found, fault.About(err, "find the files like %s", o.Path)
}

// describe returns a file with its sketch, which the index lacks if it is not committed.
func (e *edition) describe(ctx context.Context, r *repo.Repo, at repo.Snapshot, o repo.Object) (*file, error) {
	s, err := e.tables.NewView(r, at).Subject(ctx, o)
	if err = cmp.Or(err, r.CheckReadable(ctx, o)); err != nil {
		return nil, err
	}
	f, a, isKnown := e.fileOf(r, s, false), areaOf(r).in(contents), false
	err = e.read(ctx, func(t *tx) {
		if f.summary, isKnown = t.summary(a, f.key); isKnown {
			f.sets, _ = t.sets(a, f.key)
		}
	})
	if err != nil || isKnown {
		return f, err
	}
	why, err := e.sketchAll(ctx, r, []*file{f})
	return f, cmp.Or(err, cmp.Or(why...))
}

// matching is one call of Similar.
type matching struct {
	*tx
	own  *file
	home area
	room int // for hashes to compare
}

// candidate is a path that has had some of the hashes that were looked up.
type candidate struct {
	*family
	path  string
	votes int
	// pointed has the identities of some versions that had them.
	pointed []uint64
}

// ownTime returns when the file's bytes were first committed at its path, or else written.
func (m *matching) ownTime(s state) time.Time {
	first, own := 0, identity(m.own.Object.Entry)
	m.eachVersion(m.home, m.own.Object.Path, func(v version) bool {
		if v.identity == own && s.reach.has(v.commit) {
			first = v.commit
		}
		return true
	})
	if first == 0 {
		return m.own.Object.Modified
	}
	return m.commit(m.home, first).time
}

func (m *matching) run(families []*family, ownTime time.Time) (found []wire.Similar) {
	var candidates []*candidate
	for _, f := range families {
		candidates = append(candidates, m.lookUp(f)...)
		slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.votes, a.votes) })
		candidates = candidates[:min(len(candidates), maxCandidates)]
	}
	for _, c := range candidates {
		if best, ok := m.best(c, ownTime); ok {
			found = append(found, best)
		}
	}
	slices.SortStableFunc(found, moreAlike)
	return found[:min(len(found), maxSimilar)]
}

func most(s wire.Similar) float64 { return max(s.Share, s.OtherShare) }

func moreAlike(a, b wire.Similar) int {
	return cmp.Or(cmp.Compare(most(b), most(a)), cmp.Compare(b.Share+b.OtherShare, a.Share+a.OtherShare), a.Time.Compare(b.Time))
}

// lookUp returns the paths of a store that may be like the file, in order.
func (m *matching) lookUp(f *family) []*candidate {
	a, held := f.area.in(contents), map[string]*candidate{}
	probe := func(hashes []uint64, votes int) {
		var next []byte // the first row at or after the last that was asked for
		for _, hash := range hashes {
			prefix, found := sampleKey(a, hash), 0
			if bytes.Compare(next, prefix) > 0 && !bytes.HasPrefix(next, prefix) {
				continue
			}
			next = a.all().Hi
			for key, value := range m.scan(kv.Range{Lo: prefix, Hi: kv.Prefix(a.key(sampleRow)).Hi}) {
				path, isOfHash := bytes.CutPrefix(key, prefix)
				if next = key; !isOfHash || found == maxPerProbe {
					break
				}
				if c := m.hold(held, f, string(path)); c != nil {
					found++
					c.vote(votes, uint64(codec.NewReader(value).Int()))
				}
			}
		}
	}
	probe([]uint64{identity(m.own.Object.Entry)}, 2*maxProbes)
	for _, set := range m.own.all() {
		probe(set[:min(len(set), maxProbes)], 1)
	}
	if len(m.own.columns) > 0 && m.own.summary.rows > 0 {
		probe([]uint64{m.own.headerHash()}, 0)
	}
	return slices.SortedFunc(maps.Values(held), func(a, b *candidate) int { return strings.Compare(a.path, b.path) })
}

// hold returns a path's candidate, or nil if the caller may see no version of it.
func (m *matching) hold(held map[string]*candidate, f *family, path string) *candidate {
	if held[path] != nil || len(held) == maxHeld || f.area.store == m.home.store && path == m.own.Object.Path {
		return held[path]
	}
	if readers := f.readers(path); readers != nil {
		m.eachVersion(f.area.in(contents), path, func(v version) bool {
			if firstWith(readers, v.commit) != nil {
				held[path] = &candidate{family: f, path: path}
			}
			return held[path] == nil
		})
	}
	return held[path]
}

func (c *candidate) vote(votes int, version uint64) {
	if c.votes += votes; votes > 0 && len(c.pointed) < maxVersions/2 && !slices.Contains(c.pointed, version) {
		c.pointed = append(c.pointed, version)
	}
}

// best compares the versions of a path that the hashes point at, and those nearest in time.
func (m *matching) best(c *candidate, ownTime time.Time) (best wire.Similar, ok bool) {
	a, readers, first := c.area.in(contents), c.readers(c.path), map[uint64]version{}
	m.eachVersion(a, c.path, func(v version) bool {
		if firstWith(readers, v.commit) != nil {
			first[v.identity] = v
		}
		return len(first) < maxListed
	})
	versions, commits := slices.Collect(maps.Values(first)), map[int]commit{}
	for _, v := range versions {
		commits[v.commit] = m.commit(a, v.commit)
	}
	distance := func(v version) time.Duration {
		if slices.Contains(c.pointed, v.identity) {
			return 0
		}
		return commits[v.commit].time.Sub(ownTime).Abs()
	}
	slices.SortFunc(versions, func(x, y version) int { return cmp.Or(cmp.Compare(distance(x), distance(y)), x.commit-y.commit) })
	for _, v := range versions[:min(len(versions), maxVersions)] {
		s := m.compare(a, v, c.votes > 0)
		s.Repository, s.Path, s.OwnTime = firstWith(readers, v.commit).Repo.Name, c.path, ownTime
		s.CommitID, s.Time = commits[v.commit].id.String(), commits[v.commit].time
		if s.Method != "" && (!ok || moreAlike(s, best) < 0) {
			best, ok = s, true
		}
	}
	return best, ok
}

// compare returns no Method for files that are not alike.
func (m *matching) compare(a area, v version, hasVotes bool) (s wire.Similar) {
	if v.identity == identity(m.own.Object.Entry) {
		return wire.Similar{Share: 1, OtherShare: 1, Method: wire.ByBytes}
	}
	if v.key.IsZero() || m.room <= 0 {
		return s
	}
	// Files of about one size that were alike would have met by their samples.
	if theirs, _ := m.summary(a, v.key); !hasVotes && max(theirs.rows, m.own.summary.rows) < 2*min(theirs.rows, m.own.summary.rows) {
		return s
	}
	theirs, hashes := m.sets(a, v.key)
	m.room -= hashes
	if s = alike(m.own.sets.rows, theirs.rows, minRows, wire.ByLines); most(s) < minPairShare {
		if byPairs := alike(m.own.pairs, theirs.pairs, minPairs, wire.ByCells); most(byPairs) >= minPairShare {
			s = byPairs
		}
	}
	if s.Method == "" {
		s = alike(m.own.chunks, theirs.chunks, minChunks, wire.ByChunks)
	}
	return s
}

func alike(own, other sketch.Set, fewest int, method string) (s wire.Similar) {
	if shared, ours, theirs := own.Overlap(other); shared >= fewest && float64(shared) >= minShare*float64(min(ours, theirs)) {
		return wire.Similar{Share: float64(shared) / float64(ours), OtherShare: float64(shared) / float64(theirs), Method: method}
	}
	return s
}
