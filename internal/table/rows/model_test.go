package rows

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	m.Run()
}

// model is a table the naive way: by key and column, the cells that are not null.
type model struct {
	columns []string // but for the key
	rows    map[string]map[string]string
}

func (m model) clone() model {
	c := model{slices.Clone(m.columns), map[string]map[string]string{}}
	for key, row := range m.rows {
		c.rows[key] = maps.Clone(row)
	}
	return c
}

func (m model) set(t *rapid.T, key, column string) {
	if value := rapid.SampledFrom([]string{"null", "", "x", "y z", "007", "a,b", "\"", "two\nlines", "é;", "true"}).Draw(t, "cell"); value == "null" {
		delete(m.rows[key], column)
	} else {
		m.rows[key][column] = value
	}
}

func (m model) insert(t *rapid.T, key string) {
	m.rows[key] = map[string]string{}
	for _, column := range m.columns {
		m.set(t, key, column)
	}
}

func drawModel(t *rapid.T) model {
	m := model{[]string{"a", "b", "c"}, map[string]map[string]string{}}
	for range rapid.IntRange(1, 25).Draw(t, "rows") {
		m.insert(t, fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "key")))
	}
	return m
}

// save spreads the rows over files, in any order of rows and columns.
func (m model) save(t *rapid.T, extension string, files int) version {
	columns := rapid.Permutation(append([]string{"id"}, m.columns...)).Draw(t, "columns")
	separator, end := rapid.SampledFrom([]string{",", ";"}).Draw(t, "separator"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
	keys, v := slices.Sorted(maps.Keys(m.rows)), version{}
	if rapid.Bool().Draw(t, "shuffled") {
		keys = rapid.Permutation(keys).Draw(t, "order")
	}
	first := rapid.IntRange(0, files-1).Draw(t, "first file")
	for i := first; i < files; i++ {
		if v[fmt.Sprint(i, extension)] = ""; extension == ".csv" {
			v[fmt.Sprint(i, extension)] = strings.Join(columns, separator) + end
		}
	}
	for _, key := range keys {
		var fields []string
		for _, column := range columns {
			cell, there := m.rows[key][column]
			if column == "id" {
				cell, there = key, true
			}
			switch {
			case extension != ".csv" && there:
				fields = append(fields, fmt.Sprintf("%q:%s", column, check.Must(json.Marshal(cell))))
			case extension != ".csv":
				fields = append(fields, fmt.Sprintf("%q:null", column))
			case there && (cell == "" || strings.ContainsAny(cell, ",;\"\n")):
				fields = append(fields, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`)
			default:
				fields = append(fields, cell)
			}
		}
		line := strings.Join(fields, separator)
		if extension != ".csv" {
			line = "{" + strings.Join(fields, ",") + "}"
		}
		v[fmt.Sprint(rapid.IntRange(first, files-1).Draw(t, "file"), extension)] += line + end
	}
	return v
}

// apply returns the rows that a diff makes of some.
func apply(t check.T, m model, done *Diffed, changes []wire.RowChange, extension string) map[string]map[string]string {
	plain := func(cell string) string {
		if extension != ".csv" && len(cell) > 1 && cell[0] == '"' { // a string that would pass for another value
			check.OK(t, json.Unmarshal([]byte(cell), &cell))
		}
		return cell
	}
	rows := m.clone().rows
	for _, c := range done.SchemaChanges {
		for _, row := range rows {
			if c.Change == wire.Removed {
				delete(row, c.Column)
			}
		}
	}
	for _, c := range changes {
		key := plain(c.Key[0])
		check.Equal(t, rows[key] == nil, c.Change == wire.Added)
		switch c.Change {
		case wire.Removed:
			delete(rows, key)
		case wire.Added:
			rows[key], c.Changed = map[string]string{}, slices.Collect(maps.Keys(c.New))
		}
		for _, name := range c.Changed {
			if delete(rows[key], name); c.New[name] != nil && name != "id" {
				rows[key][name] = plain(*c.New[name])
			}
		}
	}
	return rows
}

// property runs with so little memory, now and then, that everything goes through the disk.
func property(t *testing.T, test func(t *rapid.T, dir, extension string, files int)) {
	keys, waiting, sorted := keysInMemory, waitingInMemory, mapInMemory
	defer func() { keysInMemory, waitingInMemory, mapInMemory = keys, waiting, sorted }()
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		if keysInMemory, waitingInMemory, mapInMemory = keys, waiting, sorted; rapid.IntRange(0, 7).Draw(t, "room") == 7 {
			keysInMemory, waitingInMemory, mapInMemory = 64, 1500, 2000
		}
		test(t, dir, rapid.SampledFrom([]string{".csv", ".jsonl"}).Draw(t, "format"), rapid.SampledFrom([]int{1, 1, 3}).Draw(t, "files"))
	})
}

func TestApplyingADiffGivesTheOtherSide(t *testing.T) {
	property(t, func(t *rapid.T, dir, extension string, files int) {
		old := drawModel(t)
		now := old.clone()
		if rapid.Bool().Draw(t, "other columns") {
			now.columns[2] = "d"
		}
		for _, key := range slices.Sorted(maps.Keys(drawModel(t).rows)) {
			if now.insert(t, key); rapid.Bool().Draw(t, "deleted") {
				delete(now.rows, key)
			}
		}
		for _, row := range now.rows {
			maps.DeleteFunc(row, func(column, _ string) bool { return !slices.Contains(now.columns, column) })
		}
		before, after := old.save(t, extension, files), now.save(t, extension, files)
		done, changes, err := diff(t, dir, keyed("id"), before, after)
		check.OK(t, err)
		check.Equal(t, apply(t, old, done, changes, extension), now.rows)

		whole, _, err := diff(t, dir, keyed(), before, after)
		check.OK(t, err)
		check.Equal(t, []int64{whole.Added, whole.Removed}, []int64{done.Added + done.Modified, done.Removed + done.Modified})
	})
}

func TestDisjointEditsMergeToTheSameRowsEitherWay(t *testing.T) {
	property(t, func(t *rapid.T, dir, extension string, files int) {
		base := drawModel(t)
		base.insert(t, "anchor")
		for _, row := range base.rows {
			row["c"] = "x" // JSON Lines cannot be seen to drop a member that only some rows have
		}
		sides, want := [3]model{base, base.clone(), base.clone()}, base.clone()
		side := func() model { return sides[rapid.IntRange(Theirs, Ours).Draw(t, "side")] }
		change, changer := rapid.SampledFrom([]string{"", "add", "drop"}).Draw(t, "columns"), rapid.IntRange(Theirs, Ours).Draw(t, "changer")
		switch change {
		case "add":
			sides[changer].columns = append(sides[changer].columns, "d")
		case "drop":
			sides[changer].columns = base.columns[:2]
		}
		for _, key := range slices.Sorted(maps.Keys(drawModel(t).rows)) {
			switch s := side(); {
			case base.rows[key] == nil:
				s.insert(t, key)
				want.rows[key] = maps.Clone(s.rows[key])
			case rapid.Bool().Draw(t, "deleted"):
				delete(s.rows, key)
				delete(want.rows, key)
			default:
				for _, column := range []string{"a", "b", "d"} {
					if s = side(); slices.Contains(s.columns, column) {
						s.set(t, key, column)
						delete(want.rows[key], column)
						if cell, there := s.rows[key][column]; there {
							want.rows[key][column] = cell
						}
					}
				}
			}
		}
		for _, row := range want.rows {
			if change == "drop" {
				delete(row, "c")
			}
		}
		var saved [3]version
		for i, s := range sides {
			saved[i] = s.save(t, extension, files)
		}
		for _, order := range [][]version{saved[:], {saved[Base], saved[Ours], saved[Theirs]}} {
			got, done, err := merge(t, dir, keyed("id"), Resolution{}, order...)
			check.Equal(t, check.Value(done, err)(t).Conflicts, nil)
			all, changes, err := diff(t, dir, keyed("id"), nil, got)
			check.OK(t, err)
			check.Equal(t, apply(t, model{}, all, changes, extension), want.rows)
		}
	})
}
