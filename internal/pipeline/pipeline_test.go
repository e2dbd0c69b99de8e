package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	m.Run()
}

// desk is a user of a lake.
type desk struct {
	*testing.T
	*Runner
	lake *clienttest.Lake

	mu      sync.Mutex
	started []string
	onStart func(name string)
}

func (*desk) Approve([]wire.StepState) error { return nil }
func (*desk) Warn(string)                    {}
func (d *desk) Started(s *wire.Step) {
	d.mu.Lock()
	d.started = append(d.started, s.Name())
	d.mu.Unlock()
	if d.onStart != nil {
		d.onStart(s.Name())
	}
}

func newDesk(t *testing.T) *desk {
	t.Setenv("VARVE_CACHE", t.TempDir())
	d := &desk{T: t, lake: clienttest.New(t)}
	cache := check.Value(sharedcache.FromEnvironment())(t)
	t.Cleanup(func() { check.OK(t, cache.Close()) })
	d.Runner = &Runner{Client: d.lake.Direct, Cache: cache, Ref: clienttest.Main(""), Dir: t.TempDir(), Jobs: 4, Stdout: io.Discard, Stderr: io.Discard, Observer: d}
	return d
}

// clone makes the user's folder a working copy.
func (d *desk) clone() {
	d.Copy = check.Value(workcopy.Open(d.Dir))(d)
	d.Cleanup(d.Copy.Close)
	d.connect(d.Copy)
	check.Value(d.Copy.Bring(d.Context(), workcopy.Pin{Repository: "lake", Ref: "main", Commit: d.head()}, workcopy.Refuse))(d)
}

func (d *desk) head() string { return check.Value(d.Client.Resolve(d.Context(), d.Ref))(d).ID }

func (d *desk) commit(path, text string) {
	d.lake.Put(path, text)
	check.Value(d.Client.Commit(d.Context(), d.Ref, wire.CommitCreation{Note: wire.Note{Message: path}}))(d)
}

func (d *desk) local() []workcopy.Change {
	if d.Copy == nil {
		return nil
	}
	return check.Value(d.Copy.Status(d.Context()))(d).Changes
}

func (d *desk) derive(path, sql string) {
	d.Helper()
	check.Value(d.Derive(d.Context(), path, sql, d.local(), wire.Note{}))(d)
}

func (d *desk) shell(script, output string, inputs ...string) {
	d.Helper()
	check.Value(d.Runner.Run(d.Context(), Command{Words: []string{"sh", "-c", script}, Inputs: inputs, Outputs: []string{output}}, d.local(), wire.Note{}))(d)
}

func (d *desk) write(path, text string) {
	check.OK(d, os.WriteFile(filepath.Join(d.Dir, path), []byte(text), 0o666))
}

func (d *desk) read(path string) string {
	return string(check.Value(os.ReadFile(filepath.Join(d.Dir, path)))(d))
}

func (d *desk) plan() []wire.StepState {
	local := d.local()
	plan, _, err := d.Plan(check.Value(d.States(d.Context(), true, "", local))(d), local)
	check.OK(d, err)
	return plan
}

func (d *desk) repro() (Built, error) {
	d.started = nil
	return d.Rebuild(d.Context(), d.plan(), d.local(), wire.Note{})
}

type lastRow []string

func (*lastRow) Columns([]wire.SQLColumn) {}
func (*lastRow) Done(wire.SQLDone)        {}
func (r *lastRow) Row(cells []json.RawMessage) error {
	*r = nil
	for _, cell := range cells {
		*r = append(*r, strings.Trim(string(cell), `"`))
	}
	return nil
}

func (d *desk) query(ctx context.Context, ref, sql string) (row lastRow, err error) {
	_, err = d.Client.SQL(ctx, d.Ref.At(ref), wire.SQLRequest{Query: sql}, &row)
	return row, err
}

