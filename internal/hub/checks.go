package hub

import (
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/wire"
)

// Sample returns the rows that a check gives as examples.
func (*visit) Sample(r wire.CheckResult) *grid { return gridOf(r.Columns, r.Rows) }

func showChecks(v *visit) (any, error) {
	v.Title = "Checks"
	return v.repo.CheckRef(v.ctx, v.Ref)
}

func showRuns(v *visit) (any, error) {
	v.Title = "Hook runs"
	runs, more, err := v.repo.Runs(v.ctx, hook.Query{Commit: v.Param("commit"), After: v.Param("after"), Limit: pageSize})
	paged(v, runs, more, func(r *hook.Run) string { return r.ID })
	return runs, err
}

func showRun(v *visit) (any, error) {
	run, err := v.repo.Run(v.ctx, v.r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	v.Title = "Hooks of " + run.Event
	logs := make([]string, len(run.Hooks))
	for i, h := range run.Hooks {
		output, err := v.repo.HookOutput(v.ctx, run.ID, h.ID)
		if logs[i] = string(output); unlessDenied(err) != nil {
			return nil, err
		}
	}
	return struct {
		*hook.Run
		Logs []string
	}{run, logs}, nil
}
