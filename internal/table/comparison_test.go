package table_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
)

func TestMain(m *testing.M) {
	table.WorkerMain()
	m.Run()
}

func TestAFolderWithAnEmptyDeltaLogIsComparedByItsFiles(t *testing.T) {
	ctx, tables := t.Context(), table.New(t.TempDir(), table.Config{})
	config := lake.Config{FS: vfs.NewMem(), Path: "data", Log: slog.New(slog.DiscardHandler)}
	config.Homes.Derived = tables.HeedPurges
	l := check.Value(config.Open(ctx))(t)
	t.Cleanup(func() { check.OK(t, l.Close()) })
	check.OK(t, tables.Start())
	t.Cleanup(tables.Close)
	r := check.Value(l.Catalog.Create(ctx, repo.Info{Name: "lake"}, "admin", false))(t)
	for path, data := range map[string]string{"sales/_delta_log/": "", "sales/_delta_log/.DS_Store": "x", "sales/part-0.csv": "id,n\n1,2\n3,4\n"} {
		check.Value(r.Put(ctx, "main", path, repo.Body{Reader: strings.NewReader(data)}, repo.Attributes{}, repo.Condition{}))(t)
	}

	c := table.Comparison{Repo: r, Left: "main", Right: "main$", May: func(string) error { return nil }}
	diff := check.Value(tables.Rows(ctx, c, table.Query{Path: "sales", Limit: 10}))(t)
	check.Equal(t, diff.Added, 2)
}