func TestABackfillReachesTwoTablesWhileAReaderSeesNoMix(t *testing.T) {
	d := newDesk(t)
	check.Value(d.query(t.Context(), "main", `CREATE TABLE prices (id INT PRIMARY KEY, day INT, price INT);
		INSERT INTO prices SELECT i, i % 7, CASE WHEN i >= 500 THEN i END FROM range(5000) t(i)`))(t)
	d.derive("daily", "SELECT day, sum(price) AS total FROM prices GROUP BY day")
	d.derive("total.parquet", "SELECT sum(total) AS total FROM daily")
	const sums = "SELECT (SELECT sum(price) FROM prices), (SELECT sum(total) FROM daily), (SELECT total FROM total)"
	seen := map[string]bool{}
	var mu sync.Mutex
	look := func(ctx context.Context) error {
		row, err := d.query(ctx, "main@", sums)
		if err == nil && (row[0] != row[1] || row[1] != row[2]) {
			return fmt.Errorf("a reader has seen the mix %v", row)
		} else if err == nil {
			mu.Lock()
			defer mu.Unlock()
			seen[row[0]] = true
		}
		return err
	}
	d.onStart = func(string) { check.OK(t, look(t.Context())) } // between the steps, whatever the timing
	done := make(chan struct{})
	var reader errgroup.Group
	reader.Go(func() (err error) {
		for err == nil {
			select {
			case <-done:
				return look(t.Context())
			default:
				err = look(t.Context())
			}
		}
		return err
	})
	const rounds = 5
	for round := 1; round <= rounds; round++ {
		before := d.head()
		check.Value(d.query(t.Context(), "main", fmt.Sprintf("UPDATE prices SET price = id WHERE price IS NULL AND id < %d", 100*round)))(t)
		out := check.Value(d.repro())(t)
		check.Equal(t, []any{out.Commit.Parents, out.Taken, d.started}, []any{[]string{before}, []string{"prices/"}, []string{"daily/", "total.parquet"}})
	}
	close(done)
	check.OK(t, reader.Wait())
	check.Equal(t, []any{len(seen), seen[fmt.Sprint(4999*5000/2)], len(d.plan())}, []any{rounds + 1, true, 0})
}

// meet is a script that goes on only once another has come that far too, if a file says so.
func meet(t *testing.T) (script func(own, other string) string, arm func()) {
	dir := t.TempDir()
	return func(own, other string) string {
			return fmt.Sprintf("if [ -e %[1]s/armed ]; then touch %[1]s/%[2]s; until [ -e %[1]s/%[3]s ]; do sleep 0.01; done; fi; ", dir, own, other)
		}, func() {
			check.OK(t, os.WriteFile(dir+"/armed", nil, 0o666))
		}
}

func TestIndependentCommandsRunSideBySide(t *testing.T) {
	for _, inCopy := range []bool{true, false} {
		d := newDesk(t)
		d.commit("n.csv", "n\n1\n")
		d.derive("twice.csv", "SELECT 2 * n AS n FROM n")
		d.clone()
		script, arm := meet(t)
		d.shell(script("a", "b")+"tail -n 1 twice.csv > a", "a", "twice.csv")
		d.shell(script("b", "a")+"head -n 1 twice.csv > b", "b", "twice.csv")
		d.shell("cat a b > both", "both", "a", "b")
		d.shell("cat b > after-b", "after-b", "b")
		if arm(); inCopy {
			d.write("n.csv", "n\n21\n")
		} else {
			d.Copy = nil
			d.lake.Put("n.csv", "n\n21\n")
		}
		out := check.Value(d.repro())(t)
		check.Equal(t, []any{d.lake.Get("both"), out.Skipped, len(d.local())}, []any{"42\nn\n", []string{"after-b"}, 0})
	}
}

func TestAFailureEndsTheOtherCommandsAndTheirChildren(t *testing.T) {
	d := newDesk(t)
	d.commit("in", "1")
	d.clone()
	script, arm := meet(t)
	d.shell(script("a", "b")+"grep 1 in > a", "a", "in")
	d.shell("cp in b; grep 1 in || { (trap '' TERM; while :; do echo late >> b; sleep 0.01; done) > /dev/null 2>&1 & }; "+script("b", "a")+"wait", "b", "in")
	arm()
	d.write("in", "2")
	before := d.head()
	_, err := d.repro()
	check.Equal(t, fmt.Sprint(err), "nothing was committed, as a could not be made: the command has failed with exit status 1")
	check.Equal(t, []any{d.head(), d.read("a"), d.read("b"), d.read("in"), len(d.local())}, []any{before, "1\n", "1", "2", 1})
}

