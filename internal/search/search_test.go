package search

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/wire"
)

func TestEveryKindIsFoundTheBestFirst(t *testing.T) {
	f := setup(t).create("prices")
	check.OK(t, f.EditMetadata(ctx, map[string]string{"about": "list prices"}, nil))
	f.write("main", repo.Note{Committer: "bo.prices", Message: "Backfill\n\nThe prices were null", Metadata: map[string]string{"job": "prices"}},
		"prices.csv=id,unitPrices\n1,2\n", "prices/old.bin?from:prices-api=x", "caprices.txt=x", "other=x")
	check.Value(f.CreateBranch(ctx, "fix-prices", "main", false))(t)
	check.Value(f.CreateTag(ctx, "prices", "main"))(t)
	f.finds("prices",
		"repository prices/", "tag prices/ prices", "metadata prices/ job=prices", "path prices/prices.csv", "path prices/prices/old.bin",
		"branch prices/ fix-prices", "commit prices/ The prices were null", "author prices/ bo.prices",
		"metadata prices/prices/old.bin from=prices-api", "column prices/prices.csv unitPrices", "metadata prices/ about=list prices", "path prices/caprices.txt")
	check.Equal(t, brief(f.search("prices", wire.HitColumn, wire.HitTag)), []string{"tag prices/ prices", "column prices/prices.csv unitPrices"})
	f.finds("created")
}

func TestWordsMatchAsPeopleTypeThem(t *testing.T) {
	f := setup(t)
	paths := []string{"Zürich/Straße.txt", "CustomerID.txt", "HTTPServer.log", "東京都の人口.txt", "2026-03-01.txt", "2026-0301.txt", "a\x00b\x1b[31m.txt"}
	for _, path := range paths {
		f.save("", path+"=x")
	}
	for range 2 { // without postings, and then with them
		for query, want := range map[string]int{
			"zurich": 0, "ZU\u0308RICH strasse": 0, "customer_id": 1, `"customer id"`: 1, "cust*": 1, "stom": 1, "id": 1, "server": 2, "人口": 3, "京": 3, "2026/03/01": 4, "31m": 6,
		} {
			f.finds(query, "path lake/"+paths[want])
		}
		for _, query := range []string{`"id customer"`, "zurich server", "om", "merid", "20260301"} {
			f.finds(query)
		}
		f.save("", numbered("pad/%dk=x", looseDocs)...)
	}
}

func TestBadQueriesNameTheCause(t *testing.T) {
	f := setup(t)
	for words, q := range map[string]Query{
		"no letter or digit": {Text: `"*" -`}, "1024 bytes": {Text: strings.Repeat("a", 1025)}, "16 words": {Text: strings.Repeat("a ", 17)},
		"first 10000": {Text: "a", Skip: maxHits}, "earlier than since": {Text: "a", Since: time.Unix(2, 0), Until: time.Unix(1, 0)},
	} {
		_, err := f.index.Search(ctx, f.scopes(), q)
		check.Kind(t, err, fault.Invalid, words)
	}
}

func TestAHitSaysWhereItLives(t *testing.T) {
	f := setup(t)
	f.save("first", "stock.csv=sku,weight\n1,2\n")
	check.Value(f.CreateTag(ctx, "v1", "main"))(t)
	check.Value(f.CreateBranch(ctx, "dev", "main", false))(t)
	f.save("more", "stock.csv=sku,weight\n1,2\n3,4\n")
	f.write("dev", repo.Note{Message: "side"}, "notes?state:draft=x")
	f.save("rename", "stock.csv=sku,mass\n1,2\n")
	f.lives("weight", "added by first, removed by rename; [dev] [v1] false")
	f.lives("sku", "added by first; [main dev] [v1] false")
	f.lives("notes", "added by side; [dev] [] false")
	check.Value(f.Merge(ctx, repo.Merge{Source: "dev", Dest: "main", Note: repo.Note{Message: "join"}}))(t)
	check.OK(t, f.DeleteBranch(ctx, "dev"))
	f.lives("notes", "added by side; [main] [] false")
	f.lives("side", "; [main] [] false")
	f.save("drop", "stock.csv", "notes?state:final=x")
	f.lives("stock", "added by first, removed by drop; [] [v1] true")
	f.lives("mass", "added by rename, removed by drop; [] [] true")
	f.lives("draft", "added by side, removed by drop; [] [] true")
	f.lives("state", "added by side; [main] [] false")
}

