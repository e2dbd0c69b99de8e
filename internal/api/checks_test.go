package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/server"
)

const (
	orders    = "_varve/tables/orders.yaml=path: orders\nkey: [id]\nchecks:\n"
	customers = "_varve/tables/customers.yaml=path: customers\nkey: [id]\n"
	refers    = orders + "  - {column: customer, references: customers}\n"
)

func TestEachKindOfCheck(t *testing.T) {
	c := start(t)
	const head = "id,customer,state,total,day\n"
	const old = head + "1,7,open,5,2026-01-01\n2,7,paid,6.5,2026-01-02\n3,8,paid,0,2026-01-03\n4,8,paid,100,2026-01-31\n"
	c.commit(onMain, "data", "orders/a.csv="+old, "customers/a.csv=id\n7\n8\n", customers)
	for i, x := range []struct{ check, good, bad, reason string }{
		{"not_null: state", "5,,open,,", "5,7,,1,", `1 row has a null`},
		{"not_null: state", "5,7,x,,", `5,7,"",1,`, `1 row has a null`},
		{"not_null: state", "5,7,x,,", ",7,x,1,", `1 row has a null in its key`},
		{"not_null: state", "5,7,x,,", "4,7,x,1,", `1 value is repeated`},
		{"unique: [customer, total]", "5,7,open,6,", "5,7,open,5,", `1 value is repeated`},
		{"{column: state, values: [open, paid, o'k]}", "5,7,o'k,1,\n6,7,,1,", "5,7,Open,1,", `1 row is none of open, paid, o'k`},
		{"{column: total, min: 0, max: 100}", "5,7,open,,", "5,7,open,100.01,\n6,7,open,-1,", `2 rows are not at least 0 and at most 100`},
		{"{column: total, min: 0}", "5,7,open,1e3,", "5,7,open,n/a,", `1 row is not at least 0`},
		{"{column: day, max: 2026-01-31}", "5,7,open,1,2026-01-31", "5,7,open,1,2026-02-01", `1 row is not at most 2026-01-31`},
		{"{column: customer, references: customers}", "5,8,open,1,\n6,,open,1,", "5,9,open,1,", `1 row refers to nothing in customers`},
		{"{name: no refunds, sql: 'SELECT id FROM orders WHERE total < 0'}", "5,7,open,1,", "5,7,open,-1,", `1 row is returned`},
		{"schema: compatible", "5,7,open,1,", "5,7,open,free,", `the column total changes from`},
		{"max_removed: 25%", "-1", "-2", `2 of 4 rows are removed, which is 50% where 25% are allowed`},
	} {
		t.Log(x.check)
		change := func(rows string) string {
			if n := map[string]int{"-1": 1, "-2": 2}[rows]; n > 0 {
				return "orders/a.csv=" + strings.Join(strings.SplitAfter(old, "\n")[:5-n], "")
			}
			return "orders/b.csv=" + head + rows + "\n"
		}
		base := c.head()
		c.commit(onMain, "declare", orders+"  - "+x.check+"\n")
		good, bad := c.branch(fmt.Sprint("good", i), change(x.good)), c.branch(fmt.Sprint("bad", i), change(x.bad))
		c.do(200, fmt.Sprint("GET ", lake, "/refs/bad", i, "/checks"), "").has(`{"passed":false`, x.reason)
		c.do(200, fmt.Sprint("GET ", lake, "/refs/good", i, "/checks?into=main"), "").has(`{"passed":true`, `"subject":"orders"`)
		c.do(412, bad, `{"dry_run": true}`).has(x.reason)
		c.do(412, bad, "").has("1 check failed", x.reason, `"file":"_varve/tables/orders.yaml"`)
		c.do(200, good, "")
		c.do(204, "PUT "+onMain+"/hard_reset?ref="+base, "")
	}
}

