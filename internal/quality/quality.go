// Package quality runs the checks that a repository declares of its tables and paths. It works out
// which of them a change can have broken, which is quick, and turns those into SQL.
package quality

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// Folder has all files that declare checks.
const Folder = "_varve/"

// atOnce is how many checks of one change run side by side.
const atOnce = 2

// Change is a version of a repository, and the one that it is to follow.
type Change struct {
	Tables        *table.Tables
	Repo          *repo.Repo
	Before, After repo.Tree
	// Branch is the one that After is to be the head of, if any.
	Branch string
	// Protected means that Before is such a branch's.
	Protected bool
	// Whole asks for all checks of After on all its data, and for none of Before.
	Whole bool
	// Trunk, if set, is a version that has passed its checks, and that a branch for work catches up with. Only
	// what differs from that is then due, and no check that After lacks or that compares it with Before.
	Trunk *repo.Tree
}

// item is a check that is due.
type item struct {
	// id is equal for those that have one outcome on the same inputs.
	id string
	// inputs has the files and folders that it reads; an empty one is everything.
	inputs []string
	about  wire.CheckResult
	// quiet leaves it out of the results if it passes.
	quiet bool
	run   func(context.Context, query.Probe) (finding, error)
}

// finding is why a check fails. It has no reason if it passes, and then a note if it had nothing to look at.
type finding struct {
	reason, note string
	query.Sample
}

// Plan is the checks that are due for a change.
type Plan struct {
	Change
	items []item
}

// Plan takes no snapshot, and reads only files in Folder.
func (c Change) Plan(ctx context.Context) (*Plan, error) {
	ofTables, err := c.planTables(ctx)
	if err != nil {
		return nil, err
	}
	ofPaths, err := c.planPaths(ctx)
	plan := &Plan{Change: c}
	for _, it := range slices.Concat(ofTables, ofPaths) {
		due := c.Trunk == nil
		if !due && err == nil {
			due, err = c.After.DiffersAt(ctx, *c.Trunk, it.inputs...)
		}
		if due {
			plan.items = append(plan.items, it)
		}
	}
	return plan, err
}

// IsEmpty reports whether no check is due.
func (p *Plan) IsEmpty() bool { return len(p.items) == 0 }

// Follows reports whether a plan must pass because an earlier one has, which may be nil.
func (p *Plan) Follows(ctx context.Context, passed *Plan) (bool, error) {
	if passed == nil {
		return p.IsEmpty(), nil
	}
	ids, inputs := map[string]bool{}, []string(nil)
	for _, it := range passed.items {
		ids[it.id] = true
	}
	for _, it := range p.items {
		if inputs = append(inputs, it.inputs...); !ids[it.id] {
			return false, nil
		}
	}
	slices.Sort(inputs)
	inputs = slices.Compact(inputs)
	moved, err := p.Before.DiffersAt(ctx, passed.Before, inputs...)
	if !moved && err == nil {
		moved, err = p.After.DiffersAt(ctx, passed.After, inputs...)
	}
	return !moved, err
}

// Run returns the outcome of each check. One that cannot be run for what the data or the check itself
// is like has failed. An error is for what may be otherwise the next time, or for another caller.
func (p *Plan) Run(ctx context.Context, probe query.Probe) ([]wire.CheckResult, error) {
	results := make([]wire.CheckResult, len(p.items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, it := range p.items {
		group.Go(func() error {
			found, err := it.run(ctx, probe)
			if err != nil && slices.Contains(lasting, fault.KindOf(err)) {
				found, err = finding{reason: "it cannot be run: " + err.Error()}, nil
			}
			r := it.about
			if r.Passed, r.Reason = found.reason == "", found.note; !r.Passed {
				r.Reason, r.Count, r.Sample = found.reason, found.Count, found.Sample.Sample
			}
			if !r.Passed || !it.quiet {
				results[i] = r
			}
			return fault.About(err, "check %s of %s", r.Name, r.Subject)
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(results, func(r wire.CheckResult) bool { return r.Name == "" }), err
}

var lasting = []fault.Kind{fault.Invalid, fault.TooLarge, fault.Forbidden, fault.NotFound, fault.Gone, fault.Conflict, fault.Unsupported}

// broken is the item for a file whose checks cannot be known.
func broken(file, subject string, flaw error) item {
	return item{
		id: file, inputs: []string{file}, about: wire.CheckResult{Subject: subject, Name: "its checks can be read", File: file},
		run: func(context.Context, query.Probe) (finding, error) { return finding{reason: flaw.Error()}, nil },
	}
}

// Failed refuses a change.
type Failed struct {
	// Commit is the refused result, which stays readable until it is collected.
	Commit  string
	Results []wire.CheckResult
}

// Judge returns a *Failed with those of some results that have not passed, or nil.
func Judge(commit string, results []wire.CheckResult) error {
	if results = slices.DeleteFunc(slices.Clone(results), func(r wire.CheckResult) bool { return r.Passed }); len(results) > 0 {
		return &Failed{commit, results}
	}
	return nil
}

// FaultKind makes it an error of the kind fault.Precondition, as that of a hook is.
func (*Failed) FaultKind() fault.Kind { return fault.Precondition }

// Error has all that matters on one line, for clients that show no more.
func (f *Failed) Error() string {
	const most, mostRows = 5, 3
	var told []string
	for _, r := range f.Results[:min(len(f.Results), most)] {
		text, _, _ := strings.Cut(fmt.Sprintf("%s: %s: %s", r.Subject, r.Name, r.Reason), "\n")
		for i, row := range r.Rows[:min(len(r.Rows), mostRows)] {
			text += []string{", such as ", ", "}[min(i, 1)] + describeRow(r.Columns, row)
		}
		told = append(told, text)
	}
	if len(f.Results) > most {
		told = append(told, fmt.Sprintf("and %d more", len(f.Results)-most))
	}
	return fmt.Sprintf("%s failed: %s", counted(int64(len(f.Results)), "check", "checks"), strings.Join(told, "; "))
}

func describeRow(columns []wire.SQLColumn, row []*string) string {
	var cells []string
	for i, cell := range row[:min(len(row), 4)] {
		switch {
		case cell == nil:
			cells = append(cells, columns[i].Name+"=NULL")
		case columns[i].IsNumber():
			cells = append(cells, columns[i].Name+"="+*cell)
		default:
			cells = append(cells, fmt.Sprintf("%s=%.60q", columns[i].Name, *cell))
		}
	}
	return "(" + strings.Join(cells, " ") + ")"
}

// counted puts a number before the words that go with it.
func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
