package joins_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/joins"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/worker"
)

func code(i int) any { return fmt.Sprintf("K-%d", i*37) }

// codes is a table with the first n of them.
func codes(column string, n int) string { return lines(column, n, code) }

func TestKeysComeFirstAndCoincidencesLastOrNever(t *testing.T) {
	x, rng := start(t), rand.New(rand.NewPCG(1, 1))
	status := func() string { return []string{"new", "paid", "sent"}[rng.IntN(3)] }
	x.put("orders.csv", lines("id,buyer,item,quantity,gift,flag,status,price,sku", 3000, func(i int) any {
		return fmt.Sprintf("%d,%d,%v,%d,%t,%d,%s,%d.%02d,other-%d", i+1, 1+rng.IntN(500), code(rng.IntN(200)), 1+rng.IntN(9), i%2 == 0, i%2, status(), rng.IntN(9), rng.IntN(100), i)
	}))
	x.put("people.csv", lines("id,age,active,flag", 500, func(i int) any { return fmt.Sprintf("%d,%d,%t,%d", i+1, 18+rng.IntN(60), i%3 == 0, i%2) }))
	x.put("products.csv", lines("sku,cost", 300, func(i int) any { return fmt.Sprintf("%v,%d.%02d", code(i), rng.IntN(9), rng.IntN(100)) }))
	x.put("sensors.csv", lines("id,status,level", 4000, func(i int) any { return fmt.Sprintf("%d,%s,%d", i+1, status(), 1+rng.IntN(9)) })+"999999,new,1\n")
	x.put("same-length.csv", lines("id,step", 3000, func(i int) any { return fmt.Sprintf("%d,%d", i+1, i*10) }))
	found := x.joins("orders")
	check.Equal(t, named(found), []string{"item=products.csv:sku", "buyer=people.csv:id"})
	check.Equal(t, found[0], wire.Join{
		Own:    wire.JoinColumn{Repository: "lake", Ref: "main", Path: "orders.csv", Column: "item", Type: "VARCHAR", Distinct: 200, Matched: 1},
		Other:  wire.JoinColumn{Repository: "lake", Ref: "main", Path: "products.csv", Column: "sku", Type: "VARCHAR", Distinct: 300, Unique: true, Matched: 200.0 / 300},
		Shared: 200, Score: 0.89, Query: `SELECT * FROM 'orders' a JOIN 'products.csv' b ON a."item" = b."sku"`,
	})
	check.Equal(t, named(x.joins("people.csv"))[0], "id=orders.csv:buyer")
}

func TestNamesOnlyDecideBetweenEqualOverlaps(t *testing.T) {
	x := start(t)
	x.put("sales.csv", "CompanyID,city_id\n1,7001\n2,7002\n2,7002\n3,7003\n4,7004\n")
	for _, name := range []string{"animals", "companies", "cities"} {
		x.put(name+".csv", "id,name\n1,a\n2,b\n3,c\n4,"+name+"\n")
	}
	check.Equal(t, named(x.joins("sales.csv"))[0], "CompanyID=companies.csv:id")
	check.Equal(t, slices.ContainsFunc(x.joins("sales.csv"), func(j wire.Join) bool { return j.Own.Column == "city_id" }), false)
}

func TestAPrefixThatAbbreviatesATableIsNoPartOfAName(t *testing.T) {
	x := start(t)
	x.put("lineitem.csv", lines("l_suppkey", 200, func(i int) any { return 1 + i%50 }))
	x.put("region.csv", lines("r_regionkey", 50, func(i int) any { return 1 + i }))
	x.put("supplier.csv", lines("s_suppkey", 50, func(i int) any { return 1 + i }))
	check.Equal(t, named(x.joins("lineitem")), []string{"l_suppkey=supplier.csv:s_suppkey", "l_suppkey=region.csv:r_regionkey"})
}