func TestOthersWorkDuringARebuildIsKept(t *testing.T) {
	d := newDesk(t)
	d.commit("in", "1")
	d.clone()
	d.shell("cat in > out", "out", "in")
	d.write("in", "2")
	d.onStart = func(string) {
		d.commit("theirs", "committed")
		d.lake.Put("staged", "not yet")
	}
	check.Value(d.repro())(t)
	check.Equal(t, []string{d.read("theirs"), d.read("out"), d.lake.Get("staged")}, []string{"committed", "2", "not yet"})

	// If they have changed the same input, nothing lands.
	d.write("in", "3")
	d.onStart = func(string) { d.commit("in", "theirs") }
	_, err := d.repro()
	check.Equal(t, []any{strings.HasPrefix(fmt.Sprint(err), "someone else has changed in meanwhile"), d.lake.Get("out"), d.read("out"), d.read(d.Copy.Saved[0].To)}, []any{true, "2", "2", "3"})
}

func TestNothingThatIsMovedAwayIsLost(t *testing.T) {
	d := newDesk(t)
	d.commit("raw/a", "1")
	d.commit("raw/b", "1")
	d.clone()
	saved := func() (all []string) {
		for _, s := range d.Copy.Saved {
			all = append(all, s.Path)
		}
		return all
	}
	d.write(workcopy.IgnoreFile, "*.ckpt\n")
	for i, name := range []string{"out/best.ckpt", "out/.git", "out/best.ckpt"} {
		check.OK(t, os.MkdirAll(filepath.Join(d.Dir, "out"), 0o777))
		d.write(name, name)
		d.shell(fmt.Sprint("cat raw/* > out/", i), "out/", "raw")
	}
	check.Equal(t, saved(), []string{"out", "out", "out"})
	check.Equal(t, []string{d.read(d.Copy.Saved[0].To + "/best.ckpt"), d.read(d.Copy.Saved[1].To + "/.git")}, []string{"out/best.ckpt", "out/.git"})

	// The user writes to an input while an older version stands in its place.
	d.Copy.Saved = nil
	d.write("raw/a", "mine")
	d.onStart = func(string) { d.write("raw/new", "new") }
	check.OK(t, d.Verify(t.Context(), d.head(), check.Value(d.Client.Steps(t.Context(), d.Ref))(t), "", func(wire.Reproduced) {}))
	check.Equal(t, []any{saved(), d.read(d.Copy.Saved[0].To), d.read("raw/a")}, []any{[]string{"raw/new"}, "new", "mine"})
}

func TestACommandRunsAgainIfItsOutputOrItsScriptHasChanged(t *testing.T) {
	d := newDesk(t)
	d.clone()
	script := filepath.Join(t.TempDir(), "far.sh")
	for _, change := range []func(){
		func() { check.OK(t, os.WriteFile(script, []byte("echo 1 > out"), 0o666)) },
		func() { check.OK(t, os.Remove(filepath.Join(d.Dir, "out"))) },
		func() { d.write("out", "edited") },
		func() { check.OK(t, os.WriteFile(script, []byte("echo 1 >out"), 0o666)) },
	} {
		change()
		d.started = nil
		d.shell("sh "+script, "out")
		d.shell("sh "+script, "out")
		check.Equal(t, []any{d.started, d.read("out"), len(d.local())}, []any{[]string{"out"}, "1\n", 0})
	}
	check.OK(t, os.Remove(filepath.Join(d.Dir, "out")))
	check.Value(d.repro())(t)
	check.Equal(t, d.read("out"), "1\n")
}

