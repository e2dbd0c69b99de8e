package query_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/worker"
)

func (x *fixture) fails(c *service.SQL, script string, kind fault.Kind, words ...string) {
	x.t.Helper()
	_, _, err := x.run(c, script)
	check.Kind(x.t, err, kind, words...)
}

func TestAQueryReachesNoFileOrAddress(t *testing.T) {
	t.Parallel()
	x, outside := start(t, table.Config{}, query.Config{}), t.TempDir()
	secret := filepath.Join(outside, "secret.csv")
	check.OK(t, os.WriteFile(secret, []byte("a\nhush\n"), 0o600))
	var requests atomic.Int64
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer web.Close()
	x.rows("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE other AS SELECT 'hush' AS a; FROM t, other")
	var cached []string
	for _, entry := range check.Value(os.ReadDir(filepath.Join(x.dir, "cache")))(t) {
		cached = append(cached, filepath.Join(x.dir, "cache", entry.Name()), filepath.Join("cache", entry.Name()))
	}
	before := fmt.Sprint(check.Value(os.ReadDir(outside))(t), string(check.Value(os.ReadFile(cached[0]))(t)))

	for _, path := range append(cached, secret, web.URL+"/a.csv") {
		for _, statement := range []string{
			"FROM '@'", `FROM t, "@"`, "FROM read_csv('@')", "FROM t, main.\"READ_TEXT\"\u00a0/**/('@')", "FROM query('FROM ''@''')", "FROM glob('@')",
			"SELECT (SHOW '@')", "FROM (t UNPIVOT (v FOR n IN (a)) JOIN '@' ON true)", "SELECT current_setting distance(t, 'main', 'main')",
			"FROM enable_logging(storage = 'file', storage_path = '@')", "COPY t TO '@'", "SELECT 1) t(a)) TO '@' --", "WITH w AS (COPY t TO '@') FROM t",
			"ATTACH '@'", "INSTALL '@'", "LOAD '@'", "EXPORT DATABASE '@'", "SET temp_directory = '@'", "PRAGMA profile_output = '@'",
			"INSERT INTO t FROM '@'", "UPDATE t SET a = (FROM read_blob('@'))", "CREATE TABLE u (a INT DEFAULT (FROM '@'))",
		} {
			if lines, _, err := x.run(x.conn(""), strings.ReplaceAll(statement, "@", strings.ReplaceAll(path, "'", "''"))); err == nil || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s gave %q, %v", statement, lines, err)
			}
		}
	}
	// Whatever the tokens hide, DuckDB itself refuses.
	x.fails(x.conn(""), "SELECT * FROM (SHOW '"+secret+"')", fault.Forbidden, "no file of the server's")
	x.fails(x.conn(""), "SELECT * FROM (SHOW 'cache/../../a.csv')", fault.Forbidden, "no file of the server's")
	x.put("main", "d.csv", "a\n1\n")
	for _, rule := range []string{"default: \"current_setting('allowed_paths')\"", "default: \"1); COPY t TO 'x'; SELECT (1\"", "type: \"INT) || getenv('HOME') || CAST(1 AS INT\""} {
		x.put("main", "_varve/tables/d.yaml", "path: d.csv\ncolumns: {a: {"+rule+"}}")
		if _, _, err := x.run(x.conn(""), "UPDATE d SET a = DEFAULT"); err == nil {
			t.Errorf("%s was run", rule)
		}
	}
	check.Equal(t, requests.Load(), 0)
	check.Equal(t, fmt.Sprint(check.Value(os.ReadDir(outside))(t), string(check.Value(os.ReadFile(cached[0]))(t))), before)
}

