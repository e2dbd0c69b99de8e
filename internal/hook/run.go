package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
)

// atOnce is how many actions of one run go on side by side.
const atOnce = 16

// execution is one go at a run.
type execution struct {
	h     *Hooks
	repo  *repo.Repo
	event Event
	run   *Run
	depth int64
	// again means that there will be another for the hooks that fail for a cause which may pass.
	again bool
}

// attempt is one go at a hook.
type attempt struct {
	*execution
	action *Action
	step   *step
	id     string
	log    transcript
}

// passing marks a failure whose cause may pass.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// result is how the hooks of an action went.
type result struct {
	hooks   []HookRun
	logs    map[string][]byte
	failure error // the first
	again   bool
}

// Pre runs actions, and returns an error of the kind fault.Precondition if one fails.
func (h *Hooks) Pre(ctx context.Context, r *repo.Repo, e Event, actions []*Action) (*Run, error) {
	e.Time = time.Now()
	x := &execution{h: h, repo: r, event: e, run: newRun(e), depth: depthOf(ctx)}
	all := x.do(ctx, actions)
	err := x.save(context.WithoutCancel(ctx), all.logs, func(*kv.Txn) {})
	if all.failure != nil && ctx.Err() == nil {
		return nil, fault.New(fault.Precondition, "%s hook aborted, run id '%s': %w", e.Type, x.run.ID, all.failure)
	}
	return x.run, cmp.Or(ctx.Err(), err)
}

// do brings the run up to date. What it has settled in an earlier go is not repeated.
func (x *execution) do(ctx context.Context, actions []*Action) (all result) {
	results := make([]result, len(actions))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, action := range actions {
		group.Go(func() error { results[i] = x.doAction(ctx, i, action); return nil })
	}
	_ = group.Wait() // failures are in the results
	all.logs = map[string][]byte{}
	for _, r := range results {
		all.hooks, all.failure, all.again = append(all.hooks, r.hooks...), cmp.Or(all.failure, r.failure), all.again || r.again
		maps.Copy(all.logs, r.logs)
	}
	x.run.Hooks, x.run.End, x.run.Passed = all.hooks, time.Now(), all.failure == nil
	return all
}

var errEarlier = errors.New("it has failed before")

func (x *execution) doAction(ctx context.Context, index int, action *Action) result {
	r := result{logs: map[string][]byte{}}
	for i, s := range action.steps {
		if r.again || r.failure == nil && !s.afterSuccess || r.failure != nil && !s.afterFailure {
			continue
		}
		a := &attempt{execution: x, action: action, step: s, id: fmt.Sprintf("%04d_%04d", index, i)}
		if at := slices.IndexFunc(x.run.Hooks, func(h HookRun) bool { return h.ID == a.id && !h.again }); at >= 0 {
			if r.hooks = append(r.hooks, x.run.Hooks[at]); !x.run.Hooks[at].Passed {
				r.failure = errEarlier
			}
			continue
		}
		began := time.Now()
		err := a.do(ctx)
		_, mayPass := errors.AsType[passing](err)
		if r.again = mayPass && x.again; err != nil {
			a.log.printf("Error: %s", err)
			if r.failure == nil {
				r.failure = fmt.Errorf("hook %s of action %s: %.1000s", s.id, action.name, strings.Join(strings.Fields(a.log.mask(err.Error())), " "))
			}
		}
		r.hooks, r.logs[a.id] = append(r.hooks, HookRun{a.id, action.name, s.id, began, time.Now(), err == nil, r.again}), a.log.bytes()
	}
	return r
}

func (a *attempt) do(ctx context.Context) error {
	if a.depth >= maxDepth {
		return fmt.Errorf("%d hooks have set each other off, which is the limit", maxDepth)
	}
	limited, cancel := context.WithTimeout(ctx, a.step.timeout)
	defer cancel()
	err := a.step.run(limited, a)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("it timed out after %s", a.step.timeout)
		if _, isScript := a.step.kind.(*lua); !isScript {
			err = passing{err}
		}
	}
	return err
}
