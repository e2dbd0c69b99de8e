package pipeline

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/workcopy"
)

// Command is a step as the user has typed it. Its paths start at the Runner's Dir.
type Command struct {
	Words []string
	// Inputs may also have URIs, and addresses outside any repository.
	Inputs, Outputs []string
	Params          map[string]string
	Metrics         string
}

// Run does a command in the working copy, unless it has been done on the same inputs.
func (r *Runner) Run(ctx context.Context, c Command, local []workcopy.Change, note wire.Note) (_ Built, err error) {
	plan := []wire.StepState{{}}
	s := &plan[0].Step
	if *s, err = r.stepOf(c); err != nil {
		return Built{}, err
	}
	plan[0].Path = s.Name()
	b, err := r.begin(ctx, plan, local)
	if err != nil {
		return Built{}, err
	}
	b.own = true
	seen, pin := append(b.first, b.base)[0], r.Copy.Base()
	for i := 0; i < len(s.Inputs) && err == nil; i++ {
		if in := &s.Inputs[i]; in.IsOwn() {
			in.Partial, err = b.trial.HasPart(ctx, seen, strings.TrimPrefix(in.Path, pin.Path))
		}
		if s.Inputs[i].Partial {
			s.Copy.Include, s.Copy.Sample = pin.Include, pin.Sample
		}
	}
	var out Built
	if err == nil {
		out, err = b.all(ctx, plan, note)
	}
	return out, b.end(ctx, err)
}

// Resolve returns a path from a folder as an absolute one, without the links that lead to its own folder, as far as that exists.
func Resolve(dir, path string) string {
	folder, name := filepath.Split(filepath.Clean(from(dir, path)))
	if name == "" {
		return folder
	} else if direct, err := filepath.EvalSymlinks(folder); err == nil {
		return filepath.Join(direct, name)
	}
	return filepath.Join(Resolve(dir, folder), name)
}

func relative(dir, to string) string {
	path, _ := filepath.Rel(dir, to) // as both are absolute
	if path == "." {
		return ""
	}
	return filepath.ToSlash(path)
}

// inCopy returns the copy's path for one of the user's, if that lies in it.
func (r *Runner) inCopy(path string) (_ string, inside bool) {
	below := relative(r.Copy.Dir, Resolve(r.Dir, path))
	return below, below == "" || filepath.IsLocal(below)
}

func (r *Runner) stepOf(c Command) (s wire.Step, _ error) {
	folder := r.Copy.Base().Path
	s = wire.Step{Command: c.Words, Params: c.Params, Dir: relative(r.Copy.Dir, r.Dir), Copy: wire.CopyPart{Folder: folder}, Code: map[string]string{}, Scripts: map[string]string{}}
	if s.Dir != "" && !filepath.IsLocal(s.Dir) {
		s.Copy.At = relative(r.Dir, r.Copy.Dir)
	}
	variables := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Params)) {
		if other, taken := variables[ParamVariable(name)]; taken {
			return s, fmt.Errorf("the parameters %s and %s would both be %s", other, name, ParamVariable(name))
		}
		variables[ParamVariable(name)] = name
	}
	makes := func(path string) bool {
		return slices.ContainsFunc(s.Outputs, func(out wire.Output) bool { return wire.Covers(out.Path, folder+path) })
	}
	for i, given := range append(slices.Clone(c.Outputs), c.Metrics) {
		path, inside := r.inCopy(given)
		if isMetrics := i == len(c.Outputs); isMetrics && (given == "" || makes(path)) {
			break
		} else if !inside {
			return s, fmt.Errorf("the output %s lies outside the working copy %s", given, r.Copy.Dir)
		} else if err := workcopy.CheckPath(path); err != nil {
			return s, err
		}
		s.Outputs = append(s.Outputs, wire.Output{Path: folder + path, Prepared: strings.HasSuffix(given, "/")})
	}
	if c.Metrics != "" {
		path, _ := r.inCopy(c.Metrics)
		s.MetricsFile = folder + path
	}
	inputs := slices.Clone(c.Inputs)
	for _, script := range scripts(r.Dir, c.Words) {
		path, inside := r.inCopy(script)
		if !inside || !makes(path) {
			inputs = append(inputs, script)
		}
		if ignored, _ := r.Copy.Ignores(path); inside && !makes(path) && !ignored { // addInput has the error
			s.Scripts[folder+path] = ""
		}
	}
	for _, given := range inputs {
		if err := r.addInput(&s, given); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (r *Runner) addInput(s *wire.Step, given string) (err error) {
	in := wire.Input{External: given}
	if _, isURI := client.CutScheme(given); isURI {
		u, err := client.ParseURI(given)
		if err != nil || u.Path == "" {
			return fmt.Errorf("the input %q is not of the form varve://REPO/REF/PATH", given)
		} else if in = (wire.Input{Repository: u.Repo, Ref: u.Ref, Path: u.Path}); u.WithPath("") == r.Ref {
			return fmt.Errorf("the input %s is on this copy's own branch; name it by its path", given)
		}
	} else if !strings.Contains(given, "://") {
		path, kept := r.inCopy(given)
		if kept {
			var ignored bool
			ignored, err = r.Copy.Ignores(path)
			kept = !ignored
		}
		if !kept && err == nil {
			s.Code[filepath.ToSlash(filepath.Clean(given))] = ""
			if _, err = os.Stat(from(r.Dir, given)); err != nil {
				err = fmt.Errorf("the input %s is missing", given)
			}
		}
		if in = (wire.Input{Path: s.Copy.Folder + path}); !kept || err != nil {
			return err
		}
	}
	for _, out := range s.Outputs {
		if in.IsOwn() && wire.Overlap(in.Path, out.Path) {
			return fmt.Errorf("there is a cycle: the input %s overlaps the output %s", given, out.Path)
		}
	}
	if !slices.ContainsFunc(s.Inputs, func(other wire.Input) bool {
		return other == in || in.IsOwn() && other.IsOwn() && wire.Covers(other.Path, in.Path)
	}) {
		s.Inputs = append(s.Inputs, in)
	}
	return nil
}