func TestPathRules(t *testing.T) {
	c := start(t)
	c.commit(onMain, "rules", "raw/old.xls=1", "_varve/paths.yaml=rules:\n  - {path: raw, formats: [csv, parquet], max_size: 10B, except: '**/README*'}\n")
	c.do(200, c.branch("good", "raw/a.CSV=1", "raw/d/_SUCCESS=", "raw/d/README.md=1", "raw2/a.xls=12345678901"), "")
	c.do(412, c.branch("bad", "raw/a.xls=1", "raw/big.csv=12345678901", "raw/cut.parquet=PAR1"), "").
		has("3 files are not allowed", "it is not csv or parquet", "it has 11 bytes", "cut short", `"line":2`)
	c.do(200, "GET "+lake+"/refs/main/checks", "").has("raw/old.xls")
	c.do(412, c.branch("broken", "_varve/paths.yaml=rules:\n  - path: raw\n    max_size: big\n"), "").has("line 3", "write a size")
}

func TestABranchCannotGetInByChangingTheChecks(t *testing.T) {
	c := start(t)
	dev := c.user("dev", "Developers")
	c.commit(onMain, "data", "orders/a.csv=id,customer\n1,7\n", "customers/a.csv=id\n7\n", customers, refers)
	const orphan = "orders/b.csv=id,customer\n2,9\n"
	sneaks := []string{
		c.branch("deletes", orphan, "_varve/tables/orders.yaml"),
		c.branch("weakens", orphan, orders+"  - not_null: id\n"),
		c.branch("moves", orphan, strings.Replace(refers, "path: orders", "path: elsewhere", 1)),
	}
	for _, merge := range sneaks {
		c.do(412, merge, "").has("refers to nothing")
	}
	c.protect("")
	for _, merge := range sneaks {
		dev.do(401, merge, "").has("ci:ManageChecks", "to change _varve/tables/orders.yaml on a protected branch")
		dev.do(401, merge, `{"override": "trust me"}`).has("ci:ManageChecks")
		c.do(412, merge, "")
	}
	dev.do(200, "GET "+lake+"/refs/weakens/checks?into=main", "").has(`"guarded":"_varve/tables/orders.yaml"`)
	c.branch("plain", orphan)
	dev.do(412, "POST "+onMain+"/cherry-pick", `{"ref": "plain"}`).has("refers to nothing")
	dev.do(200, c.branch("unrelated", "other/a.csv=id\n1\n", "_varve/tables/other.yaml=path: other\nkey: [id]\n"), "")

	made := c.do(200, sneaks[0], `{"override": "the feed has changed"}`).field("reference")
	c.do(200, "GET "+lake+"/commits/"+made, "").has(`"varve.override":"the feed has changed"`)
	c.do(200, "GET /audit?amount=1", "").has(`"operation":"merge"`, "from deletes; override: the feed has changed", made)

	c.do(200, c.branch("customer", "customers/b.csv=id\n9\n"), "")
	c.do(200, c.branch("again", refers), "")
	dev.do(412, "POST "+onMain+"/revert", `{"ref": "customer"}`).has("refers to nothing")
}

// The gate decides this in the branch's queue, away from the request that has the address.
func TestTheRightToChangeChecksMayDependOnTheAddress(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "orders/a.csv=id\n1\n", orders+"  - not_null: id\n")
	c.protect("")
	merge, near, far := c.branch("drops", "_varve/tables/orders.yaml"), c.user("near", "Developers"), c.user("far", "Developers")
	c.grant("far", allow("ci:ManageChecks", "*", `"condition": {"NotIpAddress": {"SourceIp": ["127.0.0.0/8", "::1"]}}`))
	c.grant("near", allow("ci:ManageChecks", "*", `"condition": {"IpAddress": {"SourceIp": ["127.0.0.0/8", "::1"]}}`))
	far.do(401, merge, "").has("ci:ManageChecks")
	near.do(200, merge, "")
}

func TestABrokenCheckFileCanBeRepaired(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "orders/a.csv=id\n1\n", orders+"  - not_null: id\n  - nonsense: id\n")
	c.protect("")
	c.do(200, "GET "+lake+"/refs/main/checks", "").has(`"passed":false`, "line 5")
	c.do(412, c.branch("load", "orders/b.csv=id\n2\n"), "").has("orders.yaml", "line 5")
	c.do(200, c.branch("elsewhere", "notes=1"), "")
	c.do(200, c.branch("repair", orders+"  - not_null: id\n"), "")
	c.do(200, "POST "+lake+"/refs/load/merge/main", "")
}

