package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// Head returns the commit of the ref, and whether that is a branch. A working copy of anything else stays at its own.
func (r *Runner) Head(ctx context.Context) (commit string, isBranch bool, _ error) {
	head, err := r.Client.Ref(ctx, client.Branch, r.Ref)
	if kind := fault.KindOf(err); kind != fault.NotFound && kind != fault.Invalid {
		return head.CommitID, true, err
	} else if r.Copy != nil {
		return r.Copy.Base().Commit, false, nil
	}
	c, err := r.Client.Resolve(ctx, r.Ref)
	return c.ID, false, err
}

// States returns the steps that make something at a path and all that they need, each after those. The code that is at hand counts too. In
// a working copy they are those of the branch's head, or of the copy's commit if it has no branch, with its changes.
func (r *Runner) States(ctx context.Context, isBranch bool, path string, local []workcopy.Change) ([]wire.StepState, error) {
	at := r.Ref.WithPath(path)
	if r.Copy != nil {
		at.Ref = map[bool]string{true: at.Ref + "@", false: r.Copy.Base().Commit}[isBranch]
	}
	all, err := r.Client.Steps(ctx, at)
	stale := map[string]bool{}
	for i := 0; i < len(all) && err == nil; i++ {
		s := &all[i]
		for _, in := range s.Step.Inputs {
			if name := cmp.Or(in.Match, in.Path); in.IsOwn() && !in.Fixed && r.touches(local, in.Reads) {
				s.Reasons, s.Missing = append(s.Reasons, name+" has changed here"), slices.DeleteFunc(s.Missing, func(m string) bool { return m == name })
			}
		}
		if r.isTouched(&s.Step, local) {
			s.Reasons = append(s.Reasons, "an output has changed here")
		}
		if r.touches(local, func(path string) bool { return path == wire.RecordOf(s.Path) }) {
			s.Reasons = append(s.Reasons, "its record has changed here")
		}
		dir, _ := r.dirInCopy(&s.Step)
		var changed, absent []string
		changed, absent, err = compareCode(ctx, dir, s.Step.Code)
		for _, name := range changed {
			s.Reasons = append(s.Reasons, name+" has changed")
		}
		if absent != nil && r.Copy != nil {
			r.Observer.Warn(fmt.Sprintf("%s is not here, so %s may be stale too", strings.Join(absent, ", "), s.Path))
		}
		for _, need := range s.Needs {
			if reason := need + " is stale"; stale[need] && !slices.Contains(s.Reasons, reason) {
				s.Reasons = append(s.Reasons, reason)
			}
		}
		s.Stale = s.Stale || len(s.Reasons) > 0
		stale[s.Path] = s.Stale
	}
	return all, err
}

// isTouched reports whether some changes are to the outputs of a command.
func (r *Runner) isTouched(s *wire.Step, local []workcopy.Change) bool {
	return len(s.Command) > 0 && r.touches(local, func(path string) bool {
		return slices.ContainsFunc(s.Outputs, func(out wire.Output) bool { return wire.Covers(out.Path, path) })
	})
}

func (r *Runner) touches(local []workcopy.Change, is func(path string) bool) bool {
	return slices.ContainsFunc(local, func(c workcopy.Change) bool { return is(r.Copy.Base().Path + c.Path) })
}

// Plan returns the steps that Rebuild would do, and the stale ones that it cannot: a job's, and those that name what the user may not read.
func (r *Runner) Plan(all []wire.StepState, local []workcopy.Change) (plan, beyond []wire.StepState, _ error) {
	for _, s := range all {
		switch {
		case s.Step.Job != "" || s.Withheld:
			if s.Stale {
				beyond = append(beyond, s)
			}
			continue
		case !s.Stale && !r.Force:
			continue
		case slices.ContainsFunc(s.Step.Inputs, func(in wire.Input) bool { return in.IsOwn() && in.Fixed }): // it was made from itself, and would be once more
			continue
		case len(s.Missing) > 0:
			return nil, nil, fmt.Errorf("%s needs %s, which is missing and which no step makes; restore it, or delete %s", s.Path, s.Missing[0], wire.RecordOf(s.Path))
		}
		if err := r.mustBeUntouched(&s.Step, local); err != nil {
			return nil, nil, err
		}
		plan = append(plan, s)
	}
	return plan, beyond, nil
}

// mustBeUntouched refuses a step that would replace some of the working copy's changes.
func (r *Runner) mustBeUntouched(s *wire.Step, local []workcopy.Change) error {
	local = slices.DeleteFunc(slices.Clone(local), func(c workcopy.Change) bool { return c.Type == client.Removed })
	for _, path := range written(s) {
		if r.touches(local, func(changed string) bool { return wire.Overlap(path, changed) }) {
			return fmt.Errorf("%s has uncommitted changes here, which this would replace; commit them, or discard them with 'varve checkout --force'", path)
		}
	}
	return nil
}

// Rebuild does the steps of a plan, but for those whose inputs turn out unchanged. A working copy must be at its branch's head.
func (r *Runner) Rebuild(ctx context.Context, plan []wire.StepState, local []workcopy.Change, note wire.Note) (Built, error) {
	for i := range plan {
		s := &plan[i].Step
		dir, _ := r.dirInCopy(s)
		if _, absent, err := compareCode(ctx, dir, s.Code); err != nil {
			return Built{}, err
		} else if absent != nil {
			return Built{}, lackOfCode(s, dir, absent)
		}
	}
	if err := r.Observer.Approve(plan); err != nil {
		return Built{}, err
	}
	b, err := r.begin(ctx, plan, local)
	if err != nil {
		return Built{}, err
	}
	out, err := b.all(ctx, plan, note)
	return out, b.end(ctx, err)
}

func lackOfCode(s *wire.Step, dir string, absent []string) error {
	advice := "run this where that is"
	if s.Git != "" {
		advice += fmt.Sprintf(", such as in a checkout of the Git commit %.12s", s.Git)
	}
	return fmt.Errorf("%s needs %s, which the repository does not keep and %s lacks; %s", s.Name(), strings.Join(absent, ", "), dir, advice)
}

// compareCode returns which of some files and folders have other hashes in a folder, and which are not there.
func compareCode(ctx context.Context, dir string, recorded map[string]string) (changed, absent []string, _ error) {
	now, err := hashCode(ctx, dir, maps.Keys(recorded))
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] == "" {
			absent = append(absent, name)
		} else if now[name] != recorded[name] {
			changed = append(changed, name)
		}
	}
	return changed, absent, err
}
