package quality

import (
	"context"
	"slices"
	"strings"

	"varve.example/varve/internal/lineage"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// planFresh returns the check that nothing at a rule's paths is stale. Only inputs of the version itself count: the outcome must be
// the same for every caller, and no merge could mend what changes elsewhere. Its inputs are everything, as the records may name anything.
func (r *pathRule) planFresh(c Change) item {
	about := wire.CheckResult{Subject: r.subject(), Name: "is fresh", File: r.file, Line: r.line}
	if r.Name != "" {
		about.Name = r.Name
	}
	return item{id: "fresh " + r.id(), inputs: []string{""}, about: about, run: func(ctx context.Context, probe query.Probe) (found finding, _ error) {
		reader, sees := &lineage.Reader{May: func(string, string) bool { return true }}, probe.Lineage(ctx)
		states, err := reader.States(ctx, &lineage.Place{Repo: c.Repo, Ref: c.Branch, Snapshot: repo.Snapshot{Tree: c.After}}, r.folder())
		found.Columns = []wire.SQLColumn{{Name: "path", Type: varchar}, {Name: "problem", Type: varchar}}
		for _, s := range states {
			if !s.Stale || !slices.ContainsFunc(s.Step.Outputs, func(out wire.Output) bool { return r.isAbout(lineage.Bare(out.Path)) }) {
				continue
			}
			if found.Count++; len(found.Rows) < query.SampleRows && sees.SeesAll(c.Repo.Name, &s.Step) {
				found.Rows = append(found.Rows, []*string{&s.Path, new(strings.Join(s.Reasons, ", "))})
			}
		}
		if found.Count > 0 {
			found.reason = counted(found.Count, "output is stale", "outputs are stale") + "; 'varve repro' rebuilds that"
		}
		return found, err
	}}
}
