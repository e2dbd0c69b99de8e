package hub_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

// pages returns the rows of a page and of those that follow it, and how many pages that is.
func pages(v view) (rows []string, n int) {
	v.t.Helper()
	for n = 1; v.is(http.StatusOK).link("Next page") != ""; n++ {
		rows, v = append(rows, v.rows()...), v.follow("Next page")
	}
	return append(rows, v.rows()...), n
}

func numbered(n int, format string) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf(format, i+1))
	}
	return lines
}

func TestLongTablesResultsAndDiffsArePaged(t *testing.T) {
	_, b := start(t)
	table := func(value string) string { return "id,v\n" + strings.Join(numbered(250, "%d,"+value+"\n"), "") }
	b.upload("main", "", "t.csv", table("old"), "t.txt", "")
	b.open("r/lake/blame", "path", "t.csv").shows("no key yet").submit("key", "key", "id")
	b.commit("main", "Load", "t.txt", "")
	b.upload("main", "", "t.csv", table("new"), "t.txt", strings.Join(numbered(1500, "line %d.\n"), ""))

	for first, format := range map[string]string{
		"files?path=t.csv": "%d %[1]d new", "sql?q=FROM+t": "%d %[1]d new", "blame?path=t.csv&ref=main@": "Load admin · %d old", "diff?left=main@&right=main$&path=t.csv": "~ %d old new",
	} {
		rows, n := pages(b.open("r/lake/" + first))
		want := numbered(250, format)
		slices.Sort(rows)
		slices.Sort(want)
		check.Equal(t, []any{rows, n}, []any{want, 3})
	}
	b.open("r/lake/diff?left=main@&right=main$&path=t.txt").shows("+line 999.").lacks("+line 1000.").follow("Next page").shows("+line 1000.", "+line 1500.").lacks("+line 999.")
}

func TestALargeFolderAndItsChangesArePaged(t *testing.T) {
	_, b := start(t)
	var files []string
	for _, name := range numbered(130, "%03d.txt") {
		files = append(files, name, "x")
	}
	changes := b.upload("main", "many", files...).shows("Uploaded 130 files", "many/020.txt").lacks("many/021.txt")
	changes.follow("Next page").shows("many/021.txt").lacks("many/020.txt")
	rows, n := pages(b.open("r/lake/files", "path", "many"))
	check.Equal(t, []any{rows, n}, []any{numbered(130, "%03d.txt 1 B"), 2})
}

func TestAWideTableAndALongCellAreCut(t *testing.T) {
	_, b := start(t)
	b.upload("main", "", "t.csv", strings.Join(numbered(230, "c%d"), ",")+"\n"+strings.Repeat("é", 5000)+strings.Repeat(",1", 229)+"\n")
	b.open("r/lake/files", "path", "t.csv").shows(" "+strings.Repeat("é", 500)+"… ", "c200", "Not shown: 30 more columns").lacks("c201")
}

func TestTextIsShownHoweverItWasSaved(t *testing.T) {
	_, b := start(t)
	for name, content := range map[string]string{
		"plain": "café\nnoir\n", "bom": "\ufeffcafé\r\nnoir\r\n", "windows": "caf\xe9\r\nnoir", "mac": "café\rnoir\r",
		"utf16": "\xff\xfec\x00a\x00f\x00\xe9\x00\n\x00n\x00o\x00i\x00r\x00",
	} {
		v := b.upload("main", "", name, content).open("r/lake/files", "path", name)
		check.Equal(t, textOf(elements(v.doc, "ol")[0]), "café noir")
		check.Equal(t, b.file("main", name), content)
	}
	b.upload("main", "", "binary", "a\x00b", "empty", "", "long", "a"+strings.Repeat("é", 200_000), "broken.parquet", "only text")
	b.open("r/lake/files", "path", "binary").shows("This file has no preview")
	b.open("r/lake/files", "path", "empty").shows("The file is empty")
	b.open("r/lake/files", "path", "long").shows("aééé", "This is the start of the file").lacks("Ã")
	b.open("r/lake/files", "path", "broken.parquet").shows("only text", "Parquet").lacks("SELECT")
	b.open("r/lake/files", "path", "missing/").is(http.StatusNotFound).says("has no folder missing/")
}

func TestAReadmesLinksLeadIntoItsVersion(t *testing.T) {
	_, b := start(t)
	b.branch("draft")
	v := b.upload("draft", "docs", "README.md", "# Title\n[up](../a%20b.txt) [out](https://example.com/) ![map](map.png) ![far](https://example.com/x.png)").
		open("r/lake/files", "ref", "draft", "path", "docs/")
	check.Equal(t, []string{v.link("up"), v.link("out"), v.link("far"), attribute(elements(elements(v.doc, "article")[0], "img")[0], "src")},
		[]string{"/ui/r/lake/files?path=a+b.txt&ref=draft", "https://example.com/", "https://example.com/x.png", "/ui/r/lake/raw?path=docs/map.png&ref=draft&show=1"})
}

func TestAScriptRunsUpToItsFirstError(t *testing.T) {
	_, b := start(t)
	b.commit("main", "Add", "t.csv", "id\n1\n")
	b.sql("INSERT INTO t VALUES (2); SELECT sum(id) * 111 FROM t; SELECT missing; INSERT INTO t VALUES (4)").shows("1 row changed", "333", "missing")
	b.sql("BEGIN; DELETE FROM t").shows("left a transaction open")
	check.Equal(t, b.file("main", "t.csv"), "id\n1\n2\n")
}

