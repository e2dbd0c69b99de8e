package chart_test

import (
	"flag"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/clienttest"
	"varve.example/varve/internal/plot/plottest"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/wire"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	_ = flag.Set("rapid.seed", "1") // the command line may still override these
	_ = flag.Set("rapid.checks", "40")
	m.Run()
}

// fixture is a server with a repository named lake.
type fixture struct {
	*clienttest.Lake
	t *testing.T
}

func start(t *testing.T) fixture {
	t.Parallel()
	return fixture{clienttest.New(t), t}
}

func (x fixture) ask(q wire.ChartRequest) (wire.Charts, error) {
	return x.Direct.Charts(x.t.Context(), clienttest.Main(q.Path), q)
}

// charts returns an answer whose figures have all been vetted.
func (x fixture) charts(q wire.ChartRequest) wire.Charts {
	x.t.Helper()
	found := check.Value(x.ask(q))(x.t)
	for _, c := range found.Charts {
		plottest.Read(x.t, c.SVG)
	}
	return found
}

// best returns the words in the first chart.
func (x fixture) best(q wire.ChartRequest) plottest.Figure {
	x.t.Helper()
	found := x.charts(q)
	if len(found.Charts) == 0 {
		x.t.Fatalf("no chart for %+v", q)
	}
	return plottest.Read(x.t, found.Charts[0].SVG)
}

func (x fixture) commit() {
	check.Value(x.Direct.Commit(x.t.Context(), clienttest.Main(""), wire.CommitCreation{Note: wire.Note{Message: "m"}}))(x.t)
}

// named writes each chart as "kind x y series".
func named(found wire.Charts) (all []string) {
	for _, c := range found.Charts {
		all = append(all, strings.Join(strings.Fields(c.Kind+" "+c.X+" "+c.Y+" "+c.Series), " "))
	}
	return all
}

// noise is SQL for a number from 0 to 1, which depends on the column i and on a seed.
func noise(seed string) string { return "(hash(i || '" + seed + "') % 10000 / 10000)" }
