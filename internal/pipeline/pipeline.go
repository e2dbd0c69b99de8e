// Package pipeline does recorded steps: commands on this machine, and queries on the server. Each becomes a
// draft, and the drafts of all become one commit, so a failure anywhere leaves the branch and the folder as they were.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// Runner does the steps of one ref.
type Runner struct {
	Client *client.Client
	Cache  *sharedcache.Cache
	// Ref has no path.
	Ref client.URI
	// Copy, if set, is a working copy of it. Its changes count, and those that are uncommitted on the server do not.
	Copy *workcopy.Copy
	// Dir is the user's folder, where a command that runs in no working copy has its code from.
	Dir string
	// Jobs is how many steps go side by side.
	Jobs int
	// Force does steps whether or not they are stale.
	Force bool
	// Stdin may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Observer       Observer
}

// Observer is told how it goes, from many goroutines at once.
type Observer interface {
	// Approve is shown the steps that are to be done, before any is.
	Approve([]wire.StepState) error
	Started(*wire.Step)
	Warn(text string)
}

// Built is the outcome of some steps.
type Built struct {
	// Commit is nil if nothing had to be done.
	Commit *wire.Commit `json:"commit,omitempty"`
	// Steps has those that were done, as they are recorded, and Skipped the names of those whose inputs turned out unchanged.
	Steps   []wire.Step `json:"steps"`
	Skipped []string    `json:"skipped,omitempty"`
	// Taken has the inputs whose uncommitted changes are in the commit too.
	Taken []string `json:"taken,omitempty"`
	// Copy is what it took to bring the working copy to the commit.
	Copy workcopy.Outcome `json:"-"`
}

// build is one commit in the making.
type build struct {
	*Runner
	base  string
	first []string        // the draft of the uncommitted changes, if there are any
	trial *workcopy.Trial // nil without a copy
	local []workcopy.Change
	// own means that the user has just written the steps. They vouch for one of an unknown author too, by approving it.
	own bool
}

type silent struct{}

func (silent) Found(int64)    {}
func (silent) Advanced(int64) {}
func (silent) Done()          {}

func (r *Runner) connect(c *workcopy.Copy) {
	c.Client, c.Cache, c.Progress = r.Client, r.Cache, silent{}
}

// begin starts a build that sees the uncommitted changes which some steps read. The caller must end it.
func (r *Runner) begin(ctx context.Context, plan []wire.StepState, local []workcopy.Change) (*build, error) {
	base, err := r.Client.StepBase(ctx, r.Ref)
	b := &build{Runner: r, base: base.Base, local: local}
	switch {
	case fault.KindOf(err) == fault.Forbidden && strings.Contains(err.Error(), "protected branch"):
		return nil, fmt.Errorf("%w; do it on another branch, and merge that", err)
	case fault.KindOf(err) == fault.NotFound:
		return nil, fmt.Errorf("%w; only a branch can take the commit", err)
	case err != nil:
		return nil, err
	case r.Copy == nil && base.Uncommitted != "":
		b.first = []string{base.Uncommitted}
	}
	if base.Uncommitted != "" {
		if err := r.mustBeCommitted(ctx, plan, base); err != nil {
			return nil, err
		}
	}
	if r.Copy == nil {
		return b, nil
	}
	r.connect(r.Copy)
	if b.trial, err = r.Copy.Try(); err != nil {
		return nil, err
	}
	b.base = r.Copy.Base().Commit
	local = slices.DeleteFunc(slices.Clone(local), func(c workcopy.Change) bool {
		path := r.Copy.Base().Path + c.Path
		return !slices.ContainsFunc(plan, func(s wire.StepState) bool { return reads(&s.Step, path) }) ||
			slices.ContainsFunc(plan, func(s wire.StepState) bool { return r.isTouched(&s.Step, []workcopy.Change{c}) })
	})
	if len(local) > 0 {
		draft, err := b.trial.Take(ctx, local)
		if b.first = []string{draft}; err != nil {
			return nil, b.end(ctx, err)
		}
	}
	return b, nil
}

func reads(s *wire.Step, path string) bool {
	return slices.ContainsFunc(s.Inputs, func(in wire.Input) bool { return in.IsOwn() && !in.Fixed && in.Reads(path) })
}

// written returns the paths that doing a step replaces.
func written(s *wire.Step) (paths []string) {
	for _, out := range s.Outputs {
		paths = append(paths, strings.TrimSuffix(out.Path, "/"))
	}
	return append(paths, wire.RecordOf(s.Name()))
}

// mustBeCommitted refuses at once what the commit would in the end: to replace someone's uncommitted changes on the server.
func (r *Runner) mustBeCommitted(ctx context.Context, plan []wire.StepState, base wire.StepBase) error {
	for i := range plan {
		for _, path := range written(&plan[i].Step) {
			changed, err := r.Client.Files(ctx, r.Ref.At(base.Uncommitted).WithPath(path), base.Base, false)
			if len(changed) > 0 || err != nil {
				return cmp.Or(err, fmt.Errorf("%s has uncommitted changes to %s, which this would replace; commit or reset them first", r.Ref, path))
			}
		}
	}
	return nil
}

// end undoes all that was not kept.
func (b *build) end(ctx context.Context, err error) error {
	if b.trial == nil {
		return err
	}
	return errors.Join(err, b.trial.Undo(ctx, true))
}