func TestAnExportHasAllRowsAndNoFormula(t *testing.T) {
	_, b := start(t)
	const sql = `SELECT '=1+1' AS "@name", -range AS n, 'a,"b"' AS t, NULL AS nothing, TIMESTAMP '1900-03-01 12:00:00' AS moment FROM range(1, 301)`
	result := b.sql(sql)
	csv := result.follow("CSV").is(http.StatusOK)
	check.Equal(t, csv.header.Get("Content-Disposition"), "attachment; filename=result.csv")
	check.Equal(t, csv.body, "\ufeff'@name,n,t,nothing,moment\r\n"+strings.Join(numbered(300, "'=1+1,-%d,\"a,\"\"b\"\"\",,1900-03-01 12:00:00\r\n"), ""))

	book := result.follow("Excel").is(http.StatusOK).body
	sheet := string(check.Value(fs.ReadFile(check.Value(zip.NewReader(strings.NewReader(book), int64(len(book))))(t), "xl/worksheets/sheet1.xml"))(t))
	check.Equal(t, []int{strings.Count(sheet, "<row"), strings.Count(sheet, "<f>"), strings.Count(sheet, ">=1+1</t>"), strings.Count(sheet, "<v>-300</v>"), strings.Count(sheet, "<v>61.5</v>")},
		[]int{301, 0, 300, 1, 300})
	b.upload("main", "", "book.xlsx", book).open("r/lake/files", "path", "book.xlsx").shows("@name", "1 =1+1 -1", "The first sheet has 300 rows")

	failed := b.open("r/lake/export", "q", "SELECT missing", "format", "csv").is(http.StatusBadRequest).says("missing")
	check.Equal(t, failed.header.Get("Content-Disposition"), "")
}

func TestAConversionReplacesOnlyWhatItsPreviewHasWarnedOf(t *testing.T) {
	_, b := start(t)
	b.commit("main", "Add", "t.json", `[{"a": 1}, {"b": "x"}]`, "kept.csv", "mine\n")
	preview := b.open("r/lake/files", "path", "t.json").follow("Ingest").submit("preview").shows("2 rows").lacks("Saving replaces it")
	preview.submit("apply", "to", "kept.csv").lacks("Made a table")
	check.Equal(t, b.file("main", "kept.csv"), "mine\n")
	preview.submit("preview", "to", "kept.csv").shows("Saving replaces it").submit("apply").shows("Made a table of 2 rows")
	check.Equal(t, b.file("main", "kept.csv"), "a,b\n1,\n,x\n")
}

func TestALinkToAHeadingFindsIt(t *testing.T) {
	_, b := start(t)
	v := b.upload("main", "", "README.md", "[here](#größe-in-km) [there](b.md#main)\n# Größe, in `km`\n# Main\n# Main").open("r/lake/files")
	var ids []string
	for _, h := range elements(elements(v.doc, "article")[0], "h1") {
		ids = append(ids, attribute(h, "id"))
	}
	check.Equal(t, ids, []string{"at-größe-in-km", "at-main", "at-main-1"})
	check.Equal(t, []string{v.link("here"), v.link("there")}, []string{"#at-gr%C3%B6%C3%9Fe-in-km", "/ui/r/lake/files?path=b.md#at-main"})
}

func TestAnOddNameIsLegibleAndShowsItsOwnFile(t *testing.T) {
	l, b := start(t)
	for i, path := range []string{"t.csv", "/t.csv", "varve://lake/main/t.csv", "d/t.csv", "d//t.csv", "d/../t.csv", "*.csv", "a#b%.csv", "two\nlines.csv", "x\u202evsc.exe"} {
		own := fmt.Sprintf("file%dhere", i)
		l.Put(path, "v\n"+own+"\n")
		b.open("r/lake/files", "path", path).shows(own).lacks("not found")
	}
	b.open("r/lake/files").shows(`two\nlines.csv`, `x\u202evsc.exe`)
	b.open("r/lake/changes").shows(`two\nlines.csv`, `x\u202evsc.exe`)
	b.open("r/lake/files", "path", "d//").shows("t.csv").lacks("Open as a table")
}

func TestAViewThatFailsLeadsBackToItsFile(t *testing.T) {
	_, b := start(t)
	b.upload("main", "", "t.csv", "a,b\n1,2,3\n").open("r/lake/columns", "path", "t.csv").is(http.StatusBadRequest).
		says("This cannot be shown", "ragged").follow("Go to t.csv").shows("1,2,3")
}

func TestALineThatDoesNotFitCanBeAddedToTheExample(t *testing.T) {
	_, b := start(t)
	v := b.upload("main", "", "t.log", "by ann took 1\nby ann took 2\nby bob took 3\n").open("r/lake/ingest", "path", "t.log")
	v.submit("preview", "out", "n\n1").shows("1 line does not fit", "add it and its row to the example").
		submit("preview", "in", "by ann took 1\nby bob took 3", "out", "n\n1\n3").shows("Every line fits", "3 rows")
}