func TestFiltersSeeEveryChange(t *testing.T) {
	f := setup(t)
	day := func(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.UTC) }
	f.write("main", repo.Note{Committer: "ana@example.com", Time: day(1)}, "report=1")
	f.write("main", repo.Note{Committer: "bo", Time: day(2)}, "report=2")
	f.write("main", repo.Note{Committer: "cy", Time: day(3)}, "report")
	for want, q := range map[string]Query{
		"added ana@example.com": {Author: "ANA"}, "changed bo": {Until: day(2)}, "removed cy": {Since: day(2)}, "": {Author: "bo", Since: day(3)},
	} {
		q.Text = "report"
		got := ""
		for _, h := range f.searchIn(f.scopes(), q).Hits {
			got += h.Version.Change + " " + h.Version.Author
		}
		check.Equal(t, got, want)
	}
}

func TestOnlyWhatARefLeadsToIsFound(t *testing.T) {
	f := setup(t)
	check.Value(f.CreateBranch(ctx, "hidden", "main", true))(t)
	check.Value(f.CreateBranch(ctx, "brief", "main", false))(t)
	f.write("hidden", repo.Note{}, "trial-one=x")
	gone := f.write("brief", repo.Note{}, "trial-two=x")
	check.Value(f.Put(ctx, "main", "trial-three", repo.Body{Reader: strings.NewReader("x")}, repo.Attributes{}, repo.Condition{}))(t)
	f.finds("trial", "path lake/trial-two")
	check.OK(t, f.DeleteBranch(ctx, "brief"))
	f.finds("trial")
	check.Value(f.CreateTag(ctx, "kept", gone.ID.String()))(t)
	f.finds("trial", "path lake/trial-two")
}

// rows counts those of the index, by their table.
func (f fixture) rows(table byte) (n int) {
	check.OK(f, f.index.use(ctx, func(ctx context.Context, e *edition) error {
		return e.read(ctx, func(t *tx) {
			for _, l := range []lane{names, contents} {
				for _, store := range t.stores(l) {
					for range t.under(area{l, store}.key(table)) {
						n++
					}
				}
			}
		})
	}))
	return n
}

func TestForksShareAnIndexAndNothingElse(t *testing.T) {
	f := setup(t)
	f.save("", "data-shared.csv=id\n1\n")
	f.finds("data", "path lake/data-shared.csv")
	events, fork := f.rows(eventRow), f.fork("copy")
	check.Equal(t, kin(f.search("data")), []string{"path lake/data-shared.csv [{copy false}] 1"})
	check.Equal(t, f.rows(eventRow), events)

	later := f.save("", "data-later=x", "data-shared.csv")
	fork.save("", "data-own=x")
	inFork := func() []wire.Hit { return f.searchIn(f.scopes()[:1], Query{Text: "data"}).Hits }
	check.Equal(t, brief(inFork()), []string{"path copy/data-own", "path copy/data-shared.csv"})
	check.Equal(t, life(inFork()[1]), "added by ; [main] [] false")

	check.OK(t, fork.Receive(ctx, f.Repo, []digest.ID{later.ID}, nil))
	check.Value(fork.Merge(ctx, repo.Merge{Source: later.ID.String(), Dest: "main"}))(t)
	check.OK(t, f.Delete(ctx))
	f.finds("data", "path copy/data-own", "path copy/data-later", "path copy/data-shared.csv")

	check.OK(t, fork.Delete(ctx))
	f.create("lake").finds("data")
	check.Equal(t, f.rows(commitRow)+f.rows(stateRow), 2)
	check.Equal(t, f.rows(pageRow), 0)
}

