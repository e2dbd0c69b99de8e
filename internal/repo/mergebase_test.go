package repo

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
)

// graph is a random history. Commit i has the parents graph[i], all below i.
type graph [][]int

// randomGraph makes lines that often merge each other's older commits, which is
// what gives two commits several merge bases. Some commits are further roots.
func randomGraph(rng *rand.Rand, size int) graph {
	g := make(graph, size)
	for i := 1; i < size; i++ {
		for range []int{0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3}[rng.IntN(16)] {
			if p := i - 1 - rng.IntN(min(i, 8)); !slices.Contains(g[i], p) {
				g[i] = append(g[i], p)
			}
		}
	}
	return g
}

// finder returns a function that gives Varve's merge bases of two commits. Their
// dates are random, as they must not matter.
func (g graph) finder(t *testing.T, rng *rand.Rand) func(a, b int) []int {
	commits, numbers := make([]*Commit, len(g)), map[digest.ID]int{}
	for i, parents := range g {
		c := Commit{Generation: 1, Time: time.Unix(rng.Int64N(1e9), 0)}
		for _, p := range parents {
			c.Parents, c.Generation = append(c.Parents, commits[p].ID), max(c.Generation, commits[p].Generation+1)
		}
		commits[i] = newCommit(c)
		numbers[commits[i].ID] = i
	}
	h := history{commit: func(_ context.Context, id digest.ID) (*Commit, error) { return commits[numbers[id]], nil }}
	return func(a, b int) (bases []int) {
		for _, c := range check.Value(h.bases(ctx, commits[a:a+1], commits[b:b+1]))(t) {
			bases = append(bases, numbers[c.ID])
		}
		slices.Sort(bases)
		return bases
	}
}

// compareBases checks Varve against an oracle, on seeded graphs.
func compareBases(t *testing.T, graphs, pairs int, oracle func(graph) func(a, b int) []int) {
	rng, several := rand.New(rand.NewPCG(1, 1)), 0
	for range graphs {
		g := randomGraph(rng, 40)
		got, want := g.finder(t, rng), oracle(g)
		for range pairs {
			a := rng.IntN(len(g))
			b := max(a-rng.IntN(6), 0)
			bases := want(a, b)
			if check.Equal(t, got(a, b), bases); len(bases) > 1 {
				several++
			}
		}
	}
	if several < graphs*pairs/20 {
		t.Errorf("only %d pairs had several bases", several)
	}
}

func TestMergeBasesEqualTheirDefinition(t *testing.T) {
	compareBases(t, 200, 30, func(g graph) func(a, b int) []int {
		commits := make([]*modelCommit, len(g))
		for i, parents := range g {
			commits[i] = &modelCommit{}
			for _, p := range parents {
				commits[i].parents = append(commits[i].parents, commits[p])
			}
		}
		return func(a, b int) (bases []int) {
			for _, c := range naiveBases(commits, commits[a:a+1], commits[b:b+1]) {
				bases = append(bases, slices.Index(commits, c))
			}
			return bases
		}
	})
}
