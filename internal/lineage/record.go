// Package lineage knows where data came from, and what depends on it.
//
// A step's record is a file beside its outputs, so it branches, merges and expires with them. It names
// each input by a commit that has it as it was read, and by its contents, which tell whether it has
// changed. Imports and copies are in the metadata of their commits. Both lead upstream only; uses, which
// are rows of the database, lead from a path to the other repositories and refs that have read it.
package lineage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/glob"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/yamlfile"
)

// Folder has the records.
const Folder = wire.RecordFolder

// Own has all files that steer Varve.
const Own = "_varve/"

// MaxRecord is the most bytes of one, and maxPaths the most inputs or outputs.
const MaxRecord, maxPaths = 1 << 20, 2000

// Record is a step as a file has it.
type Record struct {
	wire.Step
	File string
}

// IsRecord reports whether a path is that of one.
func IsRecord(path string) bool {
	return strings.HasPrefix(path, Folder) && strings.HasSuffix(path, ".yaml")
}

// Parse reads one. It passes over the fields that a later release may add.
func Parse(file string, data []byte) (*Record, error) {
	r := &Record{File: file}
	err := yamlfile.Decode(data, &r.Step, false)
	if err == nil {
		err = Check(&r.Step)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the record %s is wrong: %.500s; mend or delete it", file, err.Error())
	}
	return r, nil
}

// Text returns a step's record.
func Text(s *wire.Step) ([]byte, error) {
	// The library cannot read all the blocks that it writes, such as one that starts with a tab. It quotes those in a flow.
	type flow struct {
		S *wire.Step `yaml:"s,flow"`
	}
	for _, form := range []any{s, flow{s}} {
		text, err := yamlfile.Encode(form)
		text = bytes.TrimPrefix(text, []byte("s: "))
		if len(text) > MaxRecord {
			return nil, fault.New(fault.TooLarge, "the record of %s would have more than %d KiB", s.Name(), MaxRecord>>10)
		}
		var back wire.Step
		if cmp.Or(err, yamlfile.Decode(text, &back, false)) == nil && bytes.Equal(Recipe(&back), Recipe(s)) {
			return text, nil
		}
	}
	return nil, invalid("the step that makes %s has text that YAML cannot hold, such as a parameter named <<", s.Name())
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Check returns what is wrong with a step on its own, or nil.
func Check(s *wire.Step) error {
	switch {
	case s.Ingest && (len(s.Command) > 0 || s.SQL+s.Job != "" || s.Table || len(s.Inputs) != 2 || s.Inputs[0].External != "" || !s.Inputs[1].IsOwn()):
		return invalid("an ingest has two inputs, its source and then a recipe on its own branch, and neither a command, a query nor a job")
	case s.Recipe() == "" || len(s.Command) > 0 && s.SQL+s.Job != "":
		return invalid("a step has either a command, a query or a job")
	case len(s.Outputs) == 0 || len(s.Outputs) > 1 && s.How() != wire.ByCommand:
		return invalid("a command has one output at least, and a query or a job just one")
	case len(s.Inputs) > maxPaths || len(s.Outputs) > maxPaths:
		return fault.New(fault.TooLarge, "a step may have %d inputs and as many outputs; name their folders", maxPaths)
	}
	for i, out := range s.Outputs {
		if Bare(out.Path) == "" || wire.Overlap(out.Path, Own) || len(wire.RecordOf(out.Path)) > repo.MaxPath {
			return invalid("%.80q cannot be an output: it is everything, lies in %s, or is too long", out.Path, Own)
		}
		if at := slices.IndexFunc(s.Outputs[:i], func(other wire.Output) bool { return wire.Overlap(other.Path, out.Path) }); at >= 0 {
			return invalid("the outputs %s and %s overlap", s.Outputs[at].Path, out.Path)
		}
	}
	if s.MetricsFile != "" && !(&Record{Step: *s}).Makes(s.MetricsFile) {
		return invalid("the file of the metrics, %.80s, is not among the outputs", s.MetricsFile)
	}
	for name, value := range s.Metrics {
		if !wire.IsMetric(value) {
			return invalid("the metric %.80s is not a finite number, text or a boolean", name)
		}
	}
	return nil
}

// Bare returns a path without the slash of a folder.
func Bare(path string) string { return strings.TrimSuffix(path, "/") }

// Makes reports whether the step has an output that overlaps a path.
func (r *Record) Makes(path string) bool {
	return slices.ContainsFunc(r.Outputs, func(out wire.Output) bool { return wire.Overlap(out.Path, path) })
}

// Measure returns the contents of a file or a folder, and its path as a record spells it. The markers of folders do not count.
func Measure(ctx context.Context, tree repo.Tree, path, match string) (_ wire.Contents, spelled string, _ error) {
	var tally wire.Measuring
	folder := strings.TrimPrefix(Bare(path)+"/", "/")
	if !strings.HasSuffix(path, "/") && path != "" {
		if e, err := tree.Get(ctx, path); e != nil {
			tally.Add("", e.Size, e.ETag)
			return tally.Contents(), path, nil
		} else if err != nil {
			return wire.Contents{}, path, err
		}
	}
	err := loop.Over(tree.Scan(ctx, folder), func(o repo.Object) error {
		if !strings.HasSuffix(o.Path, "/") && (folder != "" || !wire.Covers(Own, o.Path)) && (match == "" || glob.Match(match, o.Path)) {
			tally.Add(o.Path[len(folder):], o.Size, o.ETag)
		}
		return ctx.Err()
	})
	found := tally.Contents()
	if found.Files > 0 {
		path = folder
	}
	return found, path, err
}

// Locate returns a commit of a repository that has an input as it was read, or nil. at is one that has the
// record, or nil if that is uncommitted or of another repository.
//
// The commit that the input names may be absent: a transaction has read its own changes, or the record has come from a fork, whose
// drafts stay there. The input was then committed along with the record, if ever.
func Locate(ctx context.Context, r *repo.Repo, at *repo.Commit, file string, in wire.Input) (*repo.Commit, error) {
	if c, err := named(ctx, r, in.Commit); c != nil || err != nil || at == nil || !in.IsOwn() {
		return c, err
	}
	first, err := firstWith(ctx, r, at, file)
	for _, c := range []*repo.Commit{first, at} {
		var now wire.Contents
		if err == nil {
			now, _, err = Measure(ctx, r.TreeOf(c), in.Path, in.Match)
		}
		if err != nil {
			return nil, fmt.Errorf("look for the input %s of %s: %w", in.Path, file, err)
		} else if now.ID == in.ID {
			return c, nil
		}
	}
	return nil, nil
}

// firstWith returns a commit that has brought a file into another's history, as that has it.
func firstWith(ctx context.Context, r *repo.Repo, c *repo.Commit, file string) (*repo.Commit, error) {
	for i := 0; i < len(c.Parents); i++ {
		parent, err := r.LookUp(ctx, c.Parents[i])
		differs, diffErr := r.TreeOf(c).DiffersAt(ctx, r.TreeOf(parent), file)
		if err = cmp.Or(err, diffErr, ctx.Err()); err != nil {
			return nil, err
		} else if !differs && parent != nil {
			c, i = parent, -1
		}
	}
	return c, nil
}