// kin returns each hit with its relatives, and their count.
func kin(hits []wire.Hit) []string {
	lines := brief(hits)
	for i, h := range hits {
		lines[i] += fmt.Sprint(" ", h.Relatives, " ", h.RelativeCount)
	}
	return lines
}

func TestRelativesHaveOneHitBetweenThem(t *testing.T) {
	f := setup(t)
	f.write("main", repo.Note{Committer: "wage.clerk", Message: "Load wages"}, "wages.csv=id,wage\n1,2\n")
	check.Value(f.CreateTag(ctx, "wage-day", "main"))(t)
	one, two := f.fork("one"), f.fork("two")
	one.save("", "wages.csv")
	two.save("", "wage-own=x")
	f.save("", "wage-later=x", "wages.csv=id,wage\n1,3\n")
	both, gone := " [{one false} {two false}] 2", " [{one true} {two false}] 2"
	check.Equal(t, kin(f.search("wage")), []string{
		"column lake/wages.csv wage" + gone, "path lake/wage-later [] 0", "path two/wage-own [] 0", "tag lake/ wage-day" + both,
		"author lake/ wage.clerk" + both, "commit lake/ Load wages" + both, "path lake/wages.csv" + gone,
	})

	// Each repository counts only for what the caller may see of it.
	scopes := f.scopes()
	scopes[0].Reads, scopes[1].Tags, scopes[2].Commits, scopes[2].Paths = func(string) bool { return false }, false, false, false
	check.Equal(t, kin(f.searchIn(scopes, Query{Text: "wage"}).Hits), []string{
		"column one/wages.csv wage [] 0", "path lake/wage-later [] 0", "tag lake/ wage-day [{two false}] 1",
		"author lake/ wage.clerk [{one false}] 1", "commit lake/ Load wages [{one false}] 1", "path lake/wages.csv [{one true}] 1",
	})

	for _, name := range numbered("more%d", maxRelatives) {
		f.fork(name)
	}
	h := f.search("wages.csv")[0]
	check.Equal(t, []int{len(h.Relatives), h.RelativeCount}, []int{maxRelatives, maxRelatives + 2})
}

func TestAMigratedIdShowsNothingOfARelative(t *testing.T) {
	f := setup(t)
	fork, id, root := f.fork("copy"), digest.Of([]byte("claimed")), check.Value(f.Branch(ctx, "main"))(t)
	for message, r := range map[string]fixture{"memo secret": f, "memo harmless": fork} {
		check.OK(t, r.Adopt(ctx, repo.Record{ID: id, Parents: []digest.ID{root.Commit}, Note: repo.Note{Message: message, Time: time.Unix(1, 0)}}))
		check.Value(r.CreateTag(ctx, "t", id.String()))(t)
	}
	f.finds("memo", "commit lake/ memo secret", "commit copy/ memo harmless")
}

func TestWhatIsHiddenLeavesNoTrace(t *testing.T) {
	f := setup(t)
	f.save("pay day", "open/a.csv?pay:1=pay,id\n1,2\n")
	check.Value(f.CreateTag(ctx, "pay", "main"))(t)
	scope := f.scopes()[0]
	scope.Commits, scope.Tags, scope.Reads = false, false, func(path string) bool { return strings.HasPrefix(path, "open/") }
	q := Query{Text: "pay", Limit: 2}
	before := f.searchIn([]Scope{scope}, q)
	check.Equal(t, brief(before.Hits), []string{"metadata lake/open/a.csv pay=1", "column lake/open/a.csv pay"})
	check.Equal(t, []any{before.More, before.Hits[0].Tags, before.Hits[0].Version.Author, before.Hits[0].History[0].Subject}, []any{false, []string(nil), "", ""})

	f.save("pay", numbered("closed/%d.csv?pay:2=pay\n1\n", 300)...)
	f.create("pay").save("pay", "pay=x")
	check.Equal(t, f.searchIn([]Scope{scope}, q), before)
	check.Equal(t, len(f.searchIn([]Scope{scope}, Query{Text: "pay", Author: "ana"}).Hits), 0)
	scope.Paths = false
	check.Equal(t, len(f.searchIn([]Scope{scope}, q).Hits), 0)
}

