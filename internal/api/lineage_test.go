package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server/servertest"
)

// event returns one of OpenLineage's. A dataset is its namespace, a space and its name.
func event(kind, run string, inputs, outputs []string) string {
	list := func(names []string) string {
		var items []string
		for _, name := range names {
			namespace, name, _ := strings.Cut(name, " ")
			items = append(items, fmt.Sprintf(`{"namespace": %q, "name": %q}`, namespace, name))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	return fmt.Sprintf(`{"eventType": %q, "run": {"runId": %q}, "job": {"namespace": "etl", "name": "nightly", "facets": {"sql": 7}}, "inputs": %s, "outputs": %s}`, kind, run, list(inputs), list(outputs))
}

const lineageOf = "GET " + lake + "/refs/main/lineage?path="

func TestTheEventsOfARunAddUp(t *testing.T) {
	c := start(t)
	read := c.commit(onMain, "raw", "raw/a=1")
	in, out := []string{"s3a://lake /main/raw"}, []string{"s3://lake main/out/"}
	c.do(200, "POST /lineage", event("START", "1", in, out))
	c.commit(onMain, "meanwhile", "raw/a=2", "out/a=1")
	c.do(200, "POST /lineage", event("RUNNING", "1", append(in, "postgres://ana:secret@db:5432 shop.orders", "s3://elsewhere main/x"), nil))
	c.do(200, lineageOf+"out", "").has(`"upstream":[]`)

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	check.Value(w.Write([]byte(event("COMPLETE", "1", nil, []string{"file /tmp/report"}))))(t)
	check.OK(t, w.Close())
	c.with("Bearer "+servertest.KeyID+":"+servertest.Secret).do(200, "POST /lineage", zipped.String(), "Content-Encoding", "gzip")
	c.do(200, lineageOf+"out", "").has(`"source_commit_id":"`+read, `"how":"job","recipe":"etl/nightly","stale":true`, `"postgres://db:5432/shop.orders"`, `"s3://elsewhere/main/x"`)
	c.do(200, lineageOf+"raw/a", "").has(`"path":"out/"`, `"external":"file/tmp/report"`)
	head := c.do(200, "GET "+onMain, "").field("commit_id")
	c.do(200, "GET "+lake+"/commits/main", "").has("Record the lineage of out")

	// Neither a run that fails nor one that says nothing new leaves anything.
	c.do(200, "POST /lineage", event("START", "2", in, []string{"s3://lake main/failed"}))
	c.do(200, "POST /lineage", event("FAIL", "2", nil, nil))
	c.do(200, "POST /lineage", event("COMPLETE", "2", nil, nil))
	c.do(200, "POST /lineage", event("COMPLETE", "3", nil, out))
	check.Equal(t, c.do(200, "GET "+onMain, "").field("commit_id"), head)
	c.do(200, "GET "+onMain+"/diff", "").lists("path")

	// The record of an output that is uncommitted waits with it.
	c.do(201, "POST "+onMain+"/objects?path=out/a", "2")
	c.do(200, "POST /lineage", event("COMPLETE", "4", in, out))
	c.do(200, "GET "+onMain+"/diff", "").lists("path", "_varve/lineage/out.yaml", "out/a")
	c.do(200, "GET "+lake+"/refs/main/steps", "").has(`"stale":false`)
}

func TestBadEventsAreNamed(t *testing.T) {
	c := start(t)
	for body, words := range map[string]string{
		"{": "invalid event", "{}": "a namespace and a name", event("DONE", "1", nil, nil): "is no eventType", event("START", "", nil, nil): "needs a runId",
		event("START", "1", []string{"s3://lake "}, nil): "a namespace and a name", event("COMPLETE", "1", nil, []string{"s3://lake main/_varve/x"}): "cannot be an output",
	} {
		c.do(400, "POST /lineage", body).has(words)
	}
	c.do(400, "POST /lineage", "plain", "Content-Encoding", "gzip")
	c.with("Bearer "+servertest.KeyID+":wrong").do(401, "POST /lineage", "{}")
	c.user("viewer", "Viewers").do(401, "POST /lineage", event("COMPLETE", "1", nil, []string{"s3://lake main/out"})).has("_varve/lineage/out.yaml")
}

func TestLineageEndsAtWhatMayNotBeRead(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "public=1", "secret/pay=1", "mixed=1", "secret/sums=1", "last=1")
	for i, run := range [][2][]string{{{"public", "secret/pay"}, {"mixed"}}, {{"mixed"}, {"secret/sums"}}, {{"secret/sums"}, {"last"}}} {
		for _, paths := range run {
			for n := range paths {
				paths[n] = "s3://lake main/" + paths[n]
			}
		}
		c.do(200, "POST /lineage", event("COMPLETE", fmt.Sprint(i), run[0], run[1]))
	}
	c.commit(onMain, "raise", "secret/pay=2")
	ana := c.user("ana", "Developers")
	c.grant("ana", `{"effect": "deny", "action": ["fs:ReadObject"], "resource": "arn:lakefs:fs:::repository/lake/object/secret/*"}`)
	for _, request := range []string{lineageOf, lineageOf + "public", lineageOf + "last", "GET " + lake + "/refs/main/steps", "GET " + lake + "/dependents?path=mixed"} {
		c.do(200, request, "").has("secret")
		if body := ana.do(200, request, "").body; strings.Contains(body, "secret") || strings.Contains(body, "etl/nightly") {
			t.Errorf("%s shows %s", request, body)
		}
	}
	ana.do(200, lineageOf+"public", "").has(`"path":"mixed"`)
	ana.do(200, "GET "+lake+"/refs/main/steps", "").has(`{"path":"mixed","stale":true,"reasons":["an input that you may not read has changed"]`, `"withheld":true`)
	ana.do(200, "GET "+lake+"/dependents?path=mixed", "").has(`"hidden":2`)
	ana.do(404, "POST "+lake+"/refs/main/steps/replay", `{"path": "mixed"}`)
	for _, step := range []string{`"sql": "FROM 'secret/pay.csv'"`, `"command": ["x"], "inputs": [{"path": "secret/pay"}]`} {
		c.do(201, "POST "+onMain+"/objects?path=secret/pay.csv", "n\n1\n")
		c.commit(onMain, "table", "marker="+step)
		ana.do(401, "POST "+onMain+"/steps", `{"base": "main", "step": {`+step+`, "outputs": [{"path": "leak.csv"}]}}`).has("secret/pay")
	}
}
