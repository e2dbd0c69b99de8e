package repo

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/lru"
)

type countedGets struct {
	kv.Store
	n *atomic.Int64
}

func (c countedGets) Get(ctx context.Context, key []byte) ([]byte, error) {
	c.n.Add(1)
	return c.Store.Get(ctx, key)
}

func TestPagesOfALogDoNotWalkFromTheStartAgain(t *testing.T) {
	f := setup(t)
	f.branch("side")
	const rounds = 400
	for i := range rounds {
		f.save("main", fmt.Sprint("a=", i))
		f.save("side", fmt.Sprint("b=", i))
		f.merge("side", "main")
	}
	var gets atomic.Int64
	cold := f.through(countedGets{f.c.db, &gets})
	cold.c.commits = lru.New[commitKey, *Commit](0)
	for _, q := range []LogQuery{{}, {FirstParent: true}, {Paths: []string{"b"}}} {
		q.Limit = 1 << 20
		want, _, err := f.Log(ctx, "main", q)
		check.OK(t, err)
		var got []*Commit
		gets.Store(0)
		for q.Limit = 50; len(got) < len(want); q.After = got[len(got)-1].ID.String() {
			page, more, err := cold.Log(ctx, "main", q)
			check.OK(t, err)
			got = append(got, page...)
			check.Equal(t, more, len(got) < len(want))
		}
		check.Equal(t, got, want)
		if gets.Load() > 3*3*rounds {
			t.Errorf("%+v: %d reads for %d commits", q, gets.Load(), 3*rounds)
		}
	}
}