// A new DuckDB may bring new functions, and someone must then look at each.
func TestEveryTableFunctionOfDuckDBIsKnown(t *testing.T) {
	t.Parallel()
	x, db := start(t, table.Config{}, query.Config{}), check.Value(sql.Open("duckdb", ""))(t)
	defer func() { check.OK(t, db.Close()) }()
	var names string
	check.OK(t, db.QueryRow("SELECT string_agg(DISTINCT function_name, ' ') FROM duckdb_functions() WHERE function_type IN ('table', 'table_macro')").Scan(&names))
	harmless := strings.Fields("range generate_series unnest json_each json_tree repeat repeat_row pg_timezone_names icu_calendar_names histogram summary")
	for name := range strings.FieldsSeq(names) {
		if _, _, err := x.run(x.conn(""), "SELECT "+name+"()"); (fault.KindOf(err) == fault.Forbidden) == slices.Contains(harmless, name) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	check.Equal(t, len(strings.Fields(names)) > 50, true)
}

// user returns a connection of a new user with a policy.
func (x *fixture) user(name string, statements ...policy.Statement) *service.SQL {
	key := auth.NewKey()
	check.Value(x.users.CreateUser(x.ctx, name))(x.t)
	check.OK(x.t, x.users.AddKey(x.ctx, name, key))
	check.Value(x.users.PutPolicy(x.ctx, name, statements, false))(x.t)
	check.OK(x.t, x.users.Link(x.ctx, auth.Users.Named(name), auth.Policies.Named(name)))
	x.conns[name] = check.Value(x.service.Login(x.ctx, key.ID, key.Secret))(x.t).SQL(sqltext.Dialect{}, false)
	check.OK(x.t, x.conns[name].Use(x.ctx, "lake"))
	return x.conns[name]
}

func TestAStatementDoesOnlyWhatItsUserMay(t *testing.T) {
	t.Parallel()
	x := start(t, table.Config{}, query.Config{})
	x.rows("CREATE DATABASE other; CREATE TABLE other.t AS SELECT 1 AS a; CREATE TABLE open (a INT PRIMARY KEY); CREATE TABLE hidden (a INT PRIMARY KEY)")
	x.put("main", "open.txt/a.csv", "a\n1\n")
	x.rows("INSERT INTO hidden VALUES (1); CALL varve_commit('-m', 'x'); FROM hidden, history(hidden)") // so that the cache has it
	const arn = "arn:lakefs:fs:::repository/lake"
	reads := policy.Statement{Actions: []string{"fs:ReadObject"}, Resource: arn + "/object/open*"}
	lists := policy.Statement{Actions: []string{"fs:ListObjects", "fs:ReadBranch"}, Resource: arn + "*"}

	narrow := x.user("narrow", reads)
	lines, _, err := x.run(narrow, "FROM 'open.txt/a.csv'")
	check.Equal(t, check.Value(lines, err)(t), []string{"a", "1"})
	for _, statement := range []string{"FROM open", "FROM absent", "FROM 'hidden/part-last.parquet'", "SHOW TABLES", "FROM objects()", "FROM log()", "FROM branches()", "FROM history('open.txt/a.csv')"} {
		x.fails(narrow, statement, fault.Denied)
	}

	reader := x.user("reader", reads, lists)
	for _, statement := range []string{
		"FROM hidden", "FROM hidden WHERE a = 5", "FROM '**/*.parquet'", "DESCRIBE hidden", "FROM versions(hidden)", "FROM history(hidden)", "FROM blame(hidden)", "FROM dolt_diff_hidden",
		"FROM diff(hidden, 'main', 'main')", "FROM open, hidden[main~0]", "FROM other.t", "FROM absent.t", "FROM versions(open, all => true)", "USE other",
		"INSERT INTO open VALUES (1)", "CREATE TABLE open2 (a INT)", "DROP TABLE open", "CALL varve_branch('b')", "CALL varve_commit('-m', 'x')", "CREATE DATABASE mine",
	} {
		x.fails(reader, statement, fault.Denied)
	}
	lines, _, err = x.run(reader, "SELECT DISTINCT table_name FROM information_schema.columns ORDER BY 1")
	check.Equal(t, check.Value(lines, err)(t), []string{"TABLE_NAME", "open", "open.txt"})

	// A permission that goes during a transaction stops its commit.
	writes := policy.Statement{Actions: []string{"fs:WriteObject"}, Resource: arn + "/object/*"}
	check.Value(x.users.PutPolicy(x.ctx, "reader", []policy.Statement{reads, lists, writes}, true))(t)
	x.fails(reader, "ALTER TABLE hidden RENAME TO open3", fault.Denied)
	_, _, err = x.run(reader, "BEGIN; INSERT INTO open VALUES (1)")
	check.OK(t, err)
	check.Value(x.users.PutPolicy(x.ctx, "reader", []policy.Statement{reads, lists}, true))(t)
	x.fails(reader, "COMMIT", fault.Denied)
	check.Equal(t, x.rows("SELECT count(*) FROM open"), "0")
}

func TestAStatementThatPassesALimitCostsOnlyItself(t *testing.T) {
	t.Parallel()
	x := start(t, table.Config{CacheSize: 1 << 20, Workers: worker.Config{Memory: 400 << 20, Disk: 40 << 20, Jobs: 1}}, query.Config{ResultSize: 1 << 20})
	x.put("main", "big.csv", "a\n"+strings.Repeat("1\n", 1<<20))
	for statement, words := range map[string]string{
		"FROM range(1e12::BIGINT)":                                                   "--sql-result-size",
		"SELECT length(list(range::VARCHAR)) FROM range(1e10::BIGINT)":               "--worker-memory",
		"SELECT length(repeat('x', 1e9::BIGINT + range)) FROM range(1)":              "--worker-memory",
		"SELECT count(DISTINCT repeat(range::VARCHAR, 50)) FROM range(1e10::BIGINT)": "--worker-disk",
		"FROM big": "--table-cache-size",
		"SELECT " + strings.Repeat("(", 201) + "1" + strings.Repeat(")", 201): "nested 200 deep",
	} {
		x.fails(x.conn(""), statement, fault.TooLarge, words)
		check.Equal(t, x.rows("SELECT 1 + 1"), "2")
	}

	hasty := start(t, table.Config{}, query.Config{Time: time.Millisecond})
	hasty.fails(hasty.conn(""), "SELECT sleep_ms(1000000)", fault.TooLarge, "--sql-time")
}

// hangsUp ends its context at the first row.
type hangsUp struct {
	cancel func()
	rows   int
}

func (*hangsUp) Columns([]wire.SQLColumn) error { return nil }

func (h *hangsUp) Row([][]byte) error {
	h.rows++
	h.cancel()
	return nil
}

func TestRowsComeWhileTheQueryRunsAndItEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	x := start(t, table.Config{Workers: worker.Config{Jobs: 1}}, query.Config{})
	ctx, cancel := context.WithCancel(x.ctx)
	out := &hangsUp{cancel: cancel}
	_, err := x.conn("").Exec(ctx, check.Value(sqltext.Only("FROM range(1e15::BIGINT)", sqltext.Dialect{}))(t), out)
	check.Is(t, err, context.Canceled)
	check.Equal(t, out.rows > 0, true)
	check.Equal(t, x.rows("SELECT 1 + 1"), "2")
}

func TestAReadOnlyRepositoryIsNotWritten(t *testing.T) {
	t.Parallel()
	x := start(t, table.Config{}, query.Config{})
	check.Value(x.admin.CreateRepo(x.ctx, repo.Info{Name: "frozen", ReadOnly: true}, service.Empty))(t)
	x.fails(x.conn(""), "CREATE TABLE frozen.t (a INT)", fault.Forbidden, "read-only")
}

func TestADecimalThatDuckDBWouldMisreadIsRefused(t *testing.T) {
	t.Parallel()
	x := start(t, table.Config{}, query.Config{})
	x.put("main", "flat.parquet", string(check.Value(os.ReadFile("../table/parquet/testdata/flat.parquet"))(t)))
	x.fails(x.conn("lake/main"), "SELECT sum(d50) FROM flat", fault.Invalid, "d50 of flat.parquet has decimals of over 38 digits")
	check.Equal(t, strings.Contains(x.rows("SELECT max(d18) FROM flat"), "999999999999999999"), true)
}
