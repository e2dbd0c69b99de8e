package query

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/wire"
)

// Derivation is a query whose rows are to be the table at a path. From the same inputs it makes the same bytes.
type Derivation struct {
	SQL, Output string
	// At stands for the branch that it runs on, and Head for that one's head.
	At   *lineage.Place
	Head *repo.Commit
	// Others stand for other refs, by the names of their repositories and their own.
	Others map[[2]string]*lineage.Place
}

// pinned returns what stands for a ref, or nil. d may be nil.
func (d *Derivation) pinned(name, ref string) *lineage.Place {
	switch {
	case d == nil:
		return nil
	case name == d.At.Repo.Name && ref == d.At.Ref:
		return d.At
	}
	return d.Others[[2]string{name, ref}]
}

func (d *Derivation) snapshot(p *lineage.Place) repo.Snapshot {
	if p == d.At {
		return repo.Snapshot{Tree: p.Tree, Head: d.Head, Branch: p.Ref}
	}
	return p.Snapshot
}

// Derived is the outcome of a Derivation.
type Derived struct {
	// View has the table as its changes.
	*table.View
	Inputs []wire.Input
	// Declarations has the files that say how its own branch's inputs are read.
	Declarations []string
}

// Derive runs one, and changes nothing. What use is given is valid only during the call.
func (e *Engine) Derive(ctx context.Context, caller Caller, d Derivation, use func(context.Context, Derived) error) error {
	s, err := sqltext.Only(d.SQL, sqltext.Dialect{})
	if err == nil && !parse.IsQuery(s.Tokens) {
		err = invalid("a table is derived by one query, such as a SELECT")
	}
	if err != nil {
		return err
	}
	c := e.Connect(sqltext.Dialect{})
	defer c.Close()
	c.state.Repo, c.state.Ref, c.derivation = d.At.Repo.Name, d.At.Ref, &d
	c.begin(true)
	_, err = c.execute(ctx, caller, s, nil, func(r *run, ctx context.Context) error {
		out, err := r.derive(ctx, d.Output)
		if r.release(); err != nil {
			return err
		}
		return use(ctx, out)
	})
	return err
}

func (r *run) derive(ctx context.Context, output string) (out Derived, _ error) {
	var reads []read
	r.reads = &reads
	query, err := r.rewrite(ctx, r.s.Tokens, nil, false)
	if r.reads = nil; err != nil {
		return out, err
	}
	p, err := r.here(ctx)
	if err != nil {
		return out, err
	}
	if out.Inputs, err = r.inputs(ctx, p, reads); err != nil {
		return out, err
	}
	for _, own := range reads {
		if own.place == p && own.declaration != "" {
			out.Declarations = append(out.Declarations, own.declaration)
		}
	}
	given, err := r.describe(ctx, query)
	if err != nil {
		return out, err
	}
	list, _, err := r.createList(ctx, &parse.Create{}, nil, given)
	if err != nil {
		return out, err
	}
	t := &target{place: p, numbered: true}
	if t.spec, err = p.At(ctx, output); err != nil {
		return out, err
	} else if !t.spec.IsWhole() {
		return out, invalid("%s lies in the table %s", output, t.spec.Declaration.Path)
	}
	out.View, query = p.View, sqltext.Build("SELECT %s FROM (%s) t(%s)", list, query, numbered("c", len(given)))
	switch format := rows.FormatOf(output); {
	case strings.HasSuffix(output, "/"), path.Ext(output) == "":
		return out, r.deriveFolder(ctx, t, query)
	case format == "":
		return out, invalid("%s is of no format that a query can write: end it in .parquet, .csv, .tsv or .jsonl, or for a folder of Parquet in a slash", output)
	default:
		return out, r.deriveFile(ctx, t, query, format)
	}
}

// cleared returns the deletion of all that is at a table's path.
func (t *target) cleared(ctx context.Context) (changes, error) {
	all := changes{}
	return all, loop.Over(t.Tree().Diff(ctx, t.Repo.TreeOf(nil), t.spec.Path), func(c repo.Change) error {
		if all[c.Path] = nil; len(all) > repo.MaxChanges {
			return invalid("%s has more than %d files; delete them first", t.spec.Path, repo.MaxChanges)
		}
		return nil
	})
}

