package migrate

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// killAt runs a migration that dies when the destination has taken its nth write,
// and reports whether it came so far.
func (p *pair) killAt(n int) bool {
	p.t.Helper()
	ctx, kill := context.WithCancel(p.t.Context())
	defer kill()
	// The run has a proxy of its own, which stays dead: what it has sent may still be on its way when it returns.
	usual := p.toDest
	p.toDest = newProxy(p.t, usual.url, func(h http.Handler) http.Handler { return h })
	var writes atomic.Int64
	p.toDest.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet {
			server.ServeHTTP(w, r)
			return
		}
		switch nth := int(writes.Add(1)); {
		case nth < n:
			server.ServeHTTP(w, r)
			return
		case nth == n:
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		kill()
		panic(http.ErrAbortHandler)
	})
	_, err := p.try(ctx)
	p.toDest.set(answer(http.StatusBadGateway, ""))
	p.toDest = usual
	if ctx.Err() == nil {
		check.OK(p.t, err)
	}
	return ctx.Err() != nil
}

func TestKilledAfterEveryWrite(t *testing.T) {
	p := newPair(t)
	s := p.source
	s.putAs("main", "a", "1", wire.ObjectAttributes{Checksum: "0x8DB-2"})
	s.put("main", "b", "1")
	s.tag("moves", s.commit("main", "First"))
	s.branch("etl", "main")
	s.branch("goes", "main")
	s.put("etl", "c", "1")
	s.commit("etl", "Second")
	s.merge("etl", "main")
	s.putAs("main", "a", "2", wire.ObjectAttributes{Checksum: "0x8DC-2"})
	s.put("main", "stays", "1")
	s.remove("main", "b")
	s.put("goes", "d", "1")
	var copies []string
	for n, killed := 1, true; killed; n++ {
		p.dest.repo = fmt.Sprint("copy-", n)
		copies = append(copies, p.dest.repo)
		killed = p.killAt(n)
		p.runToEqual()
	}

	// Each copy is killed at another step of catching up, and the source then moves on again.
	s.drop(client.Branch, "goes")
	s.drop(client.Tag, "moves")
	s.tag("moves", "etl")
	check.Value(s.Commit(t.Context(), s.at("main", ""), wire.CommitCreation{Prefixes: []string{"a"}}))(t)
	s.put("main", "e", "1")
	finished := false
	for n, repo := range copies {
		p.dest.repo = repo
		if finished = !p.killAt(n + 1); finished {
			copies = copies[:n+1]
			break
		}
	}
	check.Equal(t, finished, true)
	s.put("main", "e", "2")
	s.commit("main", "Third")
	s.put("main", "f", "1")
	s.drop(client.Tag, "moves")
	for _, p.dest.repo = range copies {
		p.runToEqual()
		check.Equal(t, check.Value(p.dest.HasFolder(t.Context(), p.dest.at(ledgerBranch, heldFolder)))(t), false)
	}
}

func TestResumingSendsOnlyWhatIsMissing(t *testing.T) {
	for _, committed := range []bool{true, false} {
		t.Run(fmt.Sprint("committed=", committed), func(t *testing.T) {
			p := newPair(t)
			for i := range 40 {
				p.source.put("main", fmt.Sprint("f", i), fmt.Sprint(i))
			}
			if committed {
				p.source.commit("main", "Load")
			}
			check.Equal(t, p.killAt(35), true)
			arrived := 0
			for _, b := range check.Value(check.Collect(p.dest.raw().Branches(t.Context(), true)))(t) {
				for _, d := range check.Value(check.Collect(p.dest.Status(t.Context(), p.dest.at(b.ID, ""))))(t) {
					if b.ID != "main" && !strings.HasPrefix(d.Path, entriesFolder) {
						arrived++
					}
				}
			}
			check.Equal(t, arrived > 5 && arrived < 40, true)
			check.Equal(t, p.runToEqual().Sent, 40-arrived)
		})
	}
}

