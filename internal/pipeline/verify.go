package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// Verify does each of some steps of a commit again, on the very inputs that it has read, and compares what it makes with its
// record. It changes neither the repository nor the working copy. If out is set, that folder gets the outputs.
func (r *Runner) Verify(ctx context.Context, commit string, plan []wire.StepState, out string, visit func(wire.Reproduced)) error {
	for i := range plan {
		s := &plan[i].Step
		dir, _ := r.dirInCopy(s)
		changed, absent, err := compareCode(ctx, dir, s.Code)
		if absent != nil || err != nil {
			return cmp.Or(err, lackOfCode(s, dir, absent))
		} else if changed != nil {
			r.Observer.Warn(fmt.Sprintf("%s has changed since %s was made", strings.Join(changed, ", "), s.Name()))
		}
	}
	if err := r.Observer.Approve(plan); err != nil {
		return err
	}
	var failures error
	for i := 0; i < len(plan) && ctx.Err() == nil; i++ {
		s := &plan[i].Step
		made, err := r.replay(ctx, commit, s, out)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("reproduce %s: %w", s.Name(), err))
			continue
		}
		for n, o := range s.Outputs {
			visit(wire.Reproduced{Path: o.Path, Same: o.Contents == made[n], Recorded: o.Contents, Made: made[n], IsMetrics: o.Path == s.MetricsFile && n > 0})
		}
	}
	return cmp.Or(ctx.Err(), failures)
}

// replay returns the contents of each of a step's outputs.
func (r *Runner) replay(ctx context.Context, commit string, s *wire.Step, out string) (made []wire.Contents, err error) {
	if s.How() != wire.ByCommand {
		r.Observer.Started(s)
	}
	past, err := r.Client.Replay(ctx, r.Ref.At(commit).WithPath(s.Name()), out != "")
	if err != nil || s.How() != wire.ByCommand {
		return []wire.Contents{past.Made}, cmp.Or(err, r.download(ctx, past.Draft, s.Name(), out))
	}
	var trial *workcopy.Trial
	if r.Copy != nil {
		r.connect(r.Copy)
		if trial, err = r.Copy.Try(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, trial.Undo(ctx, false)) }()
	}
	at, err := r.siteOf(ctx, s, trial, commit)
	if err != nil {
		return nil, err
	}
	defer at.leave()
	paths, err := r.run(ctx, at, s, past.Inputs)
	made = slices.Grow(made, len(paths))[:len(paths)]
	for i := 0; i < len(paths) && err == nil; i++ {
		made[i], err = at.Measure(ctx, paths[i], at.saver(out))
	}
	return made, err
}

// saver returns what copies a file to its path in the repository under a folder, or nil without one. It overwrites nothing.
func (at *site) saver(out string) func(string, io.Reader) error {
	if out == "" {
		return nil
	}
	return func(path string, data io.Reader) error {
		return writeFile(filepath.Join(out, at.folder, path), data, 0o666, os.O_EXCL)
	}
}

// download copies what a draft has at a path to a folder, if there is a draft.
func (r *Runner) download(ctx context.Context, draft, path, out string) error {
	if draft == "" {
		return nil
	}
	at, err := r.scratch(ctx, &wire.Step{}, draft)
	if err != nil {
		return err
	}
	defer at.leave()
	loan := workcopy.Loan{Path: strings.TrimSuffix(path, "/"), From: workcopy.Pin{Repository: r.Ref.Repo, Commit: draft}}
	if err := at.Lend(ctx, loan); err != nil {
		return err
	}
	_, err = at.Measure(ctx, loan.Path, at.saver(out))
	return err
}