func gzipped(t testing.TB, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	check.Value(w.Write([]byte(text)))(t)
	check.OK(t, w.Close())
	return b.String()
}

// asParquet returns a file of the columns c0, c1 and so on.
func asParquet(t testing.TB, lines []string) string {
	var b bytes.Buffer
	w := check.Value(parquet.CreateText(&b, strings.Count(lines[0], ",")+1))(t)
	for _, line := range lines {
		check.OK(t, w.Write(bytes.Split([]byte(line), []byte(","))))
	}
	check.OK(t, w.Finish())
	return b.String()
}

func TestColumnsOfEveryKindOfTable(t *testing.T) {
	t.Parallel()
	for _, readSize := range []int64{DefaultReadSize, 1} {
		f := open(t, Settings{ReadSize: readSize}, lake.Config{})
		long := people(0, 40_000)
		f.save("load",
			"a.csv=Report\n\nid;zone one\r\n1;2\r\n3;4\r\n", "b.jsonl={\"id\": 1}\n{\"zone_two\": 2}\n", "c.tsv.gz="+gzipped(t, "zone3\tid\n1\t2\n"),
			"d.csv=id,name,zone4\n"+long, "e.csv.gz="+gzipped(t, "id,name,zone5\n"+long), "f.parquet="+asParquet(t, strings.Fields(long)),
			"g/zone6%3Deu/part-0.csv=id,n\n1,2\n", "g/zone6%3Dus/part-0.csv=id,n\n1,2\n", "g/_SUCCESS=",
			"h.dat=x|y\nid|zone7\n1|2\n", "_varve/tables/h.yaml=path: h.dat\nformat: csv\nseparator: '|'\nheader_line: 2\n",
			"bad.parquet=PAR1 zone8 is no footer PAR1", "zip.csv=PK\x03\x04zone9,and more bytes", "empty.csv=")
		check.Equal(t, brief(f.search("zone", wire.HitColumn)), []string{
			"column lake/a.csv zone one", "column lake/b.jsonl zone_two", "column lake/c.tsv.gz zone3", "column lake/d.csv zone4",
			"column lake/e.csv.gz zone5", "column lake/g/ zone6", "column lake/h.dat zone7",
		})
		check.Equal(t, brief(f.search("c2", wire.HitColumn)), []string{"column lake/f.parquet c2"})
		f.save("halve", "g/zone6%3Deu/part-0.csv")
		check.Equal(t, life(f.search("zone6", wire.HitColumn)[0]), "added by load; [main] [] false")
		f.save("empty", "g/zone6%3Dus/part-0.csv")
		check.Equal(t, life(f.search("zone6", wire.HitColumn)[0]), "added by load, removed by empty; [] [] true")
	}
}

func TestATableRanksAboveItsFilesAndVarvesOwnComeLast(t *testing.T) {
	f := setup(t)
	f.save("load", "prices/part-0.csv=id\n1\n", "old/prices.csv=id\n1\n", "caprices=x")
	check.Value(f.CreateTag(ctx, "v1", "main"))(t)
	f.save("declare", "_varve/tables/prices.yaml=path: prices\n", "_varve/lineage/prices/x.yaml=x", "prices/part-1.csv=id\n2\n")
	for range 2 { // without postings, and then with them
		f.finds("prices", "table lake/prices/", "path lake/old/prices.csv", "path lake/prices/part-1.csv", "path lake/prices/part-0.csv",
			"path lake/caprices", "path lake/_varve/tables/prices.yaml", "path lake/_varve/lineage/prices/x.yaml")
		f.save("", numbered("pad/%dk.csv=id\n1\n", looseDocs)...)
	}
	tables := f.search("prices", wire.HitTable)
	check.Equal(t, brief(tables), []string{"table lake/prices/", "table lake/old/prices.csv"})
	check.Equal(t, life(tables[0]), "added by load; [main] [v1] false")
	f.save("drop", "prices/part-0.csv", "prices/part-1.csv")
	check.Equal(t, life(f.search("prices")[0]), "added by load, removed by drop; [] [v1] true")

	scopes := f.scopes()
	scopes[0].Reads = func(string) bool { return false }
	check.Equal(t, len(f.searchIn(scopes, Query{Text: "prices", Kinds: []string{wire.HitTable}}).Hits), 0)
}

