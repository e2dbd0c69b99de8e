package api_test

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"varve.example/varve/internal/check"
)

const runSQL = "POST " + lake + "/refs/main/sql"

// sql sends a query, and more fields such as `"keep": true`.
func (c client) sql(status int, query string, more ...string) response {
	c.Helper()
	text := check.Value(json.Marshal(query))(c)
	return c.do(status, runSQL, `{`+strings.Join(append(more, `"query": `+string(text)), ", ")+`}`)
}

// begin starts a transaction in a kept session, and returns the fields that go on with it.
func (c client) begin() string {
	c.Helper()
	r := c.sql(200, "BEGIN", `"keep": true`)
	r.has(`"in_transaction":true`)
	return regexp.MustCompile(`"session":"\w+"`).FindString(r.body) + `, "keep": true`
}

func TestTheAuditLogCountsOneInTheSingular(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "t.csv=id\n1\n", "a=1", "b=2")
	c.do(201, "POST "+onMain+"/changesets", `{"base": "main", "deletes": ["a"]}`)
	c.do(201, "POST "+onMain+"/drafts", `{"base": "main", "deletes": ["b"]}`)
	c.sql(200, "INSERT INTO t VALUES (2)")
	c.do(200, "GET /audit?amount=3", "").lists("detail", "1 file, by SQL", "1 change, joining 0 drafts", "a set of 1 change")
}

func TestSQLAnswersInLines(t *testing.T) {
	c := start(t)
	c.commit(onMain, "First", "t.csv=id,name\n1,Ada\n2,\n")
	viewer := c.user("viewer", "Viewers")
	r := viewer.sql(200, "SELECT id::INT AS id, name FROM t ORDER BY id;; SELECT 1 AS a WHERE false")
	check.Equal(t, r.header.Get("Content-Type"), "application/x-ndjson")
	check.Equal(t, r.body, `{"columns":[{"name":"id","type":"INTEGER"},{"name":"name","type":"VARCHAR"}]}
[1,"Ada"]
[2,null]
{"done":{"rows":2}}
{"columns":[{"name":"a","type":"INTEGER"}]}
{"done":{"rows":0}}
{"end":{"repository":"lake","ref":"main"}}
`)
	check.Equal(t, strings.Count(c.sql(200, "SELECT * FROM range(50000)").body, "]\n"), 50000)

	c.sql(400, "SELEC 1").has("line 1")
	c.sql(200, "SELECT 1; SELEC 2; SELECT 333").has("[1]\n", `{"done":{"rows":1}}`+"\n"+`{"end":{"error":{"message":`, `"status":400`)
	c.do(404, "POST /repositories/absent/refs/main/sql", `{"query": "SELECT 1"}`)
	viewer.sql(401, "DELETE FROM t").has("insufficient permissions")
}

func TestSQLValuesAreExact(t *testing.T) {
	c := start(t)
	for values, want := range map[string]string{
		`170141183460469231731687303715884105727, -1.50, (-0.5)::DECIMAL(3,3), 1e20, true, NULL`:  `[170141183460469231731687303715884105727,-1.50,-0.500,1e+20,true,null]`,
		`'nan'::DOUBLE, 'inf'::FLOAT, '-inf'::DOUBLE, from_hex('00ff'), ''::BLOB, ''`:             `["NaN","Infinity","-Infinity","0x00ff","0x",""]`,
		`'é<"' || chr(10), DATE '2026-03-01', '12'`:                                               `["é<\"\n","2026-03-01","12"]`,
		`[1.5::DECIMAL(2,1)], {'a': 'NaN', 'b': 'nan'::DOUBLE}, ('[1,' || chr(10) || '2]')::JSON`: `[[1.5],{"a":"NaN","b":"NaN"},[1,2]]`,
	} {
		c.sql(200, "SELECT "+values).has("\n" + want + "\n")
	}
	c.sql(200, "SELECT ?, 1-?, ?, ?, ?", `"params": [9007199254740993, -2, "it's", true, null]`).has(`[9007199254740993,3,"it's",true,null]`)
	c.do(200, runSQL, `{"dialect": "mysql", "query_base64": "`+base64.StdEncoding.EncodeToString([]byte("SELECT _binary '\xff\\0'"))+`"}`).has(`["0xff00"]`)
}

func TestBadSQLRequests(t *testing.T) {
	c := start(t)
	c.sql(400, "SELECT ?").has("1 parameters")
	c.sql(400, "SELECT ?; SELECT ?", `"params": [1]`).has("one statement")
	c.sql(400, "SELECT ?", `"params": [[1]]`).has("params[0]")
	c.sql(400, "SELECT 1", `"dialect": "oracle"`).has("dialect")
	c.sql(400, "SELECT 1", `"sesion": "x"`).has("sesion")
	c.sql(400, "SELECT 1", `"query_base64": "AA=="`).has("not both")
	c.do(400, runSQL, "{\"query\": \"SELECT '\xff'\"}").has("query_base64")
	c.sql(200, "SELECT 7 -- "+strings.Repeat("x", 15<<20)).has("[7]")
	c.sql(413, "SELECT 7 -- "+strings.Repeat("x", 17<<20)).has("16 MiB")
	c.sql(413, strings.Repeat("x", 25<<20)).has("24 MiB")
}

func TestSQLSessions(t *testing.T) {
	c := start(t)
	c.sql(200, "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 10)").has(`"affected":1`)
	c.sql(200, "BEGIN; UPDATE t SET n = 99").has("rolled back", `"status":400`)

	first, second := c.begin(), c.begin()
	c.sql(200, "UPDATE t SET n = n + 1", first).has(`"in_transaction":true`)
	c.sql(200, "UPDATE t SET n = n + 2", second)
	c.sql(400, "SELEC", first)
	c.sql(200, "SELECT n FROM t", first).has("[11]")
	c.sql(200, "SELECT n FROM t").has("[10]")

	key := c.do(201, "POST /auth/users/admin/credentials", "")
	c.with(basic(key.field("access_key_id"), key.field("secret_access_key"))).sql(410, "COMMIT", first)
	c.user("ana", "Admins").sql(410, "COMMIT", first)

	c.sql(200, "COMMIT", first)
	c.sql(409, "COMMIT", second).has(`"retry":true`)
	c.sql(200, "SELECT n FROM t", second).has("[11]")

	c.sql(200, "", strings.Replace(first, "true", "false", 1))
	c.sql(410, "SELECT 1", first).has("rolled back")
}
