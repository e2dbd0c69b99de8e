package search_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

const commits, pathsEach = 10_000, 100

var (
	topics  = strings.Fields("sales orders customers prices events clicks images labels sensors weather returns invoices")
	regions = strings.Fields("europe america asia africa oceania")
	epoch   = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
)

// bench is a lake on disk, with its shipper running.
type bench struct {
	*testing.B
	ctx   context.Context
	dir   string
	repo  *repo.Repo
	rng   *rand.Rand
	count int
}

// commit adds a table of 50 rows, and files of a few bytes that have metadata. It returns how long the commit alone took.
func (x *bench) commit(files int) time.Duration {
	n := x.count
	x.count++
	topic, region, at := topics[x.rng.IntN(len(topics))], regions[x.rng.IntN(len(regions))], epoch.Add(time.Duration(n)*time.Hour)
	folder := fmt.Sprintf("lake/%s/%s/%s/", topic, region, at.Format("2006-01-02T15"))
	set := check.Value(x.repo.NewChangeSet(x.ctx, "main"))(x)
	defer set.Close(x.ctx)
	rows := "id,unit_price," + topic + "_count\n"
	for i := range 50 {
		rows += fmt.Sprintf("%d,%d,%d\n", n*10+i, (n*10+i)*7, (n*10+i)%13)
	}
	check.OK(x, set.Put(x.ctx, folder+"summary.csv", repo.Body{Reader: strings.NewReader(rows)}, repo.Attributes{}))
	for i := 1; i < files; i++ {
		var a repo.Attributes
		if i%10 == 0 {
			a.Metadata = map[string]string{"camera": fmt.Sprint("model", x.rng.IntN(1000))}
		}
		path := fmt.Sprintf("%sframe_%03d_%08x.jpg", folder, i, x.rng.Uint32())
		check.OK(x, set.Put(x.ctx, path, repo.Body{Reader: strings.NewReader(fmt.Sprint(n, i))}, a))
	}
	note := repo.Note{Committer: fmt.Sprint("user", n%50), Time: at, Message: fmt.Sprintf("Load %s of %s, batch %d", topic, region, n), Metadata: map[string]string{"run": fmt.Sprint("job", n)}}
	start := time.Now()
	check.Value(set.Commit(x.ctx, "main", repo.Resolution{}, note))(x)
	return time.Since(start)
}

func report(name string, times []time.Duration) {
	slices.Sort(times)
	ms := func(share float64) float64 { return times[int(share*float64(len(times)-1))].Seconds() * 1000 }
	fmt.Printf("%-58s median %7.2f ms, 99%% %7.2f ms, worst %7.2f ms\n", name, ms(0.5), ms(0.99), ms(1))
}

// commitLatency makes small commits, with a pause after each.
func (x *bench) commitLatency(n int) (times []time.Duration) {
	for range n {
		times = append(times, x.commit(10))
		time.Sleep(5 * time.Millisecond)
	}
	return times
}

// compareCommits measures with and without the index in turns, as the machine may have other work.
func (x *bench) compareCommits(doing string, index *search.Index, resume func()) {
	var with, without []time.Duration
	for range 5 {
		with = append(with, x.commitLatency(400)...)
		index.Close()
		without = append(without, x.commitLatency(400)...)
		resume()
	}
	report("commit, while the index "+doing, with)
	report("commit, without an index", without)
}

func (x *bench) await(index *search.Index, kinds ...string) {
	q := search.Query{Text: "nothing", Kinds: kinds, Wait: time.Hour}
	check.Equal(x, check.Value(index.Search(x.ctx, []search.Scope{{Repo: x.repo}}, q))(x).Indexing, false)
}

// load makes the repository and its index, and measures what that costs commits.
func (x *bench) load() {
	l := check.Value(lake.Config{FS: vfs.Default, Path: x.dir, Log: slog.Default()}.Open(x.ctx))(x)
	defer func() { check.OK(x, l.Close()) }()
	x.repo = check.Value(l.Catalog.Create(x.ctx, repo.Info{Name: "lake"}, "bench", false))(x)
	for i := range commits {
		if x.commit(pathsEach); i%100 == 0 {
			check.Value(x.repo.CreateTag(x.ctx, fmt.Sprint("release-", i/100), "main"))(x)
		}
	}
	check.OK(x, l.Ship(x.ctx))
	tables := table.New(filepath.Join(x.dir, "tables"), table.Config{})
	check.OK(x, tables.Start())
	defer tables.Close()
	index := search.New(filepath.Join(x.dir, "search"), search.Settings{}, tables, slog.Default())
	defer index.Close()

	index.Start(l.Catalog)
	x.compareCommits("is built", index, func() { index.Start(l.Catalog) })
	check.OK(x, index.Rebuild())
	start := time.Now()
	x.await(index, wire.HitPath)
	fmt.Printf("names indexed after %.1f s\n", time.Since(start).Seconds())
	x.await(index)
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Printf("contents indexed after %.1f s; the lake and the index then hold %d MiB of Go's heap\n", time.Since(start).Seconds(), memory.HeapAlloc>>20)

	x.compareCommits("follows", index, func() {
		index.Start(l.Catalog)
		x.await(index)
	})
	var lag []time.Duration
	for range 100 {
		x.commit(10)
		start := time.Now()
		x.await(index)
		lag = append(lag, time.Since(start))
	}
	report("from a commit until a search that waits has it", lag)
}