func TestATablesHistoryIsThatOfTheFilesThatMayBeRead(t *testing.T) {
	f := setup(t)
	f.save("europe", "pay/zone%3Deu/part-0.csv=id,wage\n1,2\n")
	f.save("america", "pay/zone%3Dus/part-0.csv=id,wage\n3,4\n")
	check.Value(f.CreateTag(ctx, "v1", "main"))(t)
	f.save("more", "pay/zone%3Dus/part-1.csv=id,wage\n5,6\n")
	f.lives("wage", "added by europe; [main] [v1] false")
	scopes := f.scopes()
	scopes[0].Reads = func(path string) bool { return !strings.HasPrefix(path, "pay/zone=eu/") }
	check.Equal(t, life(f.searchIn(scopes, Query{Text: "wage"}).Hits[0]), "added by america; [main] [v1] false")
}

func TestColumnsGoWithTheirFilesWhateverWasDeclaredMeanwhile(t *testing.T) {
	f := setup(t)
	f.save("load", "a/one.csv=alpha\n1\n", "a/two.csv=beta\n1\n", "b/deep/one.csv=gamma\n1\n", "_varve/tables/b.yaml=path: b\n")
	f.save("declare", "_varve/tables/a.yaml=path: a\n", "_varve/tables/b.yaml")
	f.save("drop", "a/one.csv", "a/two.csv=delta\n1\n", "b/deep/one.csv")
	for _, column := range []string{"alpha", "beta", "gamma"} {
		f.lives(column, "added by load, removed by drop; [] [] true")
	}
	f.finds("delta", "column lake/a/ delta")
}

func TestTakingBackAFileRestoresItsTablesColumns(t *testing.T) {
	f := setup(t)
	f.save("load", "t/part-0.csv=id\n1\n")
	f.save("grow", "t/part-1.csv=id,plain\n1,2\n")
	check.Value(f.CreateBranch(ctx, "dev", "main", false))(t)
	f.write("dev", repo.Note{Message: "side"}, "t/part-1.csv=id,aside\n1,2\n")
	f.lives("aside", "added by side; [dev] [] false")
	f.save("slip", "t/part-2.csv=id,extra\n1,2\n")
	f.save("trim", "t/part-0.csv")
	f.lives("extra", "added by slip; [main] [] false")
	f.save("undo", "t/part-2.csv")
	for range 2 { // a commit at a time, and then all in one step
		f.lives("extra", "added by slip, removed by undo; [] [] true")
		f.lives("plain", "added by grow, removed by side, removed by slip, added by undo; [main] [] false")
		f.lives("aside", "added by side; [dev] [] false")
		check.OK(t, f.index.Rebuild())
	}
}

func TestPagesGoThroughALargeCommitInOrder(t *testing.T) {
	f := setup(t)
	f.save("", numbered("logs/%05d=x", maxHits+500)...)
	var got []string
	var last Found
	for more := true; more; more = last.More {
		last = f.searchIn(f.scopes(), Query{Text: "logs", Skip: len(got), Limit: 3000})
		got = append(got, brief(last.Hits)...)
	}
	check.Equal(t, got, numbered("path lake/logs/%05d", maxHits))
	check.Equal(t, last.Truncated, true)
	f.finds("10499", "path lake/logs/10499")
}

func TestHugeTextsAreClipped(t *testing.T) {
	f := setup(t)
	for range 20 {
		f.save("early " + strings.Repeat("é filler\n", 50_000) + "late")
	}
	check.Equal(t, brief(f.search("early")), slices.Repeat([]string{"commit lake/ early é filler"}, 20))
	f.finds("late")
}

func (f fixture) indexFiles(ending string) []string {
	return check.Value(filepath.Glob(filepath.Join(f.index.dir, "*"+ending)))(f)
}