func TestChecksShowNoRowsToWhoMayNotReadThem(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "orders/a.csv=id,customer\n1,7\n", "customers/a.csv=id\n7\n", customers, refers)
	merge, blind := c.branch("load", "orders/b.csv=id,customer\n2,4711\n"), c.user("blind")
	c.grant("blind", allow("fs:CreateCommit", "*"), allow("fs:List*", "*"))
	for _, request := range []string{merge, "GET " + lake + "/refs/load/checks"} {
		check.Equal(t, strings.Contains(blind.do(401, request, "").body, "4711"), false)
	}
}

func TestAnImportIntoAProtectedBranchIsChecked(t *testing.T) {
	place := t.TempDir()
	c := startWith(t, server.Config{ImportFrom: []string{place}})
	c.commit(onMain, "declare", orders+"  - not_null: state\n")
	c.protect("")
	load := func(rows string) (status struct {
		Completed bool
		Error     *struct{ Message string }
	},
	) {
		check.OK(t, os.WriteFile(filepath.Join(place, "a.csv"), []byte("id,state\n"+rows), 0o600))
		id := c.do(202, "POST "+onMain+"/import", `{"commit": {"message": "m"}, "paths": [{"type": "common_prefix", "path": "local://`+place+`/", "destination": "orders/"}]}`).field("id")
		eventually(t, func() bool {
			check.OK(t, json.Unmarshal([]byte(c.do(200, "GET "+onMain+"/import?id="+id, "").body), &status))
			return status.Completed || status.Error != nil
		})
		return status
	}
	before := c.head()
	check.Equal(t, strings.Contains(load("1,\n").Error.Message, "1 row has a null"), true)
	check.Equal(t, c.head(), before)
	check.Equal(t, load("1,open\n").Error == nil, true)
	c.mainHas("orders/a.csv", "id,state\n1,open\n")
	c.protect(`, "pull_request": true`)
	c.do(403, "POST "+onMain+"/import", `{"commit": {"message": "m"}, "paths": [{"type": "common_prefix", "path": "local://`+place+`/", "destination": "x/"}]}`).has("pull request")
}

// together sends requests at once, and returns their statuses in order.
func (c client) together(requests ...string) []int {
	statuses := make([]int, len(requests))
	var all sync.WaitGroup
	for i, request := range requests {
		all.Go(func() { statuses[i], _ = c.send(request, "") })
	}
	all.Wait()
	return slices.Sorted(slices.Values(statuses))
}

func TestSimultaneousMergesWithChecks(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "orders/a.csv=id,customer\n0,0\n", "customers/0.csv=id\n0\n", customers, refers)
	c.protect("")
	var merges []string
	for i := 1; i <= 32; i++ {
		merges = append(merges, c.branch(fmt.Sprint("load", i), fmt.Sprintf("orders/%d.csv=id,customer\n%[1]d,0\n", i), fmt.Sprintf("customers/%d.csv=id\n%[1]d\n", i)))
	}
	check.Equal(t, c.together(merges...), slices.Repeat([]int{200}, 32))
	c.do(200, "POST "+lake+"/refs/main/sql", `{"query": "SELECT count(*) FROM orders JOIN customers USING (id)"}`).has("[33]")

	for i := 1; i <= 6; i++ {
		pair := []string{
			c.branch(fmt.Sprint("uses", i), fmt.Sprintf("orders/use%d.csv=id,customer\n%d,%[1]d\n", i, 100+i)),
			c.branch(fmt.Sprint("drops", i), fmt.Sprintf("customers/%d.csv", i)),
		}
		for _, merge := range pair {
			c.do(200, merge, `{"dry_run": true}`)
		}
		check.Equal(t, c.together(pair...), []int{200, 412})
	}
	c.do(200, "GET "+lake+"/refs/main/checks", "").has(`{"passed":true`)
}

