package api_test

import (
	"testing"

	"varve.example/varve/internal/check"
)

const (
	ingestOnMain  = "POST " + onMain + "/tables/ingest"
	previewOnMain = "POST " + lake + "/refs/main/tables/ingest/preview"
)

func TestAnIngestTakesThePermissionsOfAllThatItReadsAndWrites(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "raw/a.csv=x;y\n1;2\n", "secret/b.csv=x,y\n3,4\n", "secret/recipe.yaml=separator: ';'")
	const convert = `{"source": "raw/a.csv", "path": "a.jsonl"}`
	for name, refused := range map[string]string{"table": "a.jsonl", "recipe": "_varve/recipes/*", "record": "_varve/lineage/*"} {
		user := c.user(name, "Developers")
		c.grant(name, deny("fs:WriteObject", arn+"/object/"+refused))
		user.do(200, previewOnMain, convert).has(`"rows":[["1","2"]]`)
		user.do(401, ingestOnMain, convert).has("may not fs:WriteObject")
	}
	user := c.user("ann", "Developers")
	c.grant("ann", deny("fs:ReadObject", arn+"/object/secret/*"))
	for _, route := range []string{previewOnMain, ingestOnMain} {
		user.do(401, route, `{"source": "secret/b.csv", "path": "b.csv"}`).has("may not fs:ReadObject")
		user.do(401, route, `{"source": "raw/a.csv", "path": "b.csv", "recipe": "secret/recipe.yaml"}`).has("may not fs:ReadObject")
	}
	user.do(401, "POST "+onMain+"/steps", `{"base": "main", "step": {"ingest": true, "outputs": [{"path": "b.csv"}],
		"inputs": [{"path": "secret/b.csv"}, {"path": "raw/a.csv"}]}}`).has("may not fs:ReadObject")
	c.do(200, "GET "+onMain+"/diff", "").lists("path")

	user.do(200, ingestOnMain, convert)
	c.do(200, "GET "+onMain+"/diff", "").lists("path", "_varve/lineage/a.jsonl.yaml", "_varve/recipes/a.jsonl.yaml", "a.jsonl")
	c.mainHas("a.jsonl", `{"x":1,"y":2}`+"\n")
	c.do(200, "GET /audit?outcome=done&user=ann", "").lists("operation", "ingest")
}

func TestAnIngestHeedsDeclarationsAndReplacesOnlyItsOwnWork(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "a.txt=01/02/2026~1\n", "_varve/tables/a.yaml={path: a.txt, format: csv, separator: '~', header_line: 0, dates: day-first}",
		"_varve/tables/odd.yaml={path: odd.csv, separator: ';'}")
	const convert = `{"source": "a.txt", "path": "b.csv"}`
	for range 2 {
		c.do(200, ingestOnMain, convert).has(`dates: day-first`)
		c.mainHas("b.csv", "column1,column2\n2026-02-01,1\n")
	}
	c.commit(onMain, "Mend it", "b.csv=mended")
	c.do(409, ingestOnMain, convert).has("b.csv has changed since the last ingest")
	c.mainHas("b.csv", "mended")
	check.Equal(t, c.do(200, ingestOnMain, `{"source": "a.txt", "path": "b.csv", "replace": true}`).field("recipe_path"), "_varve/recipes/b.csv.yaml")

	c.do(400, ingestOnMain, `{"source": "a.txt", "path": "odd.csv"}`).has("says how odd.csv is written")
	c.do(400, ingestOnMain, `{"source": "a.txt", "path": "_varve/b.csv"}`).has("cannot be an output")
	c.do(400, ingestOnMain, `{"source": "a.txt"}`).has("needs the path")
	c.do(400, "POST "+onMain+"/steps", `{"base": "main", "step": {"ingest": true, "outputs": [{"path": "c.csv"}]}}`).has("an ingest has two inputs")
}