// deriveFolder makes a split table. It keeps the key and the checks that it has.
func (r *run) deriveFolder(ctx context.Context, t *target, query tokens) error {
	if rows.FormatOf(t.spec.Path) != "" || strings.ContainsAny(t.spec.Path, "*?[") {
		return invalid("%.80q cannot name a folder of Parquet: it has a *, ? or [, or is named like a file", t.spec.Path)
	}
	d := t.spec.Declaration.Clone(t.spec.Path)
	d.Layout = split.Layout
	all, err := t.cleared(ctx)
	if err != nil {
		return err
	}
	local, _, err := r.saveRows(ctx, sortedBy(query, d.Key))
	if err == nil {
		err = r.cut(ctx, t, &split.Cut{Key: d.Key, Like: []string{local}, Added: local, Final: true, Sole: true}, nil, all)
	}
	if err == nil && !d.Equal(t.spec.Declaration.Clone(t.spec.Path)) {
		err = t.Declare(ctx, d, all)
	}
	if err != nil {
		return err
	}
	return t.Apply(ctx, t.spec, all)
}

var copyOptions = map[string]string{
	rows.Parquet: "FORMAT parquet", rows.JSONL: "FORMAT json", rows.CSV: "FORMAT csv, HEADER true", rows.TSV: "FORMAT csv, HEADER true, DELIMITER '\t'",
}

func (r *run) deriveFile(ctx context.Context, t *target, query tokens, format string) error {
	if d := t.spec.Declaration; d != nil && d.Settings != (text.Settings{}) {
		return invalid("%s says how %s is written, and a query writes only the usual way; take that out", d.File(), t.spec.Path)
	}
	compression := map[bool]string{true: "snappy", false: "none"}[format == rows.Parquet]
	if strings.EqualFold(path.Ext(t.spec.Path), ".gz") {
		if compression = "gzip"; format == rows.Parquet {
			return invalid("Parquet is compressed inside; leave the .gz out")
		}
	}
	all, err := t.cleared(ctx)
	local, tempErr := r.tempFile(ctx)
	if err = cmp.Or(err, tempErr); err != nil {
		return err
	}
	if _, err := r.execf(ctx, "COPY (%s) TO %s (%s, COMPRESSION %s, USE_TMP_FILE false)", query, sqltext.Literal(local), copyOptions[format], compression); err != nil {
		return err
	}
	old, err := t.Tree().Get(ctx, t.spec.Path)
	if err == nil {
		all[t.spec.Path], err = t.Keep(ctx, local, cmp.Or(old, &repo.Entry{}).Attributes)
	}
	if err != nil {
		return err
	}
	return t.Apply(ctx, t.spec, all)
}

// read is a table that a query has named.
type read struct {
	place                    *place
	path, match, declaration string
}

// noteRead takes a table that a name has led to, which may be nil.
func (r *run) noteRead(p *place, spec *table.Spec, name string) {
	if r.reads == nil || spec == nil {
		return
	}
	own := read{place: p, path: spec.Path}
	if name = strings.Trim(name, "/"); !spec.IsWhole() && name != spec.Path && strings.ContainsAny(name, "*?[") {
		own.match = name
	}
	if spec.Declaration != nil {
		own.declaration = spec.Declaration.File()
	}
	if !slices.Contains(*r.reads, own) {
		*r.reads = append(*r.reads, own)
	}
}

// inputs returns the versions of some tables, as a step on a branch is to name them.
func (r *run) inputs(ctx context.Context, on *place, reads []read) (all []wire.Input, _ error) {
	places := map[*place]*lineage.Place{}
	for _, own := range reads {
		p := own.place
		if places[p] == nil {
			places[p] = cmp.Or(r.derivation.pinned(p.Repo.Name, p.ref), p.now())
		}
		in, err := lineage.Version(ctx, places[p], own.path, own.match)
		if err != nil {
			return nil, err
		}
		all = append(all, lineage.SeenFrom(in, on.Repo.Name, on.Base.Branch))
	}
	return all, nil
}