// Each case is a table's checks, its files on main, those of a load, and why that is refused, if it is.
func TestChecksOnTablesAsTheyCome(t *testing.T) {
	c := start(t)
	const keyed, csv, jsonl = "key: [id]\nchecks: ", "t/a.csv=", "t/a.jsonl="
	for i, x := range []struct{ declared, old, load, reason string }{
		{keyed + "[not_null: a]", "", "t/_delta_log/=|t/_delta_log/_1.json.tmp=x|" + csv + "id,a\n1,\n", "1 row has a null"},
		{keyed + "[not_null: a]", csv + "id,a\n1,1\n", "t/000000_0=2,|t/b.csv.bz2=x", "2 files are not allowed"},
		{keyed + "[not_null: a]", csv + "id,a\n1,1\n", "t/README.txt=x|t/notes.md=x|t/_SUCCESS=x|t/.a.crc=x|t/d/=", ""},
		{keyed + "[not_null: a]", "", "t.csv=id,a\n1,\n", "would not see t.csv"},
		{keyed + "[not_null: id]", "", csv + "id\n1.1\n1.10\n", ""},
		{keyed + "[schema: compatible]", jsonl + `{"id": 1}`, jsonl, ""},
		{keyed + "[{column: a, values: [x]}]", "", jsonl + `{"id": 1}`, ""},
		{keyed + "[not_null: a]", "", jsonl + `{"id": 1}`, "has no column"},
		{"checks: [{column: a, values: ['01', '02']}]", "", csv + "a\n1\n", "is none of"},
		{"checks: [{column: a, values: [1, 2]}]", "", csv + "a\n1.0\n", ""},
		{"checks: [{column: a, values: [Y, N]}]", "", jsonl + `{"a": true}`, "is none of"},
		{"checks: [{column: a, min: 0}]", "", csv + "a\ntrue\ninf\n1_000\n5\n", "3 rows are not"},
		{"checks: [{column: a, min: 2020-01-01}]", "", csv + "a\ninfinity\n2021-01-01\n", "1 row is not"},
		{"checks: [{column: a, references: p.csv, to: b}]", "p.csv=b\n250\n401.9\nV70\n", csv + "a\n250\n401.9\n", ""},
		{"checks: [{column: a, references: p.csv, to: b}]", "p.csv=b\n14.03.2026\n", csv + "a\n14.03.2026\nunknown\n", "1 row refers"},
		{"checks: [{column: a, references: p.csv, to: b}]", "p.csv=b\n2026-03-14\n", csv + "a\n2026-03-14 00:00:00\n", ""},
		{"checks: [{column: a, references: p.csv, to: b}]", "p.csv=b\n7\n", csv + "a\n007\n", "1 row refers"},
		{"checks: [sql: FROM t WHERE a < 0]", "", csv + "a,b\n,1\n", ""},
		{"checks: [sql: FROM t WHERE a < 0]", "", "_varve/tables/t.yaml=path: t\nchecks: [sql: FROM t WHERE a < 1]", ""},
		{"checks: [sql: FROM t WHERE nothing < 0]", "", csv + "a\n1\n", "cannot be run"},
		{"checks: [sql: FROM t EXCEPT FROM t AS OF 'HEAD']", "", csv + "a\n1\n", "1 row is returned"},
		{"checks: [max_removed: 0%]", csv + "a\n1\n1\n", csv + "a,b\n1,2\n1,3\n", ""},
		{"checks: [max_removed: 0%]", csv + "a\n1\n1\n", csv + "a,b\n1,2\n", "1 of 2 rows"},
		// What repairs a table gets in.
		{keyed + "[max_removed: 0%]", csv + "id,a\n1,1\n1,2\n", csv + "id,a\n1,2\n", ""},
		{keyed + "[max_removed: 0%]", csv + "id,a\n1,1\n1,2\n2,2\n", csv + "id,a\n1,2\n", "1 of 3 rows"},
		{"checks: [schema: compatible, max_removed: 0%]", csv + "a,b\n1,1\n1,2,3\n2,2\n", csv + "a,b\n1,1\n", ""},
	} {
		base := c.head()
		c.commit(onMain, "old", strings.Split("_varve/tables/t.yaml=path: t\n"+x.declared+"|"+cmp.Or(x.old, "other=1"), "|")...)
		status, r := c.send(c.branch(fmt.Sprint("load", i), strings.Split(x.load, "|")...), "")
		if (status == 200) != (x.reason == "") || !strings.Contains(r.body, x.reason) {
			t.Errorf("%q: status %d: %s", x, status, r.body)
		}
		c.do(204, "PUT "+onMain+"/hard_reset?ref="+base, "")
	}
}

