package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/pipeline"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// standing is how the steps of a topic stand.
type standing struct {
	commit   string
	isBranch bool
	local    []workcopy.Change
	steps    []wire.StepState
}

func (a *app) standingOf(ctx context.Context, r *pipeline.Runner, t topic) (s standing, err error) {
	if s.commit, s.isBranch, err = r.Head(ctx); err != nil {
		return s, err
	} else if s.local, err = a.localChanges(ctx, r); err != nil {
		return s, err
	}
	s.steps, err = r.States(ctx, s.isBranch, t.Path, s.local)
	if err == nil && len(s.steps) == 0 && t.Path != "" && (r.Copy == nil || t.Path != r.Copy.Base().Path) {
		err = fmt.Errorf("no step makes anything at %s; 'varve run' and 'varve derive' record one", t.URI)
	}
	return s, err
}

func (a *app) printStates(states []wire.StepState, none string) error {
	return listOr(a.console, listing(states), func(s wire.StepState) {
		a.line("%s  %s", a.paint(yellow, quote(s.Path)), escape(cmp.Or(strings.Join(s.Reasons, ", "), "fresh")))
	}, none)
}

const nothingStale = "Nothing is stale."

func (a *app) staleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stale " + topicUsage,
		Short: "List what is out of date, directly or through others",
		Long: `List the outputs of recorded steps that are out of date, and why, in the order in which
they would be rebuilt. In a working copy it looks at the branch's head, with your
changes and your code.`,
		Example: "  varve stale varve://lake/main\n  varve stale --exit-code",
		Args:    arguments(0, 1), ValidArgsFunction: a.complete(refOrPath),
	}
	all := cmd.Flags().BoolP("all", "a", false, "list the fresh ones too")
	fails := cmd.Flags().Bool("exit-code", false, "exit with 1 if anything is stale")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := topicOf(args)
		if err != nil {
			return err
		}
		return a.withRunner(t, false, func(r *pipeline.Runner) error {
			s, err := a.standingOf(cmd.Context(), r, t)
			stale := slices.DeleteFunc(slices.Clone(s.steps), func(s wire.StepState) bool { return !s.Stale })
			none := "No step is recorded."
			if !*all {
				s.steps, none = stale, nothingStale
			}
			if err == nil {
				err = a.printStates(s.steps, none)
			}
			if err == nil && *fails && len(stale) > 0 {
				err = fmt.Errorf("%s out of date; 'varve repro' rebuilds that", count(len(stale), "step"))
			}
			return err
		})
	}
	return cmd
}