func TestADamagedIndexIsBuiltAgain(t *testing.T) {
	f := setup(t)
	f.save("load", append(numbered("item/%04d=x", 3000), "t.csv=item_count\n1\n")...)
	want := f.search("item")
	overwrite := func(path string, at func(size int) int) {
		data := check.Value(os.ReadFile(path))(t)
		copy(data[at(len(data)):], bytes.Repeat([]byte{0x55}, len(data)/3+1))
		check.OK(t, os.WriteFile(path, data, 0o600))
	}
	for _, harm := range []struct {
		ending string
		do     func(path string)
	}{
		{".sst", func(path string) { overwrite(path, func(int) int { return 0 }) }},
		{".sst", func(path string) { overwrite(path, func(size int) int { return size / 3 }) }},
		{".sst", func(path string) { check.OK(t, os.Truncate(path, 10)) }},
		{".sst", func(path string) { check.OK(t, os.Remove(path)) }},
		{"MANIFEST*", func(path string) { overwrite(path, func(int) int { return 0 }) }},
		{"marker*", func(path string) { check.OK(t, os.Remove(path)) }},
	} {
		f.index.Close()
		files := f.indexFiles(harm.ending)
		check.Equal(t, len(files) > 0, true)
		for _, path := range files {
			harm.do(path)
		}
		f.index.Start(f.lake.Catalog)
		check.Equal(t, f.search("item"), want)
	}
	check.OK(t, f.index.Rebuild())
	check.Equal(t, f.search("item"), want)
}

func TestWorkThatIsBrokenOffGoesOnWithoutGapsOrRepeats(t *testing.T) {
	f := setup(t)
	f.index.Close()
	f.save("", numbered("item/%05d=x", 3*segmentDocs)...)
	for isWhole := false; !isWhole; {
		f.index.Close()
		f.index.Start(f.lake.Catalog)
		e := f.index.current
		for range 2 {
			progress := *e.progress.Load()
			e.rouse(names)
			<-progress
		}
		isWhole = !check.Value(f.index.Search(ctx, f.scopes(), Query{Text: "item", Kinds: []string{wire.HitPath}}))(t).Indexing
	}
	check.Equal(t, f.rows(eventRow), 3*segmentDocs)
	check.Equal(t, f.rows(pageRow), 3*segmentDocs/pageDocs+1) // and the author's
}

func TestSearchesOutlastRebuilds(t *testing.T) {
	f := setup(t)
	f.save("", "thing.csv=thing\n1\n")
	done := make(chan error)
	for range 5 {
		go func() { done <- f.index.Rebuild() }()
		f.finds("thing", "path lake/thing.csv", "column lake/thing.csv thing")
		check.OK(t, <-done)
	}
}

func TestAPurgeErasesWhatCameFromTheBytes(t *testing.T) {
	f := setup(t)
	const column = "Qx7Jv9Zk2Wm4Ty6" // which no compression would cut up
	other := f.create("other")
	other.save("", "kept.csv=id,kept\n"+people(0, 5))
	f.save("", "a.csv=id,name,"+column+"\n"+people(0, 50), "b.csv=id,name,city\n"+people(0, 40))
	f.finds(column, "column lake/a.csv "+column)
	check.Equal(t, len(f.similar("b.csv")), 1)
	f.index.Close()
	check.Equal(t, len(check.FilesWith(t, vfs.Default, f.index.dir, []byte(column))) > 0, true)
	f.index.Start(f.lake.Catalog)

	check.Value(f.lake.Collector.Purge(ctx, gc.Purge{Repo: f.Repo, Path: "a.csv", Allow: func(gc.Place) error { return nil }}))(t)
	check.Equal(t, check.FilesWith(t, vfs.Default, f.index.dir, []byte(column)), nil)
	f.finds(column)
	check.Equal(t, f.similar("b.csv"), nil)
	f.finds("city", "column lake/b.csv city")
	check.Equal(t, slices.Contains(brief(f.search("a.csv")), "path lake/a.csv"), true)
}