func TestEveryFormat(t *testing.T) {
	x := start(t)
	x.put("own.csv", codes("ref", 40))
	x.put("a.tsv", lines("k\tv", 41, func(i int) any { return fmt.Sprint(code(i), "\tx") }))
	x.put("deep/b.jsonl", lines("", 42, func(i int) any { return fmt.Sprintf(`{"k": %q, "list": [1], "object": {"a": 1}}`, code(i)) }))
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	check.Value(w.Write([]byte(codes("k", 43))))(t)
	check.OK(t, w.Close())
	x.put("c.csv.gz", zipped.String())
	x.put("declared/one.txt", codes("k", 44))
	x.put("_varve/tables/d.yaml", "path: declared\nformat: csv\n")
	for i := range 45 {
		x.put(fmt.Sprintf("hive/k=%v/data.csv", code(i)), "v\nx\n")
	}
	x.put("spark/part-0.csv", codes("k", 20))
	x.put("spark/part-1.csv", codes("k", 46))
	x.put("_hidden/t.csv", codes("k", 47))
	x.sql(`CREATE TABLE made AS SELECT 'K-' || range * 37 AS k, [1] AS list FROM range(48)`)
	var parquet bytes.Buffer
	check.OK(t, loop.Over(x.place().Tree().Scan(x.ctx, "made/"), func(o repo.Object) error { return x.Read(x.ctx, &parquet, o, 0, o.Size) }))
	x.put("file.parquet", parquet.String())
	x.put("delta/live.parquet", parquet.String())
	x.put("delta/removed.parquet", "no longer part of it")
	x.put("delta/_delta_log/00000000000000000000.json", `{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
{"metaData": {"id": "1", "format": {"provider": "parquet"}, "partitionColumns": [], "schemaString": "{\"type\":\"struct\",\"fields\":[{\"name\":\"k\",\"type\":\"string\"}]}"}}
{"add": {"path": "live.parquet", "partitionValues": {}, "dataChange": true}}`)

	want := []string{"ref=a.tsv:k", "ref=c.csv.gz:k", "ref=declared:k", "ref=deep/b.jsonl:k", "ref=delta:k", "ref=file.parquet:k", "ref=hive:k", "ref=made:k", "ref=spark:k"}
	check.Equal(t, slices.Sorted(slices.Values(named(x.joins("own.csv")))), want)
	for _, name := range []string{"a.tsv", "deep/b.jsonl", "d", "delta", "made", "hive/", "spark/part-*.csv", "spark/part-1.csv"} {
		found := named(x.joins(name))
		check.Equal(t, []any{name, slices.Contains(found, "k=own.csv:ref"), slices.Contains(found, "k=spark:k")}, []any{name, true, !strings.HasPrefix(name, "spark")})
	}
}

func TestAcrossTypes(t *testing.T) {
	x := start(t)
	number := func(format string) func(int) any { return func(i int) any { return fmt.Sprintf(format, 7+i*i) } }
	x.put("numbers.csv", lines("n", 30, number("%d")))
	x.put("twin.csv", lines("n", 30, number("%d"))+"none\n")
	x.put("padded.csv", lines("n", 30, number("%04d")))
	x.put("pandas.csv", lines("n", 30, number("%d.0")))
	x.put("strings.jsonl", lines("", 30, number(`{"n": "%d"}`)))
	for name, typ := range map[string]string{"small": "USMALLINT", "floats": "FLOAT", "doubles": "DOUBLE", "wide": "DECIMAL(38,30)", "bytes": "VARCHAR::BLOB"} {
		x.sql(fmt.Sprintf("CREATE TABLE %s AS SELECT (7 + range * range)::%s AS n FROM range(30)", name, typ))
	}
	for _, name := range []string{"numbers", "twin", "wide"} {
		found := x.joins(name)
		check.Equal(t, len(found), 8)
		for _, j := range found {
			check.Equal(t, []any{j.Shared, x.sql(j.Query), j.Other.Path != "padded.csv"}, []any{int64(30), 30, true})
		}
	}
	check.Equal(t, len(x.joins("padded")), 0)

	x.sql("CREATE TABLE typed AS SELECT DATE '2026-01-01' + range::INT AS day, md5(range::VARCHAR)::UUID AS token FROM range(25)")
	x.sql("CREATE TABLE spelled AS SELECT token::VARCHAR AS t FROM typed")
	x.put("german.csv", lines("Tag;x", 25, func(i int) any { return fmt.Sprintf("%02d.01.2026;a", i+1) }))
	check.Equal(t, named(x.joins("typed")), []string{"token=spelled:t", "day=german.csv:Tag"})
}

func TestHostileNames(t *testing.T) {
	x := start(t)
	columns := []string{`it's "quoted"`, "a", "select", "x\x1b[31m\ny", `\'); DROP TABLE t; --`, "%s @v ?", "__varve_1", "ü.€", "nul\x00l"}
	paths := []string{`it's "q".csv`, "s/[a]*?.csv", "x\x1b[31m\n.csv", `\'; --.csv`, "http:/ /%s.csv", "t/part-0.csv", "t.csv", "t.csv.tsv", "T.CSV"}
	for i, path := range paths {
		x.put(path, codes(`"`+strings.ReplaceAll(columns[i], `"`, `""`)+`"`, 30+i))
	}
	other := x.in("other")
	other.put("own.csv", codes("b", 29))
	check.Equal(t, len(other.joins("own.csv")), len(paths))
	for _, path := range paths[:5] {
		check.Equal(t, len(x.joins(path)), len(paths))
	}
}