func TestCatchingUp(t *testing.T) {
	p := newPair(t)
	s, ctx := p.source, t.Context()
	first := s.commit("main", "First")
	s.commit("main", "Second")
	for _, name := range []string{"back", "hides", "to-tag", "cleaned"} {
		s.branch(name, "main")
	}
	s.tag("to-branch", "main")
	s.put("main", "later", "committed later")
	s.put("back", "stays", "uncommitted")
	s.put("cleaned", "dropped", "dropped")
	check.OK(t, s.raw().SetMetadata(ctx, "goes", "1"))
	check.OK(t, s.raw().SetMetadata(ctx, "changes", "1"))
	p.runToEqual()

	s.commit("main", "Third")
	s.put("back", "more", "uncommitted too")
	check.OK(t, s.raw().Reset(ctx, "cleaned", ""))
	check.OK(t, s.HardReset(ctx, s.at("cleaned", ""), first))
	s.drop(client.Branch, "hides")
	check.OK(t, s.raw().CreateBranch(ctx, "hides", first, true))
	s.drop(client.Branch, "to-tag")
	s.tag("to-tag", first)
	s.drop(client.Tag, "to-branch")
	s.branch("to-branch", first)
	check.OK(t, s.raw().DeleteMetadata(ctx, "goes"))
	check.OK(t, s.raw().SetMetadata(ctx, "changes", ""))
	got := p.runToEqual()
	check.Equal(t, []int{got.Commits, got.Sent, got.Reused}, []int{1, 1, 2})
}

func TestSourceChangesDuringARun(t *testing.T) {
	p := newPair(t)
	p.source.putAs("main", "a", "old", wire.ObjectAttributes{Checksum: "1-2"})
	var once sync.Once
	p.toSource.set(onDownload("a", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		once.Do(func() { p.source.putAs("main", "a", "new", wire.ObjectAttributes{Checksum: "2-2"}) })
		server.ServeHTTP(w, r)
	}))
	p.runToEqual()

	p.toSource.set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/main/diff") {
			p.source.commit("main", "Never still")
		}
		server.ServeHTTP(w, r)
	})
	check.Equal(t, p.run().Behind, true)
	p.toSource.set(nil)
	p.runToEqual()
}

func TestWorkAtTheDestinationSurvives(t *testing.T) {
	p := newPair(t)
	s, d := p.source, p.dest
	branches := []string{"committed", "deleted", "overwritten", "removed", "staged"}
	for _, name := range append(branches, "only-here", "untouched") {
		s.branch(name, "main")
		s.put(name, "a", "lakeFS's")
		s.put(name, "b", "lakeFS's")
	}
	s.tag("v1", "main")
	p.runToEqual()
	mine := d.commit("committed", "Mine")
	d.put("deleted", "mine", "mine")
	d.put("overwritten", "a", "mine")
	d.remove("removed", "a")
	d.put("staged", "mine", "mine")
	d.commit("only-here", "Mine")
	d.branch("clash", mine)
	d.branch("new-here", "main")
	d.drop(client.Tag, "v1")
	d.tag("v1", mine)
	before := d.describe()

	s.branch("clash", "main")
	for _, name := range branches {
		s.commit(name, "Theirs")
	}
	s.drop(client.Branch, "deleted")
	s.drop(client.Tag, "v1")
	got := p.run()
	var refused []string
	for _, line := range got.Refused {
		refused = append(refused, strings.Fields(line)[1])
	}
	slices.Sort(refused)
	check.Equal(t, refused, []string{"clash:", "committed:", "deleted:", "overwritten:", "removed:", "staged:", "v1:"})
	check.Equal(t, got.Kept, []string{"branch only-here"})
	check.Equal(t, d.describe(), before)

	// The two ways to give way.
	d.drop(client.Branch, "committed")
	check.OK(t, d.Reset(t.Context(), d.at("staged", "")))
	s.commit("untouched", "Theirs")
	check.Equal(t, len(p.run().Refused), len(refused)-2)
	for _, name := range []string{"committed", "staged", "untouched"} {
		check.Equal(t, d.head(name), s.head(name))
	}
}

func TestWorkDuringARunSurvives(t *testing.T) {
	for _, migrated := range []bool{true, false} {
		t.Run(fmt.Sprint("migrated=", migrated), func(t *testing.T) {
			p := newPair(t)
			if migrated {
				p.source.put("main", "earlier", "0")
				p.runToEqual()
			}
			p.source.put("main", "a", "1")
			p.toSource.set(onDownload("a", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				p.dest.put("main", "mine", "mine")
				server.ServeHTTP(w, r)
			}))
			check.Equal(t, len(p.run().Refused), 1)
			p.toSource.set(nil)
			p.source.commit("main", "Theirs")
			check.Equal(t, len(p.run().Refused), 1)
			check.Equal(t, p.dest.read("main", "mine"), "mine")
		})
	}
}
