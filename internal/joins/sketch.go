package joins

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/query"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

const (
	// kept is how many hashes a sketch has, and numbersKept from how many values it knows how numbers are spread.
	kept, numbersKept = 1024, 128
	// maxValue is the most bytes of a value that counts.
	maxValue = 256
	// cellsAtOnce is about how many one query takes: all columns of a small table, or one of a large one.
	cellsAtOnce = 2 << 20
)

// subject is a table.
type subject struct {
	Place
	// name is what SQL calls it.
	path, name string
	columns    []*column
	isCut      bool // it has more columns than those
}

// column is the sketch of one. Its exported fields are cached.
type column struct {
	wire.SQLColumn
	Index int
	// Values counts those that are neither null nor empty, and Distinct the different ones.
	Values, Distinct int64
	// Shortest and Longest are lengths in bytes.
	Shortest, Longest int64
	// Hashes has the lowest of its values' hashes, in order. They are a uniform sample, and the same one in every column.
	Hashes []uint64
	// Numbers is nil unless nearly all its values are whole numbers or dates.
	Numbers *spread

	of *subject
}

// reader is a table whose files have been found.
type reader struct {
	*query.Scan
	table   *subject
	columns int
	// admit may refuse to have its files read.
	admit func() error
}

// cached returns what compute gives, or once gave for an equal table.
func cached[T any](ctx context.Context, r reader, question string, compute func(*query.Rows) (T, error)) (answer T, _ error) {
	data, err := r.Cached(ctx, question, r.admit, func(to io.Writer, t *query.Rows) error {
		answer, err := compute(t)
		if err != nil {
			return err
		}
		return gob.NewEncoder(to).Encode(answer)
	})
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&answer)
	}
	return answer, err
}

type sketches struct {
	Columns []*column
	IsCut   bool
}

// sketch gives the table its columns.
func (r reader) sketch(ctx context.Context) error {
	found, err := cached(ctx, r, fmt.Sprint("sketches of ", r.columns), func(t *query.Rows) (found sketches, _ error) {
		for i, c := range t.Columns {
			if canBeKey(c.Type) {
				found.Columns = append(found.Columns, &column{SQLColumn: c, Index: i})
			}
		}
		if found.IsCut = len(found.Columns) > r.columns; found.IsCut {
			found.Columns = found.Columns[:r.columns]
		}
		for some := range slices.Chunk(found.Columns, int(max(1, cellsAtOnce/(t.Count+1)))) {
			if err := measure(ctx, t, some); err != nil {
				return found, err
			}
		}
		return found, nil
	})
	r.table.columns, r.table.isCut = found.Columns, found.IsCut
	for _, c := range found.Columns {
		c.of = r.table
	}
	return err
}

// cells is a query of the values of some columns: v is one as text, and c its column's place in the list.
func cells(columns []*column) string {
	values := sqltext.List(columns, ", ", func(c *column) string { return asText(fmt.Sprint("c", c.Index), c.Type) })
	return fmt.Sprintf("FROM (SELECT unnest(range(%d)) AS c, unnest([%s]) AS v FROM t) WHERE strlen(v) BETWEEN 1 AND %d", len(columns), values, maxValue)
}

// The hash is DuckDB's, which may change with its releases. No sketch outlives the process.
const sketchQuery = `SELECT c, concat_ws(',', sum(n), count(*), min(strlen(v)), max(strlen(v)), count(number), count(day)),
	array_to_string(min(h, %d), ','), array_to_string(arg_min(coalesce(number, day), h, %d), ',')
FROM (
	SELECT c, v, count(*) AS n, hash(v) AS h,
		CASE WHEN CAST(TRY_CAST(v AS BIGINT) AS VARCHAR) = v THEN TRY_CAST(v AS BIGINT) END AS number,
		CASE WHEN v LIKE '____-__-__' THEN TRY_CAST(v AS DATE) - DATE '1970-01-01' END AS day
	%s GROUP BY c, v
) GROUP BY c`

func measure(ctx context.Context, t *query.Rows, columns []*column) error {
	rows, err := t.Select(ctx, fmt.Sprintf(sketchQuery, kept, numbersKept, cells(columns)))
	if err != nil {
		return err
	}
	for _, row := range rows {
		var in numberReader
		c, counts := columns[in.signed(row[0])[0]], in.signed(row[1])
		c.Values, c.Distinct, c.Shortest, c.Longest, c.Hashes = counts[0], counts[1], counts[2], counts[3], in.hashes(row[2])
		if numbers, days, sample := counts[4], counts[5], in.signed(row[3]); max(numbers, days)*10 >= c.Distinct*8 && sample != nil {
			c.Numbers = spreadOf(sample, max(numbers, days), days > numbers)
		}
		if in.err != nil {
			return in.err
		}
	}
	return nil
}

// numberReader parses lists with commas, and keeps the first error. What is no number gives a zero.
type numberReader struct{ err error }

func (in *numberReader) signed(cell *string) []int64 { return parseList(in, cell, strconv.ParseInt) }

func (in *numberReader) hashes(cell *string) []uint64 { return parseList(in, cell, strconv.ParseUint) }

func parseList[T any](in *numberReader, cell *string, parse func(string, int, int) (T, error)) (list []T) {
	if cell == nil || *cell == "" {
		return nil
	}
	for text := range strings.SplitSeq(*cell, ",") {
		n, err := parse(text, 10, 64)
		list, in.err = append(list, n), cmp.Or(in.err, err)
	}
	return list
}

const probeQuery = `SELECT c, string_agg(DISTINCT CAST(hash(v) AS VARCHAR), ',') %s
	AND hash(v) IN (SELECT CAST(unnest(string_split('%s', ',')) AS UBIGINT)) GROUP BY c`

// settle looks for samples of the pairs' small columns in their large ones, which are this table's.
func (r reader) settle(ctx context.Context, pairs []*pair) error {
	if len(pairs) == 0 {
		return nil
	}
	wanted := map[uint64]bool{}
	var large []*column
	for _, p := range pairs {
		for _, h := range p.small.probes() {
			wanted[h] = true
		}
		if !slices.Contains(large, p.large) {
			large = append(large, p.large)
		}
	}
	var list []byte
	for _, h := range slices.Sorted(maps.Keys(wanted)) {
		list = append(strconv.AppendUint(list, h, 10), ',')
	}
	sql := fmt.Sprintf(probeQuery, cells(large), list[:len(list)-1])
	found, err := cached(ctx, r, sql, func(t *query.Rows) ([][]uint64, error) {
		var in numberReader
		rows, err := t.Select(ctx, sql)
		found := make([][]uint64, len(large))
		for _, row := range rows {
			found[in.signed(row[0])[0]] = slices.Sorted(slices.Values(in.hashes(row[1])))
		}
		return found, cmp.Or(err, in.err)
	})
	if err != nil {
		return err
	}
	for _, p := range pairs {
		has := found[slices.Index(large, p.large)]
		p.tried, p.found = len(p.small.probes()), 0
		for _, h := range p.small.probes() {
			if _, is := slices.BinarySearch(has, h); is {
				p.found++
			}
		}
	}
	return nil
}