// A sketch of the large column has almost none of the small one's values, so the table itself is asked.
func TestAFewValuesAreFoundAmongMany(t *testing.T) {
	x := start(t)
	x.sql("CREATE TABLE many AS SELECT 'K-' || range * 37 AS k FROM range(200000)")
	x.put("few.csv", lines("all,half,none", 40, func(i int) any { return fmt.Sprintf("%v,%v,K-%d", code(i*999), code(i*10_000), i*37+1) }))
	for _, name := range []string{"few", "many"} {
		var shared []any
		for _, j := range x.joins(name) {
			shared = append(shared, j.Shared, j.Estimated)
		}
		check.Equal(t, shared, []any{int64(40), false, int64(20), false})
	}
}

// They wait for each other's sketches, and so must hold no worker meanwhile.
func TestRequestsAtOnceShareOneWorker(t *testing.T) {
	x := startWith(t, table.Config{Workers: worker.Config{Jobs: 1}})
	x.put("few.csv", codes("k", 40))
	for i := range 4 {
		x.put(fmt.Sprint("many", i, ".csv"), codes("k", 20_000+i))
	}
	var all errgroup.Group
	r, found := x.reader(), make([][]wire.Join, 8)
	for i := range found {
		all.Go(func() error {
			report, err := r.JoinReport(x.ctx, "main", "few")
			if err == nil {
				found[i] = report.Joins
			}
			return err
		})
	}
	check.OK(t, all.Wait())
	for _, one := range found {
		check.Equal(t, []any{len(one), one}, []any{4, found[0]})
	}
}

func TestEveryTypeThatCanBeAKey(t *testing.T) {
	x := start(t)
	for i, value := range []string{
		"18446744073709551615::UBIGINT - range::UBIGINT", "range * 1e300", "(range + 0.125)::DECIMAL(38,3)", "unhex('ff00' || md5(range::VARCHAR))", "TIME '10:00:00' + to_seconds(range)",
		"TIMESTAMP '2026-01-01' + to_hours(range)", "TIMESTAMPTZ '2026-01-01' + to_hours(range)", "(range * 37 - 500) * 9000000000000000",
	} {
		own := x.in(fmt.Sprint("type-", i))
		for _, name := range []string{"a", "b"} {
			own.sql(fmt.Sprintf("CREATE TABLE %s AS SELECT %s AS code, {'x': range} AS struct, MAP {1: range} AS map, NULL::INT AS blank FROM range(30)", name, value))
		}
		found := own.joins("a")
		check.Equal(t, []any{value, named(found), found[0].Shared}, []any{value, []string{"code=b:code"}, int64(30)})
	}
}

