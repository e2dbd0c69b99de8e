package query

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/wire"
)

// Probe asks what checks need to know of a version, which it compares with another. To its
// queries those two are WORKING and HEAD. It holds nothing open.
type Probe struct {
	e             *Engine
	caller        Caller
	repo          string
	before, after repo.Snapshot
	// narrow is the path of a table of which only the changed files count.
	narrow string
	// texts has the path and the name of each column that is read as it is spelled.
	texts   [][2]string
	untyped bool
}

// Probe returns one for two versions of a repository.
func (e *Engine) Probe(caller Caller, name string, before, after repo.Snapshot) Probe {
	before.Branch, after.Branch = "", ""
	return Probe{e: e, caller: caller, repo: name, before: before, after: after}
}

// Narrow returns a Probe to which a table has only the files that are new or changed, if those
// are all Parquet. Text is read whole, as one file may settle how another is read.
func (p Probe) Narrow(path string) Probe {
	p.narrow = path
	return p
}

// AsText returns a Probe to which a column of a table's text files is text, unless it has a declared type.
func (p Probe) AsText(path, column string) Probe {
	p.texts = append(slices.Clip(p.texts), [2]string{path, text.Fold(column)})
	return p
}

// Untyped returns a Probe to which a column of text files without any value can be compared with anything.
func (p Probe) Untyped() Probe {
	p.untyped = true
	return p
}

// yetEmpty returns no rows for a table that a check reads as it was before its first files.
func (r *run) yetEmpty(ctx context.Context, at *place, spec *table.Spec) (_ tokens, is bool) {
	if r.probe == nil || at.ref != r.state.Ref+"~0" {
		return nil, false
	}
	now, err := r.here(ctx)
	if err != nil {
		return nil, false
	}
	files, _ := r.work.Files(ctx, now.View, spec, now.Tree()) // without them the table is not found, as the caller says
	rel, err := r.relate(ctx, now, spec, files)
	if err != nil {
		return nil, false
	}
	return rel.query(map[*table.File]bool{}), true
}

// snapshot returns one of the two versions, by what refName makes of their names. p may be nil.
func (p *Probe) snapshot(name, ref string) (_ repo.Snapshot, is bool) {
	if p == nil || name != p.repo {
		return repo.Snapshot{}, false
	}
	if own := p.after.Head.ID.String(); ref != own+"~0" {
		return p.after, ref == own
	}
	return p.before, true
}

// filesOf returns those of a table that a query is to read.
func (r *run) filesOf(ctx context.Context, at *place, spec *table.Spec) ([]*table.File, error) {
	if p := r.probe; p != nil && p.narrow != "" && p.narrow == spec.Path && at.ref == r.state.Ref {
		_, come, err := r.tableWork().Changes(ctx, at.View, spec, p.before.Tree, at.Tree())
		if err != nil || come != nil && !slices.ContainsFunc(come, func(f *table.File) bool { return f.Format != rows.Parquet }) {
			return come, err
		}
	}
	return r.tableWork().Files(ctx, at.View, spec, at.Tree())
}

func (p Probe) run(ctx context.Context, s sqltext.Statement, out Sink, do func(*run, context.Context) error) error {
	c := p.e.Connect(sqltext.Dialect{})
	defer c.Close()
	c.state.Repo, c.state.Ref, c.probe = p.repo, p.after.Head.ID.String(), &p
	_, err := c.execute(ctx, p.caller, s, out, func(r *run, ctx context.Context) error {
		return r.transact(ctx, false, func(ctx context.Context) error { return do(r, ctx) })
	})
	return err
}

// Shape is a version of a table, without its rows.
type Shape struct {
	// Columns is nil if it has no files, or only such of JSON Lines without a row. It is then Empty.
	Columns []Column
	Empty   bool
	// Sparse means that it has only JSON Lines, in which a column that no row has is null.
	Sparse bool
	// Delimited means that it has CSV or TSV, in which nothing tells empty text from null for sure.
	Delimited bool
	// Managed means that a log or SQL itself has given it its columns, whatever each file has.
	Managed bool
}

// Column is one of a Shape.
type Column struct {
	wire.SQLColumn
	// Guessed means that the type comes from the values, and Blank that there are none.
	Guessed, Blank bool
	// Everywhere means that each file has it, and Partition that folders name it.
	Everywhere, Partition bool
}

