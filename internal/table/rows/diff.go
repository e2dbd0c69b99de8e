package rows

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// Diff asks how two versions of a table differ.
type Diff struct {
	Table
	// Names is what messages call the two versions.
	Names    []string
	Old, New []Source
	// Example, if set, is one of the equal files. It shows the old columns if Old is empty.
	Example *Source
	// Loose means that the files may turn out not to be one table.
	Loose bool
	// Schema, if set, is how the columns have changed, whatever the files say.
	Schema []wire.SchemaChange
}

// Diffed is the outcome of a Diff.
type Diffed struct {
	wire.RowSummary
	// Rows is the path of a file with a wire.RowChange on each line, in the order of their keys.
	Rows string
}

// Run leaves a file in the folder temp.
func (d Diff) Run(ctx context.Context, temp string) (*Diffed, error) {
	l, err := d.open(temp)
	if err != nil {
		return nil, err
	}
	sum := &wire.RowSummary{Path: d.Path, Key: []string{}, Columns: []string{}, SchemaChanges: []wire.SchemaChange{}, FilesRead: len(l.files)}
	if l.describe(sum); d.Schema != nil {
		sum.SchemaChanges = d.Schema
	}
	if len(d.Old) == 0 {
		l.sides[0] = nil
	}
	sorted := l.newMap()
	defer sorted.Close()
	if err := l.align(ctx, sorted, func([]*row) bool { return true }); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(temp, "rows")
	if err != nil {
		return nil, err
	}
	w := bufio.NewWriterSize(f, 256<<10)
	counts, line := map[string]*int64{wire.Added: &sum.Added, wire.Removed: &sum.Removed, wire.Modified: &sum.Modified}, []byte(nil)
	err = l.eachGroup(sorted, func(g *group) (err error) {
		kind, old, now, times := l.change(g)
		if times > 0 {
			*counts[kind], line = *counts[kind]+times, l.appendChange(line[:0], kind, old, now)
		}
		for ; times > 0 && err == nil; times-- {
			_, err = w.Write(line)
		}
		return err
	})
	if err = cmp.Or(err, w.Flush(), f.Close()); err == nil && len(l.Key) == 0 {
		sum.SuggestedKey, err = l.suggestKey()
	}
	sum.Notes = l.notes
	return &Diffed{*sum, f.Name()}, err
}

func (d Diff) open(temp string) (*layout, error) {
	if d.Example != nil && len(d.Old) == 0 {
		d.Old, d.Example = []Source{*d.Example}, nil
		if l, err := d.open(temp); err == nil {
			return l, nil
		}
		d.Old = nil // what is wrong with that file is not this diff's business
	}
	l, err := openAll(d.Table, temp, d.Names, d.Old, d.New)
	if err == nil {
		err = l.match(func(*column, int) bool { return true })
	}
	if err == nil && d.Loose {
		err = l.mustBeOneTable()
	}
	return l, err
}

func (l *layout) mustBeOneTable() error {
	for _, f := range l.files {
		first, shared := l.files[0], 0
		for i := range f.slots {
			if f.slots[i].own >= 0 && first.slots[i].own >= 0 {
				shared++
			}
		}
		if least := min(len(f.Columns()), len(first.Columns())); f.Path != first.Path && least > 0 && 2*shared <= least {
			return fault.New(fault.Conflict, "%s is not one table: %s and %s have different columns; compare its files one by one, or give a key", l.Path, first.Path, f.Path)
		}
	}
	return nil
}

func (l *layout) describe(sum *wire.RowSummary) {
	for _, c := range l.columns[:len(l.Key)] {
		sum.Key = append(sum.Key, c.name)
	}
	for _, c := range l.shown {
		if c.filler {
			continue
		}
		change := wire.SchemaChange{Column: c.name, OldType: strings.Join(c.types[0], " or "), NewType: strings.Join(c.types[1], " or ")}
		switch sum.Columns = append(sum.Columns, c.name); {
		case l.Others && (l.headed[0] == 0 || l.headed[1] == 0):
		case c.files[0] == 0:
			change.Change = wire.Added
		case c.files[1] == 0:
			change.Change = wire.Removed
		case !slices.Equal(slices.Sorted(slices.Values(c.types[0])), slices.Sorted(slices.Values(c.types[1]))):
			change.Change = wire.Modified
		}
		if change.Change != "" {
			sum.SchemaChanges = append(sum.SchemaChanges, change)
		}
	}
}
