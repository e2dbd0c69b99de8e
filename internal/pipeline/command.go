package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// site is where a command runs: in the user's working copy, or in a temporary one.
type site struct {
	*workcopy.Trial
	dir string
	// folder is that of the repository which the copy is of, and top where that lies.
	folder, top string
	// close is nil in the user's.
	close func()
}

// dirInCopy returns where a command runs in the user's working copy, if it can, and else the user's folder.
func (r *Runner) dirInCopy(s *wire.Step) (dir string, fits bool) {
	if r.Copy == nil {
		return r.Dir, false
	}
	below, has := strings.CutPrefix(s.Copy.Folder, r.Copy.Base().Path)
	top := filepath.Join(r.Copy.Dir, below)
	if dir = filepath.Join(top, s.Dir); !has || !filepath.IsLocal(cmp.Or(s.Dir, ".")) && filepath.Join(dir, s.Copy.At) != top {
		return r.Dir, false
	}
	return dir, true
}

// scratch returns a site in a temporary folder, laid out like the one that a step ran in and with its code. Its drafts are on a commit.
func (r *Runner) scratch(ctx context.Context, s *wire.Step, commit string) (_ *site, err error) {
	temp, err := os.MkdirTemp("", "varve-step-")
	if err != nil {
		return nil, err
	}
	at := &site{folder: s.Copy.Folder, close: func() { _ = os.RemoveAll(temp) }} // which the system clears in the end
	defer func() {
		if err != nil {
			at.close()
		}
	}()
	depth := 0 // so that no path which goes up leaves it
	for _, path := range append(slices.Collect(maps.Keys(s.Code)), s.Dir, s.Copy.At) {
		depth = max(depth, strings.Count(filepath.Clean(path), ".."))
	}
	at.top = filepath.Join(temp, strings.Repeat("_/", 2*depth+1))
	if at.dir = filepath.Join(at.top, s.Dir); s.Copy.At != "" {
		at.dir, at.top = at.top, filepath.Join(at.top, s.Copy.At)
	}
	if err := cmp.Or(os.MkdirAll(at.top, 0o777), os.MkdirAll(at.dir, 0o777), copyCode(ctx, r.Dir, at.dir, maps.Keys(s.Code))); err != nil {
		return nil, err
	}
	c, err := workcopy.Open(at.top)
	if err != nil {
		return nil, err
	}
	r.connect(c)
	remove := at.close
	at.close = func() { c.Close(); remove() }
	at.Trial, err = c.TryOn(workcopy.Pin{Repository: r.Ref.Repo, Ref: r.Ref.Ref, Path: at.folder, Commit: commit})
	if err == nil { // which decides what the outputs have
		err = at.Lend(ctx, workcopy.Loan{Path: workcopy.IgnoreFile, From: workcopy.Pin{Repository: r.Ref.Repo, Commit: commit}})
	}
	return at, err
}

// siteOf returns that of a step. trial is that of the user's working copy, if there is one.
func (r *Runner) siteOf(ctx context.Context, s *wire.Step, trial *workcopy.Trial, commit string) (*site, error) {
	if dir, fits := r.dirInCopy(s); fits {
		return &site{Trial: trial, dir: dir, folder: r.Copy.Base().Path, top: r.Copy.Dir}, nil
	}
	return r.scratch(ctx, s, commit)
}

func (at *site) leave() {
	if at.close != nil {
		at.close()
	}
}

// local returns the copy's path for one of the repository's.
func (at *site) local(path string) (string, error) {
	below, inside := strings.CutPrefix(strings.TrimSuffix(path, "/"), at.folder)
	if !inside {
		return "", fmt.Errorf("%s lies outside %s, which the command ran in", path, at.folder)
	}
	return below, nil
}

// run runs a step's command on some versions of its inputs, and returns the copy's paths of its outputs.
func (r *Runner) run(ctx context.Context, at *site, s *wire.Step, inputs []wire.Input) (paths []string, err error) {
	env, remote := append(os.Environ(), "PWD="+at.dir), 0
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		env = append(env, ParamVariable(name)+"="+s.Params[name])
	}
	var loans []workcopy.Loan
	for _, in := range inputs {
		l := workcopy.Loan{From: workcopy.Pin{Repository: r.Ref.Repo, Commit: in.Commit, Path: s.Copy.Folder}}
		if in.Partial {
			l.From.Include, l.From.Sample = s.Copy.Include, s.Copy.Sample
		}
		switch {
		case in.IsOwn():
			if l.Path, err = at.local(in.Path); err != nil {
				return nil, err
			}
			loans = append(loans, l)
		case in.External == "":
			remote++
			env = append(env, fmt.Sprintf("VARVE_INPUT_%d=%s", remote, client.URI{Repo: cmp.Or(in.Repository, r.Ref.Repo), Ref: in.Commit, Path: in.Path}))
		}
	}
	outputs := slices.Clone(s.Outputs)
	for i := range outputs {
		if outputs[i].Path, err = at.local(outputs[i].Path); err != nil {
			return nil, err
		}
		paths = append(paths, outputs[i].Path)
	}
	return paths, at.Run(ctx, loans, outputs, func() error {
		r.Observer.Started(s)
		return r.execute(ctx, s.Command, at.dir, env)
	})
}

// patience is how long a command has to end once it is interrupted.
const patience = 10 * time.Second

func (r *Runner) execute(ctx context.Context, command []string, dir string, env []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, env, r.Stdin, r.Stdout, r.Stderr, patience
	sweep := supervise(cmd, r.Stdin == nil)
	err := cmd.Run()
	if err != nil {
		sweep() // or its children would write to the outputs once those are put back
	}
	if exit, is := errors.AsType[*exec.ExitError](err); is && ctx.Err() == nil {
		return fmt.Errorf("the command has failed with %w", exit)
	}
	return cmp.Or(ctx.Err(), err)
}

// ParamVariable returns the name of the environment variable that has a parameter.
func ParamVariable(name string) string {
	return "VARVE_PARAM_" + strings.Map(func(c rune) rune {
		if c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' {
			return c
		}
		return '_'
	}, strings.ToUpper(name))
}

// command does a step that has one, unless neither its inputs nor its code have changed.
func (b *build) command(ctx context.Context, asked wire.StepRequest) (out wire.StepResult, err error) {
	s := &asked.Step
	dir, _ := b.dirInCopy(s)
	if s.Code, err = hashCode(ctx, dir, maps.Keys(s.Code)); err != nil {
		return out, err
	}
	if out, err = b.ask(ctx, asked); err != nil || out.Fresh && maps.Equal(out.Step.Code, s.Code) {
		return out, err
	}
	for _, text := range out.Warnings {
		b.Observer.Warn(text)
	}
	s.Inputs, s.Git, s.GitDirty = out.Inputs, workcopy.GitCommit(ctx, dir), workcopy.GitDirty(ctx, dir)
	at, err := b.siteOf(ctx, s, b.trial, b.base)
	if err != nil {
		return out, err
	}
	defer at.leave()
	paths, err := b.run(ctx, at, s, s.Inputs)
	if err != nil {
		return out, err
	}
	var odd []string
	if asked.Draft, odd, err = at.Send(ctx, paths); err != nil {
		return out, err
	}
	for _, path := range odd {
		b.Observer.Warn(path + " is a link or a special file, which Varve does not keep")
	}
	if s.Metrics = nil; s.MetricsFile != "" {
		if s.Metrics, err = at.readMetrics(s.MetricsFile); err != nil {
			return out, fmt.Errorf("read the metrics in %s: %w", s.MetricsFile, err)
		}
	}
	return b.ask(ctx, asked)
}