// Shape returns that of the table at a path, as it is or as it was.
func (p Probe) Shape(ctx context.Context, path string, old bool) (s Shape, _ error) {
	err := p.run(ctx, sqltext.Statement{}, nil, func(r *run, ctx context.Context) error {
		at, err := r.here(ctx)
		if old && err == nil {
			at, err = r.place(ctx, p.repo, refName(at, "HEAD"))
		}
		if err != nil {
			return err
		}
		spec, err := at.At(ctx, path)
		if err != nil {
			return err
		}
		files, err := r.filesOf(ctx, at, spec)
		if err != nil || files == nil && r.work.DeltaColumns[spec] == nil {
			return err
		}
		rel, err := r.relate(ctx, at, spec, files)
		if err == nil {
			s = rel.shape(spec.IsSplit() || r.work.DeltaColumns[spec] != nil)
		}
		s.Sparse = files != nil && !slices.ContainsFunc(files, func(f *table.File) bool { return f.Format != rows.JSONL })
		if s.Empty = s.Sparse && errors.Is(err, errEmpty); s.Empty {
			return nil
		}
		return err
	})
	return s, err
}

func (rel *relation) shape(managed bool) Shape {
	s := Shape{Managed: managed, Delimited: slices.ContainsFunc(rel.files, func(f *table.File) bool { return f.Format == rows.CSV || f.Format == rows.TSV })}
	for _, c := range rel.columns {
		lacking := slices.ContainsFunc(rel.groups, func(g *group) bool { _, has := g.cells[c]; return !has })
		guessed := c.inText && !c.declared || c.partition && !managed
		s.Columns = append(s.Columns, Column{wire.SQLColumn{Name: c.name, Type: c.typ}, guessed, c.blank && guessed, !lacking, c.partition})
	}
	return s
}

// Column returns the one of a name, whatever its case, or nil.
func (s Shape) Column(name string) *Column {
	for i := range s.Columns {
		if text.Fold(s.Columns[i].Name) == text.Fold(name) {
			return &s.Columns[i]
		}
	}
	return nil
}

// Sample is the size of a query's result, and its first rows.
type Sample struct {
	Count int64
	wire.Sample
}

// The limits of a sample: its rows, its columns, and the bytes of a cell.
const (
	SampleRows    = 5
	SampleColumns = 12
	sampleCell    = 200
)

// Sample runs a query.
func (p Probe) Sample(ctx context.Context, sql string) (Sample, error) {
	s, err := sqltext.Only(sql, sqltext.Dialect{})
	if err == nil && !parse.IsQuery(s.Tokens) {
		err = invalid("it must be a query, such as a SELECT")
	}
	if err != nil {
		return Sample{}, invalid("%w", err)
	}
	var out sampler
	err = p.run(ctx, s, &out, func(r *run, ctx context.Context) error {
		query, err := r.rewrite(ctx, r.s.Tokens, nil, false)
		if err != nil {
			return err
		}
		return r.stream(ctx, sqltext.Build("SELECT count(*) OVER () AS %s, * FROM (%s) LIMIT %s", own+"n", query, SampleRows), nil)
	})
	return out.Sample, err
}

type sampler struct{ Sample Sample }

func (s *sampler) Columns(all []wire.SQLColumn) error {
	s.Sample.Columns = all[1:min(len(all), 1+SampleColumns)]
	return nil
}

func (s *sampler) Row(cells [][]byte) (err error) {
	row := make([]*string, len(s.Sample.Columns))
	for i := range row {
		if cell := cells[i+1]; len(cell) > sampleCell {
			row[i] = new(strings.ToValidUTF8(string(cell[:sampleCell]), "") + "…")
		} else if cell != nil {
			row[i] = new(strings.ToValidUTF8(string(cell), "\uFFFD"))
		}
	}
	s.Sample.Rows = append(s.Sample.Rows, row)
	s.Sample.Count, err = strconv.ParseInt(string(cells[0]), 10, 64)
	return err
}

// Reads returns the names of the tables that a query reads, unless it may read anything.
func Reads(sql string) (names []string, known bool) {
	s, err := sqltext.Only(sql, sqltext.Dialect{})
	if err != nil {
		return nil, true // it fails before it reads
	}
	for _, ref := range parse.Refs(s.Tokens, nil, false) {
		name := tokens(ref.Name)
		if ref.To == ref.From {
			continue
		}
		if ref.Call {
			if name = nil; usages[strings.ToLower(ref.Name[0].Text)].min > 0 && len(ref.Args) > 0 {
				name = ref.Args[0]
			}
		}
		nested := func(arg tokens) bool { return slices.ContainsFunc(arg, token.Opens) }
		if len(name) != 1 || strings.Contains(name[0].Text, "://") || slices.ContainsFunc(ref.Args, nested) || ref.Version != nil && nested(ref.Version.Tokens) {
			return nil, false
		}
		names = append(names, name[0].Text)
	}
	return names, true
}

// Lineage returns all repositories as its caller may see them.
func (p Probe) Lineage(ctx context.Context) *lineage.Reader { return p.caller.Lineage(ctx) }
