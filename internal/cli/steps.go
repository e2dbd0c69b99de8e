package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/pipeline"
	"varve.example/varve/internal/sharedcache"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// topic is what a command of lineage is about.
type topic struct {
	client.URI
	// top is that of the working copy which it was named in, if any, and dir the user's folder.
	top, dir string
}

const topicUsage = "[varve://REPO/REF[/PATH] | PATH]"

// topicOf reads a URI, or a path in a working copy. Without either it is the working copy that the user is in.
func topicOf(args []string) (t topic, err error) {
	if t.dir, err = os.Getwd(); err == nil {
		t.dir, err = filepath.EvalSymlinks(t.dir)
	}
	if err != nil {
		return t, err
	}
	given := append(args, "")[0]
	if isURI(given) {
		t.URI, err = refOrPath.parse(given)
		return t, err
	}
	at := pipeline.Resolve(t.dir, given)
	if t.top, err = workcopy.Find(at); err != nil {
		return t, usagef("give %s, or run this in a working copy", refOrPath)
	}
	pin, err := workcopy.PinOf(t.top)
	if t.URI = pin.URI(); given != "" {
		below, _ := pathIn(t.top, at+given[len(strings.TrimSuffix(given, "/")):]) // which it was found from
		t.Path += below
	}
	return t, err
}

// withRunner runs something on a topic's ref, in its working copy if it has one.
func (a *app) withRunner(t topic, yes bool, run func(*pipeline.Runner) error) (err error) {
	r := &pipeline.Runner{Ref: t.WithPath(""), Dir: t.dir, Jobs: 1, Stdout: a.rawOut, Stderr: a.messages, Observer: &stepObserver{console: a.console, yes: yes}}
	if r.Client, err = a.connect(); err != nil {
		return err
	} else if a.json {
		r.Stdout = a.messages
	}
	return a.withCache(func(cache *sharedcache.Cache) error {
		if r.Cache = cache; t.top == "" {
			return run(r)
		}
		return withCopy(t.top, func(w *workcopy.Copy) error {
			a.noteInterrupted(w)
			defer a.noteSaved(w)
			r.Copy = w
			return run(r)
		})
	})
}

func (a *app) localChanges(ctx context.Context, r *pipeline.Runner) ([]workcopy.Change, error) {
	if r.Copy == nil {
		return nil, nil
	} else if err := r.Copy.Unsettled(); err != nil {
		return nil, err
	}
	s, err := r.Copy.Status(ctx)
	a.noteOdd(s)
	return s.Changes, err
}

// stepObserver implements pipeline.Observer.
type stepObserver struct {
	*console
	yes bool
	mu  sync.Mutex
}

func (o *stepObserver) Started(s *wire.Step) {
	o.say("Making %s: %s", quote(s.Name()), abridge(s.Recipe()))
}

func (o *stepObserver) Warn(text string) { o.say("warning: %s", escape(text)) }

func (o *stepObserver) say(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.note(format, args...)
}

// Approve shows in full, and asks about, the commands that someone else has written and the queries whose author is not known.
// An author could read all that their query does, but an edited record would have it read with the user's permissions.
func (o *stepObserver) Approve(plan []wire.StepState) error {
	foreign := slices.DeleteFunc(slices.Clone(plan), func(s wire.StepState) bool { return s.Yours || s.Author != "" && s.Step.How() != wire.ByCommand })
	for _, s := range foreign {
		kind := cmp.Or(map[string]string{wire.ByCommand: "command", wire.ByIngest: "recipe"}[s.Step.How()], "query")
		o.note("%s is made by a %s of %s:", quote(s.Path), kind, escape(cmp.Or(s.Author, "an unknown author")))
		for line := range strings.Lines(s.Step.Recipe()) {
			o.note("  %s", escape(strings.TrimSuffix(line, "\n")))
		}
		if s.Step.Dir != "" {
			o.note("  in %s", quote(s.Step.Dir))
		}
		for _, name := range slices.Sorted(maps.Keys(s.Step.Params)) {
			o.note("  with %s=%s", pipeline.ParamVariable(name), quote(s.Step.Params[name]))
		}
		for _, path := range s.ForeignScripts {
			o.note("  whose script %s someone else may have changed", quote(path))
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	return o.confirm(o.yes, fmt.Sprintf("run %s that you did not write", count(len(foreign), "step")))
}

// built reports the outcome of some steps.
func (a *app) built(r *pipeline.Runner, out pipeline.Built, err error, idle string) error {
	if out.Commit == nil {
		if err != nil {
			return multiline{a.made(r.Ref, wire.Commit{}, err)}
		}
		return a.done(out, "%s", idle)
	}
	for _, name := range out.Skipped {
		a.note("Kept %s, as its inputs came out unchanged.", quote(name))
	}
	for _, path := range out.Taken {
		a.note("Committed the changes to the input %s too.", quote(path))
	}
	a.nameExceptions(out.Copy)
	shown := a.result(out, "%s", a.announcement(r.Ref, *out.Commit))
	return cmp.Or(shown, a.explainWay(err, "move it away and run 'varve pull'"))
}
