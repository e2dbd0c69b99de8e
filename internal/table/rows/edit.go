package rows

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/parquet"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// Edit asks for files to be written again with the changes that SQL has made. All else in them stays as it is.
type Edit struct {
	Table
	Files []Target
	// Changes is a Parquet file, sorted by its first two columns: the number of a Target, and that of
	// a row in it from 0, or null for a new row. The others are the values that those rows get, as
	// strings if the Target is text. A file that lacks such a column gains it.
	Changes string
	// Delete means that the rows go instead.
	Delete bool
	// Drop is a column that goes.
	Drop string
	// Rename, if set, is a column that gets the name of the one in Changes, and with Retype its type.
	Rename string
	Retype bool
	// Bare has the columns whose values are not strings in JSON.
	Bare []string
}

// Target is a file to be edited. If Fresh is set, it only shows what a new file is to be like.
type Target struct {
	Source
	Number int64
	Fresh  bool
	Forms  map[string]text.Form // by column
}

// Names returns those of a file's columns, made so that no two are alike.
func Names(f sheet.File) []string { return Distinct(f.Columns()) }

// Distinct is Names for any columns.
func Distinct(columns []sheet.Column) []string {
	names, taken := []string{}, map[string]bool{}
	for _, c := range columns {
		name := cmp.Or(c.Name, "unnamed")
		for n := 2; taken[text.Fold(name)]; n++ {
			name = fmt.Sprint(cmp.Or(c.Name, "unnamed"), "_", n)
		}
		names, taken[text.Fold(name)] = append(names, name), true
	}
	return names
}

// Run returns the path of each new file, in the folder temp.
func (job Edit) Run(_ context.Context, temp string) (paths []string, err error) {
	defer sheet.Guard(&err)
	changes, err := parquet.Open(job.Changes)
	if err != nil {
		return nil, err
	}
	e := &editor{Edit: job, temp: temp, changes: changes}
	if e.reader, err = changes.Rows(); err != nil {
		return nil, err
	}
	defer e.reader.Close() //nolint:errcheck // it was only read
	if err := e.advance(); err != nil {
		return nil, err
	}
	for _, target := range job.Files {
		path, err := e.rewrite(target)
		if err != nil {
			return nil, fault.About(err, "%s", target.Path)
		}
		paths = append(paths, path)
	}
	if e.change != nil {
		return nil, errors.New("a change is for a row that is not there")
	}
	return paths, nil
}

type editor struct {
	Edit
	temp    string
	changes sheet.File
	reader  sheet.Reader
	change  *sheet.Row // nil after the last
}

// firstValue is where those start among the columns of Changes.
const firstValue = 2

func (e *editor) advance() (err error) {
	if e.change, err = e.reader.Next(); errors.Is(err, io.EOF) {
		e.change, err = nil, nil
	}
	return err
}

// isFor reports whether the next change is of a row, or for -1 whether it is a new one.
func (e *editor) isFor(t *Target, row int64) bool {
	number := func(cell []byte) int64 {
		if cell == nil {
			return -1
		}
		return int64(binary.LittleEndian.Uint64(cell))
	}
	return e.change != nil && number(e.change.Cells[0]) == t.Number && number(e.change.Cells[1]) == row
}

// outlet is a column of a new file, and where its cells come from.
type outlet struct {
	sheet.Pick
	own, value          int // or -1
	fromOwn, fromChange func([]byte) ([]byte, error)
}

