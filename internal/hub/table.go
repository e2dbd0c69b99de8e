package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

// SelectAll returns the query of all of a table.
func (*visit) SelectAll(path string) string { return "SELECT * FROM " + sqltext.Literal(path) }

// pageOf returns the page of a query's rows that the URL asks for. DuckDB passes over those before it.
func (v *visit) pageOf(sql string) (*grid, error) {
	g := &grid{Skipped: v.skipped()}
	err := v.fill(g, fmt.Sprintf("%s LIMIT %d OFFSET %d", sql, pageSize+1, g.Skipped))
	if placed, is := errors.AsType[*sqltext.Error](err); is { // in a statement that the user has not written
		err = fault.New(fault.KindOf(err), "%w", placed.Err)
	}
	v.pagedByCount(pageSize, g.More)
	return g, err
}

func (v *visit) previewTable() (*grid, error) { return v.pageOf(v.SelectAll(v.Path)) }

// keyFinder takes the key's columns from the rows of a DESCRIBE.
type keyFinder struct {
	at       int // the column that says so
	all, key []string
}

func (k *keyFinder) Columns(columns []wire.SQLColumn) error {
	k.at = slices.IndexFunc(columns, func(c wire.SQLColumn) bool { return strings.EqualFold(c.Name, "key") })
	return nil
}

func (k *keyFinder) Row(cells [][]byte) error {
	if k.all = append(k.all, string(cells[0])); k.at >= 0 && string(cells[k.at]) == "PRI" {
		k.key = append(k.key, string(cells[0]))
	}
	return nil
}

// blamed is the commit that last changed a row. It is zero for a row that is not committed.
type blamed struct {
	ID, Committer, Message string
	Time                   time.Time
}

type blame struct {
	// Columns is for choosing a key, without which there are no Rows.
	Columns []string
	Rows    *grid
	By      []blamed
}

func showBlame(v *visit) (any, error) {
	v.Title = "Blame of " + v.Path
	name, found := sqltext.Literal(v.Path), &keyFinder{}
	if _, err := v.repo.Query(v.ctx, v.Ref, "DESCRIBE "+name, found); err != nil || found.key == nil {
		return &blame{Columns: found.all}, err
	}
	// The columns of blame() get other names, as the key may have one of theirs.
	var names, equal, order []string
	for i, column := range found.key {
		names, order = append(names, fmt.Sprint("k", i)), append(order, "t."+sqltext.Quote(column))
		equal = append(equal, fmt.Sprintf("t.%s IS NOT DISTINCT FROM b.k%d", sqltext.Quote(column), i))
	}
	const own = 4 // columns before the table's
	g, err := v.pageOf(fmt.Sprintf("SELECT b.id, strftime(b.made, '%%Y-%%m-%%d %%H:%%M:%%S'), b.who, b.why, t.* FROM %s t JOIN (SELECT * FROM blame(%[1]s)) b(%s, id, made, who, why) ON %s ORDER BY %s",
		name, strings.Join(names, ", "), strings.Join(equal, " AND "), strings.Join(order, ", ")))
	if err != nil {
		return nil, err
	}
	b := &blame{Rows: g, By: make([]blamed, len(g.Rows))}
	for i, row := range g.Rows {
		if g.Rows[i] = row[own:]; !slices.Contains(row[:own], nil) {
			b.By[i] = blamed{ID: *row[0], Committer: *row[2], Message: *row[3]}
			if b.By[i].Time, err = time.Parse(time.DateTime, *row[1]); err != nil {
				return nil, err
			}
		}
	}
	g.Head = g.Head[own:]
	return b, nil
}

func declareKey(v *visit) (string, error) {
	d, err := v.repo.DeclareKey(v.ctx, v.Ref, v.Path, v.r.PostForm["key"])
	return v.done(err, v.Here(), "Declared the key in %s. That is not committed yet.", d.File)
}