func TestAQueryOfHistoryFollowsItsBranchAndIsReproduced(t *testing.T) {
	d := newDesk(t)
	d.commit("other", "1")
	d.commit("t.csv", "n\n1\n")
	d.derive("head.csv", "FROM t AS OF 'HEAD'")
	d.derive("new.csv", "FROM diff(t, '"+check.Value(d.Client.Resolve(t.Context(), d.Ref.At("main~2")))(t).ID+"', 'main')")
	d.derive("past.csv", "SELECT count(*) AS n FROM history(t)")
	check.Value(d.query(t.Context(), "main", "CREATE TABLE copy AS FROM t; CALL varve_commit('-m', 'copy')"))(t)
	d.commit("t.csv", "n\n2\n")
	check.Equal(t, len(d.plan()), 4)
	for range 2 {
		same := 0
		check.OK(t, d.Verify(t.Context(), d.head(), check.Value(d.Client.Steps(t.Context(), d.Ref))(t), "", func(o wire.Reproduced) {
			same += map[bool]int{true: 1}[o.Same]
		}))
		check.Equal(t, same, 4)
		d.lake.Put("t.csv", "n\n3\n")
		check.Value(d.repro())(t)
	}
}

func TestAnOutputIsReplacedWhole(t *testing.T) {
	d := newDesk(t)
	d.commit("out/old", "1")
	d.clone()
	d.write(workcopy.IgnoreFile, "*.log\n")
	paths := func() (all []string) {
		for _, f := range check.Value(d.Client.Files(t.Context(), d.Ref.WithPath("out"), "", false))(t) {
			all = append(all, f.Path)
		}
		return all
	}
	d.shell("mkdir out/deep; echo > out/deep/new; echo > out/run.log; ln -s deep out/latest", "out/")
	check.Equal(t, paths(), []string{"out/deep/new"})
	d.shell("echo > out", "out")
	check.Equal(t, paths(), []string{"out"})
	d.derive("t", "SELECT 1 AS a")
	d.derive("t", "SELECT 'x' AS b")
	check.Equal(t, check.Value(d.query(t.Context(), "main", "FROM t"))(t), lastRow{"x"})
}

func TestAQueryGivesTheSameBytesEachTime(t *testing.T) {
	d := newDesk(t)
	check.Value(d.query(t.Context(), "main", "CREATE TABLE t AS SELECT hash(i) % 1000 AS g, 1 / (1 + hash(i + 1) % 997) AS x FROM range(400000) r(i)"))(t)
	outputs := []string{"a.parquet", "b.csv.gz", "c.jsonl", "d"}
	for _, path := range outputs {
		d.derive(path, "SELECT g, sum(x) AS x FROM t GROUP BY g")
	}
	var same []string
	steps := check.Value(d.Client.Steps(t.Context(), d.Ref))(t)
	check.OK(t, d.Verify(t.Context(), d.head(), steps, "", func(o wire.Reproduced) {
		if o.Same {
			same = append(same, strings.TrimSuffix(o.Path, "/"))
		}
	}))
	check.Equal(t, same, outputs)
}

func TestMetricsAreReadAsTheyAreUsuallyWritten(t *testing.T) {
	at := &site{top: t.TempDir()}
	for text, want := range map[string]string{
		"\uFEFF{\n\t\"a\": {\"b\": 1.5},\r\n\t\"c\": null, \"d\": [true, \"x\"]}": "map[a.b:1.5 d.0:true d.1:x]",
		`{"loss": NaN, "n": 3}`:                                       "map[loss:NaN n:3]",
		"loss: .inf\n1: {2: x}\nday: 2026-01-02":                      "map[1.2:x day:2026-01-02T00:00:00Z loss:+Inf]",
		`{"a": 1, "curve": [` + strings.Repeat("1,", maxList) + `1]}`: "map[a:1]",
		"0.93": "it must be names and values", "": "it has no values",
	} {
		check.OK(t, os.WriteFile(at.top+"/m", []byte(text), 0o666))
		got, err := at.readMetrics("m")
		if fmt.Sprint(got) != want && !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v and %v, want %s", text, got, err, want)
		}
	}
}