func (e *editor) outlets(t *Target, f sheet.File) (all []outlet) {
	names := Names(f)
	find := func(name string) int {
		return slices.IndexFunc(names, func(own string) bool { return name != "" && text.Fold(own) == text.Fold(name) })
	}
	for i := range names {
		all = append(all, outlet{Pick: sheet.Pick{From: f, Index: i, Own: i}, own: i, value: -1})
	}
	for i, c := range e.changes.Columns()[firstValue:] {
		o := outlet{Pick: sheet.Pick{From: e.changes, Index: firstValue + i, Own: -1}, own: find(cmp.Or(e.Rename, c.Name)), value: firstValue + i}
		if blank := text.Blank(f, c.Name); blank != nil {
			o.From, o.Index = blank, 0
		} else if e.Rename != "" && !e.Retype && o.own >= 0 {
			o.Pick, o.value = sheet.Pick{From: f, Index: o.own, Own: -1, Name: c.Name}, -1
		}
		switch {
		case o.own < 0 && e.Rename == "":
			at := len(all)
			for at > 0 && all[at-1].Own >= 0 && f.Columns()[all[at-1].Own].Filler {
				at-- // before the separator that ends each line
			}
			all = slices.Insert(all, at, o)
		case o.own < 0:
		case e.Rename != "":
			all[o.own] = o
		default:
			all[slices.IndexFunc(all, func(kept outlet) bool { return kept.own == o.own })].value = o.value
		}
	}
	dropped := find(e.Drop)
	all = slices.DeleteFunc(all, func(o outlet) bool { return dropped >= 0 && o.own == dropped })
	for i := range all {
		e.connect(t, f, &all[i])
	}
	return all
}

func (e *editor) connect(t *Target, f sheet.File, o *outlet) {
	if o.own >= 0 {
		o.fromOwn = sheet.Converter(f, o.own, o.From, o.Index)
	}
	if o.value < 0 {
		return
	}
	name := e.changes.Columns()[o.value].Name
	form, bare := t.Forms[name], slices.Contains(e.Bare, name)
	switch t.Format {
	case Parquet:
		o.fromChange = sheet.Converter(e.changes, o.value, o.From, o.Index)
	case JSONL:
		o.fromChange = func(cell []byte) ([]byte, error) { return text.JSONCell(form.Spell(cell), !bare), nil }
	default:
		o.fromChange = func(cell []byte) ([]byte, error) { return form.Spell(cell), nil }
	}
}

func (e *editor) rewrite(t Target) (string, error) {
	f, err := Open(t.Source, e.Table, e.temp)
	if err != nil {
		return "", err
	}
	outlets := e.outlets(&t, f)
	picks := make([]sheet.Pick, len(outlets))
	for i, o := range outlets {
		picks[i] = o.Pick
	}
	return rewriteFile(f, e.temp, picks, sheet.Versions{}, func(w sheet.Rewriter) error { return e.copyRows(&t, w, outlets) })
}

var errBlank = sheet.Bad("a row would have no value at all, and in CSV that is a blank line")

func (e *editor) copyRows(t *Target, w sheet.Rewriter, outlets []outlet) error {
	cells := make([][]byte, len(outlets))
	write := func(put func([][]byte, []byte) error, old *sheet.Row, changed bool) (err error) {
		for i := 0; i < len(outlets) && err == nil; i++ {
			if o := &outlets[i]; changed && o.value >= 0 {
				cells[i], err = o.fromChange(e.change.Cells[o.value])
			} else if cells[i] = nil; old != nil && o.own >= 0 {
				cells[i], err = o.fromOwn(old.Cells[o.own])
			}
		}
		if err == nil && (!changed || !e.Delete) {
			if err = errBlank; t.Format == Parquet || t.Format == JSONL || len(cells) == 1 && cells[0] != nil || slices.ContainsFunc(cells, func(cell []byte) bool { return len(bytes.TrimSpace(cell)) > 0 }) {
				err = put(cells, nil)
			}
		}
		if err == nil && changed {
			err = e.advance()
		}
		return err
	}
	for n := int64(0); ; n++ {
		old, err := w.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && !t.Fresh {
			err = write(w.Put, old, e.isFor(t, n))
		}
		if err != nil {
			return err
		}
	}
	for e.isFor(t, -1) {
		if err := write(w.Insert, nil, true); err != nil {
			return err
		}
	}
	return w.Finish()
}
