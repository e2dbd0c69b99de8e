package cli

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/display"
	"varve.example/varve/internal/pipeline"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

type reproFlags struct {
	wire.Note
	dryRun, verify bool
	out            string
}

func (a *app) reproCommand() *cobra.Command {
	var flags reproFlags
	cmd := &cobra.Command{
		Use:   "repro " + topicUsage,
		Short: "Rebuild what is stale as one commit, or reproduce an old result",
		Long: `Rebuild what is stale, in the order of its needs and side by side, and commit all of it
or none. Queries run on the server. Commands run on this machine, in the working copy or
else in a temporary folder; those that someone else has written are shown first.

On a tag or a commit, or with --verify, it changes nothing. Each step is done again on
the very inputs that it had, and what it makes is compared with its record.`,
		Example: `  varve repro varve://lake/etl
  varve repro varve://lake/v1/model.bin --out again/`,
		Args: arguments(0, 1), ValidArgsFunction: a.complete(refOrPath),
	}
	f := cmd.Flags()
	jobs := f.IntP("jobs", "j", runtime.NumCPU(), "do `N` steps at a time")
	force := f.Bool("force", false, "rebuild the fresh ones too")
	f.BoolVarP(&flags.dryRun, "dry-run", "n", false, "list the steps, and do none")
	f.BoolVar(&flags.verify, "verify", false, "reproduce the recorded results, and compare the bytes")
	f.StringVar(&flags.out, "out", "", "verify, and put what is reproduced into the folder `DIR`")
	yes := yesFlag(cmd)
	noteFlags(cmd, &flags.Note)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := topicOf(args)
		if err == nil && (*jobs < 1 || *jobs > 256) {
			err = usagef("--jobs must be from 1 to 256")
		}
		if err != nil {
			return err
		}
		return a.withRunner(t, *yes, func(r *pipeline.Runner) error {
			r.Jobs, r.Force = *jobs, *force
			s, err := a.standingOf(cmd.Context(), r, t)
			if err != nil {
				return err
			} else if !s.isBranch || flags.verify || flags.out != "" {
				return a.verify(cmd.Context(), r, t, s, flags)
			}
			return a.rebuild(cmd.Context(), r, s, flags)
		})
	}
	return cmd
}

func (a *app) rebuild(ctx context.Context, r *pipeline.Runner, s standing, flags reproFlags) error {
	plan, beyond, err := r.Plan(s.steps, s.local)
	switch {
	case err != nil:
		return err
	case flags.dryRun:
		err = a.printStates(plan, "Nothing would be rebuilt.")
	case len(plan) == 0:
		idle := nothingStale
		if beyond != nil {
			idle = "Nothing was rebuilt."
		}
		err = a.built(r, pipeline.Built{Steps: []wire.Step{}}, nil, idle)
	default:
		err = a.follow(ctx, r, s, plan, flags.Note)
	}
	for _, left := range beyond {
		if left.Withheld {
			a.note("%s is stale, and is made from something that you may not read.", quote(left.Path))
		} else {
			a.note("%s is stale, and only the job %s can make it.", quote(left.Path), quote(left.Step.Job))
		}
	}
	if err == nil && beyond != nil && !flags.dryRun {
		err = fmt.Errorf("%s could not be rebuilt here, and so all that follows is still stale", count(len(beyond), "step"))
	}
	return err
}

func (a *app) follow(ctx context.Context, r *pipeline.Runner, s standing, plan []wire.StepState, note wire.Note) error {
	if w := r.Copy; w != nil && w.Base().Commit != s.commit {
		to := w.Base()
		to.Commit = s.commit
		if err := a.transferring(w, func() error { _, err := w.Bring(ctx, to, workcopy.Refuse); return err }); err != nil {
			return a.explainWay(err, "commit it, or move it away")
		} else if s.local, err = a.localChanges(ctx, r); err != nil {
			return err
		}
		a.note("Pulled %s.", escape(to.String()))
	}
	out, err := r.Rebuild(ctx, plan, s.local, note)
	if err = a.built(r, out, err, "The inputs came out unchanged, so nothing had to be rebuilt."); err == nil && out.Commit != nil && out.Commit.Parents[0] != s.commit {
		a.note("warning: %s has moved on meanwhile; 'varve stale' says whether that matters", quote(r.Ref.Ref))
	}
	return err
}

func (a *app) verify(ctx context.Context, r *pipeline.Runner, t topic, s standing, flags reproFlags) (err error) {
	if r.Copy != nil {
		s.commit = r.Copy.Base().Commit
	}
	if s.steps, err = r.Client.Steps(ctx, t.At(s.commit)); err != nil {
		return err
	}
	plan := slices.DeleteFunc(s.steps, func(s wire.StepState) bool { return s.Step.Job != "" || s.Withheld })
	if len(plan) == 0 {
		return fmt.Errorf("%s has no committed step that Varve can run", t.URI)
	} else if flags.dryRun {
		return a.printStates(plan, "")
	}
	all, differing := []wire.Reproduced{}, 0
	err = r.Verify(ctx, s.commit, plan, flags.out, func(o wire.Reproduced) {
		if all = append(all, o); !o.Same && !o.IsMetrics {
			differing++
		}
		switch {
		case a.json:
		case o.Same:
			a.line("%s  %s (%s)", a.paint(green, "identical"), quote(o.Path), display.Bytes(o.Made.Size))
		default:
			a.line("%s  %s (%s, %s; recorded: %s, %s)", a.paint(red, "different"), quote(o.Path), count(o.Made.Files, "file"), display.Bytes(o.Made.Size), count(o.Recorded.Files, "file"), display.Bytes(o.Recorded.Size))
		}
	})
	if err != nil {
		return multiline{err}
	} else if a.json {
		err = a.printJSON(all)
	}
	if err == nil && differing > 0 {
		err = fmt.Errorf("%s did not come out as recorded; the step may read something that its record does not fix, such as another file, the clock or random numbers", count(differing, "output"))
	}
	return err
}
