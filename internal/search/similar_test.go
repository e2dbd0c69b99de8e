package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/sketch"
	"varve.example/varve/internal/wire"
)

const header = "id,name,city\n"

// people returns the rows from one id up to another.
func people(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "%d,n%x,c%d\n", i, uint32(i)*2654435761, i%97)
	}
	return b.String()
}

func (f fixture) similarIn(scopes []Scope, path string) []wire.Similar {
	f.Helper()
	f.search("anything") // which has more patience
	at := check.Value(f.Snapshot(ctx, "main"))(f)
	o := repo.Object{Path: path, Entry: check.Value(at.Get(ctx, path))(f)}
	return check.Value(f.index.Similar(ctx, scopes, f.Repo, at, o))(f)
}

func shares(found []wire.Similar) (lines []string) {
	for _, s := range found {
		lines = append(lines, fmt.Sprintf("%s/%s %.2f %.2f %s", s.Repository, s.Path, s.Share, s.OtherShare, s.Method))
	}
	return lines
}

func (f fixture) similar(path string) []string {
	f.Helper()
	return shares(f.similarIn(f.scopes(), path))
}

func TestTablesAreAlikeByTheirRows(t *testing.T) {
	f := setup(t)
	all := header + people(0, 100)
	source := f.save("", "all.csv="+all, "unrelated.csv="+header+people(500, 600))
	reversed := strings.Fields(people(0, 100))
	slices.Reverse(reversed)
	var turned, objects string
	for _, line := range reversed {
		cells := strings.Split(line, ",")
		turned += fmt.Sprintf("\"%s\";%s;%s\r\n", cells[2], cells[0], cells[1])
		objects += fmt.Sprintf(`{"id": %s, "name": %q, "city": %q}`+"\n", cells[0], cells[1], cells[2])
	}
	other := f.create("other")
	derived := other.save("", "subset.csv="+header+people(10, 20), "more.csv="+header+people(6, 206), "copy.csv="+all,
		"turned.csv=\ufefftown;no;who\r\n"+turned, "objects.jsonl="+objects, "p.parquet="+asParquet(t, reversed))
	check.Equal(t, slices.Sorted(slices.Values(f.similar("all.csv"))), []string{
		"other/copy.csv 1.00 1.00 bytes", "other/more.csv 0.94 0.47 lines", "other/objects.jsonl 1.00 1.00 lines",
		"other/p.parquet 1.00 1.00 lines", "other/subset.csv 0.10 1.00 lines", "other/turned.csv 1.00 1.00 lines",
	})
	check.Equal(t, other.similarIn(f.scopes(), "subset.csv")[0], wire.Similar{
		Repository: "lake", Path: "all.csv", CommitID: source.ID.String(), Time: source.Time, OwnTime: derived.Time, Share: 1, OtherShare: 0.1, Method: wire.ByLines,
	})
	check.Equal(t, f.similar("unrelated.csv"), nil)
}

func TestTablesWithOtherColumnsOrSpellingsAreAlike(t *testing.T) {
	f := setup(t)
	for _, table := range [][2]string{
		{"source.csv=id,place,sum,day,code", "%[1]d,Zürich %[1]d,%[1]d.50,2026-03-01,n%[2]x"},
		{"resaved.csv=id;place;sum;day;code", "%[1]d.0;Zu\u0308rich %[1]d;%[1]d,5;2026-03-01;n%[2]x"},
		{"wider.csv=id,place,sum,day,code,more", "%[1]d,Zürich %[1]d,%[1]d.50,2026-03-01,n%[2]x,added%[1]d"},
		{"narrower.csv=id,place,sum", "%[1]d,Zürich %[1]d,%[1]d.50"},
		{"unrelated.csv=id,place,sum,day,code", "%[1]d,Bern %[1]d,%[1]d.75,2026-03-01,m%[2]x"},
	} {
		text := table[0] + "\n"
		for i := range 100 {
			text += fmt.Sprintf(table[1]+"\n", i+100, i*7919)
		}
		f.save("", text)
	}
	check.Equal(t, f.similar("source.csv"), []string{"lake/resaved.csv 1.00 1.00 lines", "lake/wider.csv 1.00 0.80 cells", "lake/narrower.csv 0.50 1.00 cells"})
}

