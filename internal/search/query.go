package search

import (
	"context"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// The limits of a query.
const (
	maxQuery = 1024 // bytes
	maxTerms = 16
	// maxHits is how far its pages go.
	maxHits = 10_000
)

// Query is what to search for.
type Query struct {
	Text, Author string
	Kinds        []string
	Since, Until time.Time
	Skip, Limit  int
	// Wait is how long the index may take to have the latest commits.
	Wait time.Duration
}

// Found is a page of hits.
type Found struct {
	Hits []wire.Hit
	// More means that another page follows, and Truncated that none does although more would match.
	More, Truncated bool
	// Indexing means that some commits were not searched.
	Indexing bool
}

func (q *Query) parse() (terms, error) {
	if len(q.Text) > maxQuery {
		return terms{}, fault.New(fault.Invalid, "a query may have %d bytes, not %d", maxQuery, len(q.Text))
	}
	words := parseTerms(q.Text)
	switch {
	case len(words.each) == 0:
		return words, fault.New(fault.Invalid, "invalid query %.80q: it has no letter or digit", q.Text)
	case len(words.each) > maxTerms:
		return words, fault.New(fault.Invalid, "a query may have %d words, not %d", maxTerms, len(words.each))
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return words, fault.New(fault.Invalid, "until is earlier than since")
	case q.Skip < 0 || q.Skip >= maxHits || q.Limit < 0:
		return words, fault.New(fault.Invalid, "a search lists its first %d hits only; add a word or a filter", maxHits)
	}
	return words, nil
}

func (q *Query) wants(k kind) bool { return len(q.Kinds) == 0 || slices.Contains(q.Kinds, k.String()) }

func (q *Query) isFiltered() bool { return q.Author != "" || !q.Since.IsZero() || !q.Until.IsZero() }

// overlaps reports whether any time of a span is within the query's.
func (q *Query) overlaps(from, to time.Time) bool {
	return !to.Before(q.Since) && (q.Until.IsZero() || !from.After(q.Until))
}

// passes reports whether the filters let a commit through.
func (q *Query) passes(committer string, at time.Time) bool {
	if q.Author != "" && !strings.EqualFold(q.Author, committer) {
		if name, _, _ := strings.Cut(committer, "@"); !strings.EqualFold(q.Author, name) {
			return false
		}
	}
	return q.overlaps(at, at)
}

// Search returns a page of what matches within some scopes, the best first.
func (x *Index) Search(ctx context.Context, scopes []Scope, q Query) (found Found, _ error) {
	words, err := q.parse()
	if err != nil {
		return found, err
	}
	// A filter by author would tell who committed what.
	scopes = slices.DeleteFunc(inOrder(scopes), func(s Scope) bool { return q.Author != "" && !s.Commits })
	lanes := []lane{names}
	if q.wants(columns) || q.wants(tablePath) {
		lanes = append(lanes, contents)
	}
	end := q.Skip + min(q.Limit, maxHits-q.Skip)
	err = x.use(ctx, func(ctx context.Context, e *edition) error {
		isWhole, err := e.await(ctx, scopes, q.Wait, lanes...)
		if err != nil {
			return err
		}
		return e.read(ctx, func(t *tx) {
			s := newSearch(t, &q, words, end+1)
			for _, f := range t.families(scopes) {
				for _, m := range f.members {
					s.searchRefs(f, m)
				}
				for _, l := range lanes {
					s.searchArea(f, f.area.in(l))
				}
			}
			all := s.best.hits
			found = Found{Indexing: !isWhole, More: len(all) > end && end < maxHits, Truncated: len(all) > maxHits}
			found.Hits = s.present(all[min(q.Skip, len(all)):min(end, len(all))])
		})
	})
	if err != nil {
		return Found{}, err
	}
	return found, nil
}

// repoBonus puts a repository before the files of its name.
const repoBonus = 3

// searchRefs offers what a repository has outside its commits.
func (s *search) searchRefs(f *family, m *member) {
	offer := func(k kind, name string, fields []string, number, bonus int) {
		if !s.wants(k) || !m.shows(k) {
			return
		}
		score, c := s.score(&doc{kind: k, fields: fields}), commit{time: m.Repo.Created}
		if score > 0 && number != 0 {
			c = s.commit(f.area, number)
		}
		key := hitKey{family: f, kind: k, name: name, of: number}
		if number == 0 {
			key.own = m
		}
		if score > 0 && s.passes(c.author, c.time) {
			s.offered++
			s.best.offer(&hit{rank: rank{score + bonus, c.time.UnixMicro(), m.place, s.offered}, hitKey: key, in: m, fields: fields, commit: number})
		}
	}
	offer(repoName, "", []string{m.Repo.Name}, 0, repoBonus)
	offer(repoMetadata, "", pairs(m.Repo.Metadata), 0, 0)
	for _, h := range m.branches {
		offer(branchName, h.name, []string{h.name}, h.commit, 0)
	}
	for _, h := range m.tags {
		offer(tagName, h.name, []string{h.name}, h.commit, 0)
	}
}
