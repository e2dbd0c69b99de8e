package search

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

func TestMain(m *testing.M) {
	table.WorkerMain()
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	os.Exit(m.Run())
}

var (
	ctx   = context.Background()
	quiet = slog.New(slog.DiscardHandler)
)

// patience is never used up: a search returns once the index is whole.
const patience = 5 * time.Minute

// fixture is a lake with an index, and one of its repositories.
type fixture struct {
	testing.TB
	*repo.Repo
	*site
}

type site struct {
	lake   *lake.Lake
	tables *table.Tables
	index  *Index
	dir    string
}

func setup(t *testing.T) fixture {
	t.Parallel()
	return open(t, Settings{}, lake.Config{})
}

func open(t testing.TB, settings Settings, c lake.Config) fixture {
	s := &site{dir: t.TempDir()}
	s.tables = table.New(filepath.Join(s.dir, "tables"), table.Config{})
	s.index = New(filepath.Join(s.dir, "search"), settings, s.tables, quiet)
	c.FS, c.Path, c.Log, c.Homes.Derived = vfs.NewMem(), "data", quiet, s.index.HeedPurges
	s.lake = check.Value(c.Open(ctx))(t)
	check.OK(t, s.tables.Start())
	s.index.Start(s.lake.Catalog)
	t.Cleanup(func() {
		s.index.Close()
		s.tables.Close()
		check.OK(t, s.lake.Close())
	})
	return fixture{t, nil, s}.create("lake")
}

func (f fixture) create(name string) fixture {
	f.Repo = check.Value(f.lake.Catalog.Create(ctx, repo.Info{Name: name}, "admin", false))(f)
	return f
}

func (f fixture) fork(name string) fixture {
	f.Repo = check.Value(f.Fork(ctx, name))(f)
	return f
}

// write commits each "path=content" and the removal of each "path". A path may end in "?key:value".
func (f fixture) write(branch string, note repo.Note, changes ...string) *repo.Commit {
	f.Helper()
	set := check.Value(f.NewChangeSet(ctx, branch))(f)
	defer set.Close(ctx)
	for _, change := range changes {
		path, content, isPut := strings.Cut(change, "=")
		path, pair, _ := strings.Cut(strings.ReplaceAll(path, "%3D", "="), "?")
		var a repo.Attributes
		if key, value, has := strings.Cut(pair, ":"); has {
			a.Metadata = map[string]string{key: value}
		}
		if isPut {
			check.OK(f, set.Put(ctx, path, repo.Body{Reader: strings.NewReader(content)}, a))
		} else {
			check.OK(f, set.Remove(path))
		}
	}
	note.AllowEmpty = true
	return check.Value(set.Commit(ctx, branch, repo.Resolution{}, note))(f)
}

func (f fixture) save(message string, changes ...string) *repo.Commit {
	f.Helper()
	return f.write("main", repo.Note{Committer: "ana@example.com", Message: message}, changes...)
}

// scopes returns all repositories, for one who may see everything.
func (f fixture) scopes() (scopes []Scope) {
	for _, r := range check.Value(f.lake.Catalog.All(ctx))(f) {
		scopes = append(scopes, Scope{r, true, true, true, true, true, true, func(string) bool { return true }})
	}
	return scopes
}

func (f fixture) searchIn(scopes []Scope, q Query) Found {
	f.Helper()
	if q.Wait = patience; q.Limit == 0 {
		q.Limit = 100
	}
	found := check.Value(f.index.Search(ctx, scopes, q))(f)
	check.Equal(f, found.Indexing, false)
	return found
}

func (f fixture) search(text string, kinds ...string) []wire.Hit {
	f.Helper()
	return f.searchIn(f.scopes(), Query{Text: text, Kinds: kinds}).Hits
}

// brief returns each hit as "kind repository/path matches".
func brief(hits []wire.Hit) (lines []string) {
	for _, h := range hits {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s/%s %s", h.Kind, h.Repository, h.Path, strings.Join(h.Matches, ","))))
	}
	return lines
}

func (f fixture) finds(text string, want ...string) {
	f.Helper()
	check.Equal(f, brief(f.search(text)), want)
}

// life returns a hit's history by the commits' subjects, and the refs that have it.
func life(h wire.Hit) string {
	var parts []string
	for _, v := range h.History {
		parts = append(parts, v.Change+" by "+v.Subject)
	}
	return fmt.Sprint(strings.Join(parts, ", "), "; ", h.Branches, h.Tags, h.Deleted)
}

// lives checks the life of the one hit of a query.
func (f fixture) lives(text, want string) {
	f.Helper()
	hits := f.search(text)
	check.Equal(f, len(hits), 1)
	check.Equal(f, life(hits[0]), want)
}

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}