func TestABranchCatchesUpWithWhatMainHasTaken(t *testing.T) {
	c := start(t)
	c.commit(onMain, "data", "orders/a.csv=id\n1\n2\n3\n4\n", orders+"  - max_removed: 40%\n  - sql: FROM orders WHERE id = 9 AND 8 IN (FROM orders)\n")
	c.branch("idle", "a=1")
	c.branch("busy", "orders/b.csv=id\n9\n")
	c.do(200, c.branch("first", "orders/a.csv=id\n1\n2\n3\n"), "")
	c.do(200, c.branch("second", "orders/a.csv=id\n1\n2\n"), "")
	c.do(200, "POST "+lake+"/refs/main/merge/idle", "")
	c.do(200, c.branch("third", "orders/c.csv=id\n8\n"), "")
	for _, body := range []string{`{"dry_run": true}`, ""} {
		c.do(412, "POST "+lake+"/refs/main/merge/busy", body).has("1 check failed", "1 row is returned")
	}
}

func TestAProtectedBranchCannotStartWithWhatItWouldRefuse(t *testing.T) {
	c := start(t)
	dev := c.user("dev", "Developers")
	old := c.commit(onMain, "declare", orders+"  - not_null: id\n")
	merge := c.branch("dev", "orders/a.csv=id,n\n,1\n")
	c.branch("lax", "_varve/tables/orders.yaml")
	c.commit(onDev, "fix", "orders/a.csv=id,n\n1,1\n")
	c.do(200, merge, "")
	c.do(204, "PUT "+rules, `[{"pattern": "v*"}, {"pattern": "w*", "approvals": 1}]`)
	for i, x := range []struct {
		prefix, from string
		status       int
	}{{"v", "dev~1", 412}, {"v", "lax", 401}, {"v", "dev", 201}, {"w", "dev", 403}, {"w", "main", 201}, {"w", old, 201}} {
		dev.do(x.status, "POST "+lake+"/branches", fmt.Sprintf(`{"name": "%s%d", "source": "%s"}`, x.prefix, i, x.from))
	}
	c.do(201, "POST "+lake+"/branches", `{"name": "w", "source": "dev~1", "override": "as it was shipped"}`)

	// History that has nothing in common with the default branch has passed nothing.
	c.do(201, "POST "+lake+"/refs/main/symlink", "")
	c.do(201, "POST "+lake+"/branches", `{"name": "apart", "source": "_symlinks"}`)
	c.commit(lake+"/branches/apart", "unchecked", orders+"  - not_null: id\n", "orders/a.csv=id,n\n,1\n")
	dev.do(403, "POST "+lake+"/branches", `{"name": "wide", "source": "apart"}`)
	c.do(412, "POST "+lake+"/branches", `{"name": "vast", "source": "apart"}`)
}

func TestAlterTableKeepsChecksAndReferencesInStep(t *testing.T) {
	c := start(t)
	sql := func(ref, query string) {
		c.do(200, "POST "+lake+"/refs/"+ref+"/sql", `{"query": "`+query+`"}`).has(`"done"`)
	}
	c.commit(onMain, "data", "t.csv=id,n,m\n1,1,1\n", "_varve/tables/t.yaml=path: t.csv\nchecks: [{column: n, min: 0}, not_null: [n, m]]")
	sql("main", "CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id)); INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)")
	c.commit(onMain, "tables")
	merge := c.branch("dev", "a=1")
	sql("dev", "ALTER TABLE t DROP COLUMN n; ALTER TABLE p RENAME COLUMN id TO no; ALTER TABLE p RENAME TO q")
	c.commit(onDev, "altered")
	c.do(200, merge, "")
	c.do(200, "GET "+lake+"/refs/main/checks", "").has(`{"passed":true`, "not_null (m)", "(p) references q")

	c.protect("")
	merge = c.branch("binds", "_varve/tables/d.yaml=path: d\nforeign_keys: [{columns: [q], table: q}]")
	c.user("dev", "Developers").do(401, merge, "").has("_varve/tables/d.yaml")
}