func TestEstimatesAreNearTheTruth(t *testing.T) {
	x, rng := start(t), rand.New(rand.NewPCG(2, 2))
	for round := range 8 {
		small := 100 << round
		large, shared := small+rng.IntN(40_000), small/2+rng.IntN(small/2)
		x.sql(fmt.Sprintf("CREATE OR REPLACE TABLE a AS SELECT 'r%d-' || range AS k FROM range(%d)", round, small))
		x.sql(fmt.Sprintf("CREATE OR REPLACE TABLE b AS SELECT 'r%d-' || (range + %d) AS k FROM range(%d)", round, small-shared, large))
		j := x.joins("a")[0]
		check.Equal(t, []int64{j.Own.Distinct, j.Other.Distinct}, []int64{int64(small), int64(large)})
		if truth := float64(shared) / float64(small); math.Abs(j.Own.Matched-truth) > 0.2 {
			t.Errorf("%d of %d are among %d, and the estimate is %d", shared, small, large, j.Shared)
		}
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	x := start(t)
	x.put("own.csv", codes("k", 30))
	x.put("good.csv", codes("k", 31))
	x.put("header.csv", "k\n")
	x.put("flags.jsonl", `{"a": true}`)
	x.put("broken.parquet", "PAR1 and no more")
	x.put("notes.txt", "hello")
	x.put("_varve/tables/future.yaml", "path: future\n")
	report := check.Value(x.reader().JoinReport(x.ctx, "main", "own.csv"))(t)
	check.Equal(t, []any{named(report.Joins), report.Tables, report.Skipped.Count, report.Skipped.First[0].Path}, []any{[]string{"k=good.csv:k"}, 3, int64(1), "broken.parquet"})
	check.Equal(t, len(x.joins("header.csv"))+len(x.joins("flags.jsonl")), 0)
	for name, kind := range map[string]fault.Kind{"broken.parquet": fault.Invalid, "notes.txt": fault.Invalid, "absent": fault.NotFound, "future": fault.NotFound} {
		_, err := x.reader().JoinReport(x.ctx, "main", name)
		check.Kind(t, err, kind, name)
	}
}

func TestLimitsAreReported(t *testing.T) {
	x := start(t)
	x.put("z/own.csv", codes("k", 30))
	x.put("z/near.csv", codes("k", 31))
	x.put("a/part-0.csv", codes("k", 2))
	x.put("a/part-1.csv", codes("k", 300))
	x.put("wide.csv", lines("x,k", 32, func(i int) any { return fmt.Sprint("x,", code(i)) }))
	other := x.in("other")
	other.put("far.csv", codes("k", 33))
	for _, c := range []struct {
		edit  func(*joins.Limits)
		joins int
		says  string
	}{
		{func(l *joins.Limits) { l.Fresh = 300 }, 1, "ask again"},
		{func(l *joins.Limits) { l.Fresh = 300 }, 2, "ask again"}, // the first is in the cache
		{func(*joins.Limits) {}, 4, "[] []"},
		{func(l *joins.Limits) { l.Fresh = 0 }, 4, "[] []"},
		{func(l *joins.Limits) { l.Tables = 1 }, 1, "nearest 1 tables"},
		{func(l *joins.Limits) { l.Objects = 2 }, 1, "2 objects"},
		{func(l *joins.Limits) { l.Repos = 1 }, 3, "1 repositories"},
		{func(l *joins.Limits) { l.Files = 1 }, 3, "lake a it has more than 1 files"},
		{func(l *joins.Limits) { l.Bytes = 1000 }, 3, "lake a it has more than 0 MiB"},
		{func(l *joins.Limits) { l.Columns = 1 }, 3, "first 1 columns"},
	} {
		report := check.Value(x.within("z/own.csv", c.edit, other))(t)
		if said := fmt.Sprint(report.Limits, report.Skipped.First); len(report.Joins) != c.joins || !strings.Contains(said, c.says) || report.Joins[0].Other.Path != "z/near.csv" {
			t.Errorf("got %v and %s, want %d joins and %q", named(report.Joins), said, c.joins, c.says)
		}
	}
	_, err := x.within("a", func(l *joins.Limits) { l.Files = 1 })
	check.Kind(t, err, fault.TooLarge, "a pattern")
}

func TestSketchesFollowContentAndGoWithAPurge(t *testing.T) {
	x := start(t)
	x.put("own.csv", codes("k", 30))
	x.put("secret.csv", codes("k", 31))
	cachedOnly := func() []string {
		return named(check.Value(x.within("own.csv", func(l *joins.Limits) { l.Fresh = 0 }))(t).Joins)
	}
	check.Equal(t, [][]string{cachedOnly(), named(x.joins("own.csv"))}, [][]string{nil, {"k=secret.csv:k"}})
	x.put("copy.csv", codes("k", 31))
	check.Equal(t, cachedOnly(), []string{"k=copy.csv:k", "k=secret.csv:k"})
	x.put("copy.csv", codes("other", 31))
	check.Equal(t, cachedOnly(), []string{"k=secret.csv:k"})
	x.put("_varve/tables/s.yaml", "path: secret.csv\nheader_line: 0\n")
	check.Equal(t, named(x.joins("own.csv")), []string{"k=secret.csv:column1", "k=copy.csv:other"})

	check.Value(x.lake.Collector.Purge(x.ctx, gc.Purge{Repo: x.Repo, Path: "secret.csv"}))(t)
	left, _ := os.ReadDir(filepath.Join(x.tables.Dir, "cache"))
	check.Equal(t, []any{len(left), cachedOnly()}, []any{0, []string(nil)})
	report := check.Value(x.reader().JoinReport(x.ctx, "main", "own.csv"))(t)
	check.Equal(t, []any{named(report.Joins), strings.Contains(report.Skipped.First[0].Reason, "purge")}, []any{[]string{"k=copy.csv:other"}, true})
}

// A table of a million rows, among 100 of 1,000 rows and one more of a million, all with ten columns.
func BenchmarkJoins(b *testing.B) {
	x := start(b)
	create := func(name string, rows int) {
		x.sql(fmt.Sprintf(`CREATE TABLE %s AS SELECT range AS id, 'K-' || range * 37 AS k, md5('%[1]s' || range) AS token, range %% 7 AS a, range %% 1000 AS b,
			hash(range, '%[1]s') %% 100000 AS c, range / 7 AS d, DATE '2020-01-01' + (range %% 900)::INT AS e, 'city ' || range %% 50 AS f, 'name ' || hash(range, '%[1]s') AS g FROM range(%d)`, name, rows))
	}
	create("own", 1_000_000)
	create("large", 1_000_000)
	for i := range 100 {
		create(fmt.Sprint("t", i), 1000)
	}
	for _, name := range []string{"first", "again"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check.Equal(b, check.Value(x.reader().JoinReport(x.ctx, "main", "own"))(b).Tables, 101)
			}
		})
	}
}