func (x *bench) indexSize() (size int64) {
	check.OK(x, filepath.WalkDir(filepath.Join(x.dir, "search"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			size += check.Value(d.Info())(x).Size()
		}
		return err
	}))
	return size
}

type caller struct{ url, key, secret string }

func (x *bench) call(c caller, method, path, body string, out any) {
	req := check.Value(http.NewRequestWithContext(x.ctx, method, c.url+"/api/v1"+path, strings.NewReader(body)))(x)
	req.SetBasicAuth(c.key, c.secret)
	resp, err := http.DefaultClient.Do(req)
	check.OK(x, err)
	defer resp.Body.Close()
	check.Equal(x, resp.StatusCode/100, 2)
	if out != nil {
		check.OK(x, json.NewDecoder(resp.Body).Decode(out))
	}
}

// restricted returns a user who may list all, and read one folder in sixty.
func (x *bench) restricted(admin caller) caller {
	x.call(admin, "POST", "/auth/users", `{"id": "ana"}`, nil)
	x.call(admin, "POST", "/auth/policies", `{"id": "ana", "statement": [
		{"effect": "allow", "action": ["fs:ListObjects"], "resource": "arn:lakefs:fs:::repository/lake"},
		{"effect": "allow", "action": ["fs:ReadObject"], "resource": "arn:lakefs:fs:::repository/lake/object/lake/sales/asia/*"}]}`, nil)
	x.call(admin, "PUT", "/auth/users/ana/policies/ana", "", nil)
	var key map[string]any
	x.call(admin, "POST", "/auth/users/ana/credentials", "", &key)
	return caller{admin.url, key["access_key_id"].(string), key["secret_access_key"].(string)}
}

func (x *bench) time(name string, c caller, path string, results int) {
	var times []time.Duration
	for range 30 {
		var page wire.List[json.RawMessage]
		start := time.Now()
		x.call(c, "GET", path, "", &page)
		times = append(times, time.Since(start))
		if len(page.Results) != results {
			x.Errorf("%s found %d, not %d", name, len(page.Results), results)
		}
	}
	report(name, times)
}

// BenchmarkMillionPaths sets its own numbers of rounds: run it with -benchtime=1x.
func BenchmarkMillionPaths(b *testing.B) {
	x := &bench{B: b, ctx: b.Context(), dir: b.TempDir(), rng: rand.New(rand.NewPCG(1, 1))}
	x.load()
	fmt.Printf("the index takes %d MiB\n", x.indexSize()>>20)
	admin := caller{servertest.StartWith(b, server.Config{Data: x.dir}).URL, servertest.KeyID, servertest.Secret}
	ana := x.restricted(admin)
	var last wire.Hits
	x.call(admin, "GET", "/search?q=2025-02-01T05+frame_042", "", &last)
	rare := last.Results[0].Path
	for _, q := range []struct {
		about, text, filter string
		by                  caller
		hits                int
	}{
		{"in one path", rare[len(rare)-12 : len(rare)-4], "", admin, 1},
		{"in nothing", "unicorn", "", admin, 0},
		{"in every path", "lake", "", admin, 20},
		{"in every name", "frame", "", admin, 20},
		{"a prefix", "cust", "", admin, 20},
		{"one letter", "f", "", admin, 20},
		{"inside a word", "ram", "", admin, 20},
		{"several", "sales europe jpg 042", "", admin, 20},
		{"common, never together", "sales weather", "", admin, 0},
		{"a date", "2025-03-07", "", admin, 20},
		{"a column", "unit_price", "", admin, 20},
		{"messages", "load batch", "", admin, 20},
		{"authors", "user", "", admin, 20},
		{"metadata", "camera=model77", "", admin, 20},
		{"by author", "frame", "&author=user7", admin, 20},
		{"by an author of nothing", "frame", "&author=nobody", admin, 0},
		{"by date", "frame", "&until=2025-01-05T00:00:00Z", admin, 20},
		{"the 50th page", "frame", "&after=980", admin, 20},
		{"restricted, paths", "frame", "", ana, 20},
		{"restricted, columns", "unit_price", "", ana, 20},
		{"restricted, all hidden", "weather_count", "", ana, 0},
		{"restricted, metadata", "camera", "", ana, 20},
	} {
		x.time(fmt.Sprintf("search %s: %s", q.about, q.text), q.by, "/search?amount=20&q="+url.QueryEscape(q.text)+q.filter, q.hits)
	}
	summary := url.QueryEscape(filepath.Dir(rare) + "/summary.csv")
	x.time("similar files", admin, "/repositories/lake/refs/main/objects/similar?path="+summary, 8)
	b.ReportMetric(0, "ns/op")
}
