package search

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// The postings may let too much through, but never too little, and never underrate a doc.
func TestFeaturesBoundEveryScore(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "ab", "Ab", "abab", "AB", "1", "12", "/", ".", "=", " ", "_", "é", "ß", "京", "\xff", `"`})
	texts := rapid.Map(rapid.SliceOfN(pieces, 1, 12), func(some []string) string { return strings.Join(some, "") })
	rapid.Check(t, func(t *rapid.T) {
		whole := texts.Draw(t, "text")
		for _, d := range []doc{{kind: filePath, path: whole}, {kind: message, fields: []string{"b", whole}}} {
			var spelled text
			d.spell(&spelled)
			has := map[feature]bool{}
			spelled.eachFeature(func(f feature) { has[f] = true })
			for from := range len(whole) {
				for to := from + 1; to <= len(whole); to++ {
					words := parseTerms(whole[from:to])
					if len(words.each) > 0 && words.score(spelled) > boundOf(words, has) {
						t.Fatalf("%q scores %d in %+v, above its bound", whole[from:to], words.score(spelled), d)
					}
				}
			}
		}
	})
}

func boundOf(words terms, has map[feature]bool) int {
	setOf := func(f feature) (docs docSet) {
		if has[f] {
			docs.add(0)
		}
		return docs
	}
	v := sieve{units: setOf(featureOf(unit, words.whole))}
	for _, term := range words.each {
		c := cluesOf(term)
		if slices.ContainsFunc(c.trigrams, func(f feature) bool { return !has[f] }) || c.trigrams == nil && !has[c.folder] && !has[c.name] {
			return 0
		}
		v.terms = append(v.terms, termSets{setOf(c.folder), setOf(c.name), setOf(c.end)})
	}
	return v.bound(func(docs *docSet) bool { return docs.has(0) })
}

var vocabulary = strings.Fields("sales sale wholesale price Prices raw rawData 2026 26 eu")

// Random histories are held against a reading of every tree.
func TestHitsAreThoseOfTheTrees(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, rng := setup(t), rand.New(rand.NewPCG(seed, 0))
			word := func() string { return vocabulary[rng.IntN(len(vocabulary))] }
			for round := range 120 {
				f.stir(rng, round, word)
				if round%10 == 9 {
					f.agrees([]string{word(), word() + " " + word(), word()[:2], word()[1:], word() + "/" + word()}[round/10%5], 1+rng.IntN(150))
				}
			}
		})
	}
}

func (f fixture) stir(rng *rand.Rand, round int, word func() string) {
	all := check.Value(readRefs(ctx, f.Repo))(f).branches
	one, other := all[rng.IntN(len(all))].Name, all[rng.IntN(len(all))].Name
	var err error
	switch rng.IntN(12) {
	case 0, 1:
		_, err = f.CreateBranch(ctx, fmt.Sprint("b", round), one, false)
	case 2:
		_, err = f.CreateTag(ctx, fmt.Sprint("t", round), one)
	case 3:
		err = f.DeleteBranch(ctx, one)
	case 4:
		err = f.HardReset(ctx, one, other)
	case 5, 6, 7:
		_, err = f.Merge(ctx, repo.Merge{Source: other, Dest: one, Resolution: repo.Resolution{Default: repo.SourceSide}})
	default:
		changes := map[string]string{}
		for range rng.IntN(60) {
			changes[word()+"/"+word()+"."+word()] = []string{"", "=1", "=2"}[rng.IntN(3)]
		}
		var list []string
		for path, content := range changes {
			list = append(list, path+content)
		}
		f.write(one, repo.Note{}, list...)
	}
	if kind := fault.KindOf(err); kind != fault.Invalid && kind != fault.Forbidden {
		check.OK(f, err)
	}
}

func (f fixture) agrees(query string, limit int) {
	f.Helper()
	now, words := check.Value(readRefs(ctx, f.Repo))(f), parseTerms(query)
	var heads []*repo.Commit
	holders := map[string][]string{}
	for _, ref := range slices.Concat(now.branches, now.tags) {
		heads = append(heads, check.Value(f.LookUp(ctx, ref.Commit))(f))
		for _, o := range check.Value(check.Collect(f.TreeOf(heads[len(heads)-1]).Scan(ctx, "")))(f) {
			holders[o.Path] = append(holders[o.Path], ref.Name)
		}
	}
	type expected struct {
		path  string
		score int
		at    *repo.Commit
	}
	var want []expected
	for _, c := range check.Value(check.Collect(f.Ancestry(ctx, heads...)))(f) {
		for _, o := range check.Value(check.Collect(f.TreeOf(c).Scan(ctx, "")))(f) {
			var spelled text
			if spelled.addPath(o.Path); words.score(spelled) > 0 && f.brings(c, o) {
				want = append(want, expected{o.Path, words.score(spelled), c})
			}
		}
	}
	slices.SortFunc(want, func(a, b expected) int {
		return cmp.Or(b.score-a.score, b.at.Time.Compare(a.at.Time), cmp.Compare(a.path, b.path))
	})
	var wanted, got []string
	seen := map[string]bool{}
	for _, w := range want {
		if !seen[w.path] && len(wanted) < limit {
			wanted, seen[w.path] = append(wanted, fmt.Sprint(w.path, w.score, w.at.ID.String(), len(holders[w.path]))), true
		}
	}
	for _, h := range f.searchIn(f.scopes(), Query{Text: query, Kinds: []string{wire.HitPath}, Limit: limit}).Hits {
		got = append(got, fmt.Sprint(h.Path, h.Score, h.Version.CommitID, h.BranchCount+h.TagCount))
		for _, name := range slices.Concat(h.Branches, h.Tags) {
			check.Equal(f, slices.Contains(holders[h.Path], name), true)
		}
	}
	check.Equal(f, got, wanted)
}

// brings reports whether a commit's first parent lacks a path, and no other has it as the commit does.
func (f fixture) brings(c *repo.Commit, o repo.Object) bool {
	for i, id := range c.Parents {
		theirs := check.Value(f.TreeOf(check.Value(f.LookUp(ctx, id))(f)).Get(ctx, o.Path))(f)
		if theirs != nil && (i == 0 || theirs.Identity() == o.Identity()) {
			return false
		}
	}
	return true
}