// all does some steps, each once those that it needs have ended, and commits them.
func (b *build) all(ctx context.Context, plan []wire.StepState, note wire.Note) (Built, error) {
	results, ended, index := make([]wire.StepResult, len(plan)), make([]chan struct{}, len(plan)), map[string]int{}
	for i, s := range plan {
		ended[i], index[s.Path] = make(chan struct{}), i
	}
	group, running := errgroup.WithContext(ctx)
	slots := semaphore.NewWeighted(int64(max(b.Jobs, 1)))
	for i, s := range plan {
		group.Go(func() (err error) {
			after := slices.Clone(b.first)
			for _, need := range s.Needs {
				at, planned := index[need]
				if !planned {
					continue
				}
				select {
				case <-ended[at]:
				case <-running.Done():
					return running.Err()
				}
				if results[at].Draft != "" {
					after = append(after, results[at].Draft)
				}
			}
			if err := slots.Acquire(running, 1); err != nil {
				return err
			}
			if results[i], err = b.do(running, wire.StepRequest{Base: b.base, After: after, Again: b.Force || b.isTouched(&s.Step, b.local), Own: b.own || s.Author == "", Step: s.Step}); err != nil {
				return fmt.Errorf("nothing was committed, as %s could not be made: %w", s.Path, err) // and no other starts in its slot
			}
			slots.Release(1)
			close(ended[i])
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Built{}, cmp.Or(ctx.Err(), err)
	}
	return b.land(ctx, results, note)
}

func (b *build) do(ctx context.Context, asked wire.StepRequest) (wire.StepResult, error) {
	if asked.Step.How() == wire.ByCommand {
		return b.command(ctx, asked)
	}
	out, err := b.ask(ctx, asked)
	for _, text := range out.Warnings {
		b.Observer.Warn(text)
	}
	return out, err
}

func (b *build) ask(ctx context.Context, asked wire.StepRequest) (wire.StepResult, error) {
	return b.Client.Step(ctx, b.Ref, asked, func() { b.Observer.Started(&asked.Step) })
}

func (b *build) land(ctx context.Context, results []wire.StepResult, note wire.Note) (out Built, _ error) {
	var drafts []string
	out.Steps = []wire.Step{}
	for _, r := range results {
		if r.Draft == "" {
			out.Skipped = append(out.Skipped, r.Step.Name())
			continue
		}
		for _, path := range r.Taken {
			made := slices.ContainsFunc(out.Steps, func(s wire.Step) bool {
				return slices.ContainsFunc(s.Outputs, func(o wire.Output) bool { return wire.Overlap(o.Path, path) })
			})
			if !made && !slices.Contains(out.Taken, path) {
				out.Taken = append(out.Taken, path)
			}
		}
		drafts, out.Steps = append(drafts, r.Draft), append(out.Steps, r.Step)
	}
	if drafts == nil {
		return out, nil
	} else if b.Copy != nil { // which counts all that it has sent as committed
		drafts = slices.Concat(b.first, drafts)
	}
	draft, err := b.Client.Draft(ctx, b.Ref, wire.Draft{Base: b.base, Joins: drafts}, nil)
	if err != nil {
		return Built{}, err
	}
	commit, err := b.Client.CommitDraft(ctx, b.Ref, draft, wire.DraftCommit{Note: b.described(note, out.Steps), AllowEmpty: true})
	if r, refused := errors.AsType[*client.Refusal](err); refused && r.Body.ConflictCount > 0 {
		return Built{}, fmt.Errorf("someone else has changed %s meanwhile, so nothing was committed; take in their work, and do it again", strings.Join(r.Body.Conflicts[:min(len(r.Body.Conflicts), 5)], ", "))
	} else if err != nil {
		return Built{}, err
	}
	if out.Commit = &commit; b.trial == nil {
		return out, nil
	}
	out.Copy, err = b.trial.Keep(ctx, commit.ID)
	return out, fault.About(err, "made the commit %.12s, but could not bring this folder to it", commit.ID)
}

// described completes the note of a commit.
func (b *build) described(note wire.Note, steps []wire.Step) wire.Note {
	var names []string
	metadata := map[string]string{}
	for _, s := range steps {
		if names = append(names, s.Name()); s.Git != "" {
			metadata[workcopy.GitKey] = s.Git
		}
	}
	if len(names) > 5 {
		names = append(names[:4], fmt.Sprintf("and %d more", len(names)-4))
	}
	maps.Copy(metadata, note.Metadata)
	note.Message, note.Metadata = cmp.Or(note.Message, map[bool]string{true: "Make ", false: "Rebuild "}[b.own]+strings.Join(names, ", ")), metadata
	return note
}

// Derive makes the rows of a query the table at a path, unless they are that already.
func (r *Runner) Derive(ctx context.Context, path, sql string, local []workcopy.Change, note wire.Note) (Built, error) {
	plan := []wire.StepState{{Path: path, Step: wire.Step{SQL: sql, Outputs: []wire.Output{{Path: path}}}}}
	if err := r.mustBeUntouched(&plan[0].Step, local); err != nil {
		return Built{}, err
	}
	b, err := r.begin(ctx, plan, nil)
	if err != nil {
		return Built{}, err
	}
	b.own = true
	out, err := b.all(ctx, plan, note)
	for _, s := range out.Steps {
		if r.touches(local, func(path string) bool { return reads(&s, path) }) {
			r.Observer.Warn("the query has read its inputs without your changes to them; 'varve repro' takes those in")
		}
	}
	return out, b.end(ctx, err)
}