func TestAFewRowsAreFoundInAHugeTable(t *testing.T) {
	f := setup(t)
	f.save("", "huge.csv="+header+people(0, 3*sketch.MaxHashes), "few.csv="+header+people(7000, 7030), "strange.csv="+header+people(900_000, 900_030))
	check.Equal(t, f.similar("few.csv"), []string{"lake/huge.csv 1.00 0.00 lines"})
	check.Equal(t, f.similar("huge.csv"), []string{"lake/few.csv 0.00 1.00 lines"})
}

func TestTextsAreAlikeByTheirLines(t *testing.T) {
	f := setup(t)
	f.save("", "a.log="+people(0, 40), "b.txt="+strings.ReplaceAll(people(20, 40), "\n", "\r\n"), "c.json={\n}\n[\n]\n1,\n2,\n3,\n4\n", "d.json={\n}\n[\n]\n1,\n2,\n3,\n5\n", "e=1", "f=1")
	check.Equal(t, f.similar("b.txt"), []string{"lake/a.log 1.00 0.50 lines"})
	check.Equal(t, f.similar("c.json"), nil)
	check.Equal(t, f.similar("e"), nil)
}

func TestBinariesAreAlikeByTheirChunks(t *testing.T) {
	f := setup(t)
	model := string(check.Noise(1, 8<<20))
	f.save("", "model.bin="+model, "noise.bin="+string(check.Noise(2, 8<<20)))
	plain := f
	plain.Repo = check.Value(f.lake.Catalog.Create(ctx, repo.Info{Name: "plain", Layout: repo.Plain}, "admin", false))(t)
	plain.save("", "tuned.bin=\x00shifted"+model[:6<<20]+string(check.Noise(3, 2<<20)))
	found := plain.similarIn(f.scopes(), "tuned.bin")
	check.Equal(t, len(found), 1)
	if s := found[0]; s.Path != "model.bin" || s.Method != wire.ByChunks || s.Share < 0.68 || s.Share > 0.8 {
		t.Errorf("three quarters are shared, but it found %+v", s)
	}
	start := model[:12<<10]
	f.save("", "a.tiff="+start+string(check.Noise(4, 100<<10)), "b.tiff="+start+string(check.Noise(5, 100<<10)))
	check.Equal(t, f.similar("a.tiff"), nil)
}

func TestTheVersionThatSharesMostIsNamed(t *testing.T) {
	f := setup(t)
	var commits []*repo.Commit
	for day := range 3 * maxVersions {
		commits = append(commits, f.save("", "daily.csv="+header+people(10*day, 10*day+30)))
	}
	f.save("", "daily.csv")
	// It is not committed, and so not in the index.
	check.Value(f.Put(ctx, "main", "mine.csv", repo.Body{Reader: strings.NewReader(header + people(21, 49))}, repo.Attributes{}, repo.Condition{}))(t)
	found := f.similarIn(f.scopes(), "mine.csv")
	check.Equal(t, shares(found), []string{"lake/daily.csv 1.00 0.93 lines"})
	check.Equal(t, found[0].CommitID, commits[2].ID.String())
}

func TestSimilarShowsOnlyWhatMayBeRead(t *testing.T) {
	f := setup(t)
	rows := "=" + header + people(0, 20)
	f.save("", "mine.csv"+rows, "open.csv"+rows, "closed.csv"+rows)
	fork := f.fork("copy")
	f.save("", "later.csv"+rows)
	check.Equal(t, fork.similar("mine.csv"), []string{"copy/closed.csv 1.00 1.00 bytes", "copy/open.csv 1.00 1.00 bytes", "lake/later.csv 1.00 1.00 bytes"})
	scope := f.scopes()[0]
	scope.Reads = func(path string) bool { return path != "closed.csv" }
	check.Equal(t, shares(fork.similarIn([]Scope{scope}, "mine.csv")), []string{"copy/open.csv 1.00 1.00 bytes"})
	scope.Paths = false
	check.Equal(t, fork.similarIn([]Scope{scope}, "mine.csv"), nil)
}
