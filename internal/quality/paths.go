package quality

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/glob"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/yamlfile"
)

// pathFiles has the rules for paths.
var pathFiles = []string{Folder + "paths.yaml", Folder + "paths.yml"}

const maxPathFile = 64 << 10

type pathFile struct {
	Rules []*pathRule `yaml:"rules"`
}

// pathRule says which files may lie at some paths.
type pathRule struct {
	Name string `yaml:"name" json:"-"`
	// Path and Except are patterns, or else files or folders.
	Path    string        `yaml:"path"`
	Except  yamlfile.List `yaml:"except"`
	Formats yamlfile.List `yaml:"formats"`
	MinSize byteSize      `yaml:"min_size"`
	MaxSize *byteSize     `yaml:"max_size"`
	Fresh   bool          `yaml:"fresh"`

	file string
	line int
}

type byteSize int64

func (s *byteSize) UnmarshalYAML(node *yaml.Node) error {
	n, err := humanize.ParseBytes(node.Value)
	if *s = byteSize(n); err != nil || n > math.MaxInt64 {
		return yamlfile.At(node, "write a size such as 200MiB or 2GB")
	}
	return nil
}

func (s byteSize) String() string { return humanize.IBytes(uint64(s)) }

func (r *pathRule) UnmarshalYAML(node *yaml.Node) error {
	type plain pathRule
	if err := yamlfile.Fields(node, (*plain)(r), "name", "path", "except", "formats", "min_size", "max_size", "fresh"); err != nil {
		return err
	}
	if r.line = node.Line; r.Path == "" || !r.limitsFiles() && !r.Fresh {
		return yamlfile.At(node, "a rule needs a path, and one of formats, min_size, max_size and fresh")
	}
	for i, format := range r.Formats {
		r.Formats[i] = strings.ToLower(strings.TrimLeft(format, "*."))
	}
	r.Path = strings.Trim(r.Path, "/")
	for i := range r.Except {
		r.Except[i] = strings.Trim(r.Except[i], "/")
	}
	for _, pattern := range append([]string{r.Path}, r.Except...) {
		if _, err := glob.Compile(pattern); err != nil {
			return yamlfile.At(node, "%w", err)
		}
	}
	return nil
}

func (r *pathRule) limitsFiles() bool { return len(r.Formats) > 0 || r.MinSize > 0 || r.MaxSize != nil }

func (r *pathRule) subject() string { return cmp.Or(r.Path, "/") }

func (r *pathRule) isAbout(file string) bool {
	return covers(r.Path, file) && !slices.ContainsFunc(r.Except, func(p string) bool { return covers(p, file) })
}

func (r *pathRule) id() string {
	text, _ := json.Marshal(r) // it has nothing that could fail
	return string(text)
}

// readPathRules gives what is wrong with a file the kind fault.Invalid.
func (c Change) readPathRules(ctx context.Context, tree repo.Tree, file string) ([]*pathRule, error) {
	e, err := tree.Get(ctx, file)
	if e == nil {
		return nil, err
	}
	data, err := c.Repo.ReadSmall(ctx, repo.Object{Path: file, Entry: e}, maxPathFile)
	if err != nil {
		return nil, err
	}
	var all pathFile
	if err := yamlfile.Decode(data, &all, true); err != nil {
		return nil, fault.New(fault.Invalid, "%s is wrong: %.500s", file, err.Error())
	}
	rules := slices.DeleteFunc(all.Rules, func(r *pathRule) bool { return r == nil })
	for _, r := range rules {
		r.file = file
	}
	return rules, nil
}

func (c Change) planPaths(ctx context.Context) (items []item, _ error) {
	var rules []*pathRule
	known := map[string]bool{}
	for _, file := range pathFiles {
		old, oldErr := c.readPathRules(ctx, c.Before, file)
		now, err := c.readPathRules(ctx, c.After, file)
		if err != nil && slices.Contains(lasting, fault.KindOf(err)) {
			items, err = append(items, broken(file, file, err)), nil
		}
		if slices.Contains(lasting, fault.KindOf(oldErr)) || c.Whole || c.Trunk != nil {
			old, oldErr = nil, nil
		}
		if err = cmp.Or(oldErr, err); err != nil {
			return nil, err
		}
		for _, r := range old {
			known[r.id()] = true
		}
		rules = slices.Concat(rules, now, old)
	}
	seen := map[string]bool{}
	for _, r := range rules {
		id, folder, since := r.id(), r.folder(), c.Before
		if !known[id] {
			since = c.Repo.TreeOf(nil)
		}
		due, err := c.touches(ctx, folder)
		if err != nil {
			return nil, err
		}
		if r.Fresh && !seen[id] && c.Trunk == nil { // a branch for work catches up first, and rebuilds then
			items = append(items, r.planFresh(c))
		}
		if (due || !known[id]) && !seen[id] && r.limitsFiles() {
			items = append(items, item{
				id: fmt.Sprint(id, known[id]), inputs: []string{folder},
				about: wire.CheckResult{Subject: r.subject(), Name: cmp.Or(r.Name, "files"), File: r.file, Line: r.line},
				run:   func(ctx context.Context, _ query.Probe) (finding, error) { return r.run(ctx, c, since) },
			})
		}
		seen[id] = true
	}
	return items, nil
}

// folder returns the file or folder that has all that the rule is about.
func (r *pathRule) folder() string {
	if fixed := glob.Fixed(r.Path); fixed != r.Path {
		return fixed[:max(strings.LastIndex(fixed, "/"), 0)]
	}
	return r.Path
}

func covers(pattern, file string) bool {
	return pattern == "" || file == pattern || strings.HasPrefix(file, pattern+"/") || glob.Match(pattern, file) || glob.Match(pattern+"/**", file)
}

func (r *pathRule) run(ctx context.Context, c Change, since repo.Tree) (finding, error) {
	return c.findFiles(ctx, since, r.folder(), func(o repo.Object) (string, error) {
		if !r.isAbout(o.Path) {
			return "", nil
		}
		return r.judge(ctx, c.Repo, o)
	})
}

// findFiles looks for problems with the files in a folder that are new or changed since a tree.
func (c Change) findFiles(ctx context.Context, since repo.Tree, folder string, judge func(repo.Object) (string, error)) (found finding, _ error) {
	found.Columns = []wire.SQLColumn{{Name: "path", Type: varchar}, {Name: "problem", Type: varchar}}
	err := loop.Over(c.After.Diff(ctx, since, folder), func(change repo.Change) error {
		if change.Left == nil {
			return ctx.Err()
		}
		problem, err := judge(repo.Object{Path: change.Path, Entry: change.Left})
		if problem != "" {
			if found.Count++; len(found.Rows) < query.SampleRows {
				found.Rows = append(found.Rows, []*string{&change.Path, &problem})
			}
		}
		return cmp.Or(err, ctx.Err())
	})
	if found.Count > 0 {
		found.reason = counted(found.Count, "file is not allowed", "files are not allowed")
	}
	return found, err
}

// isMarker reports whether a file is one of those that Spark, Delta and Varve itself keep beside the data.
func isMarker(file string) bool {
	return strings.HasSuffix(file, "/") || strings.HasSuffix(file, "_$folder$") || slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	})
}

// judge returns what is wrong with a file, or nothing.
func (r *pathRule) judge(ctx context.Context, in *repo.Repo, o repo.Object) (string, error) {
	name := strings.ToLower(path.Base(o.Path))
	switch size := byteSize(o.Size); {
	case r.MaxSize != nil && size > *r.MaxSize:
		return fmt.Sprintf("it has %d bytes, which is over %s", o.Size, *r.MaxSize), nil
	case isMarker(o.Path):
		return "", nil
	case size < r.MinSize:
		return fmt.Sprintf("it has %d bytes, which is under %s", o.Size, r.MinSize), nil
	case len(r.Formats) == 0:
		return "", nil
	case !slices.ContainsFunc(r.Formats, func(format string) bool { return strings.HasSuffix(name, "."+format) }):
		return "it is not " + strings.Join(r.Formats, " or "), nil
	case !strings.HasSuffix(name, ".parquet"):
		return "", nil
	}
	// Parquet ends with its footer's length and a mark, so this finds one that was cut short too.
	const mark = 4
	var end strings.Builder
	if o.Size >= 3*mark {
		if err := in.Read(ctx, &end, o, o.Size-mark, mark); err != nil {
			return "", err
		}
	}
	if end.String() != "PAR1" && end.String() != "PARE" {
		return "it is named like Parquet, but is not, or is cut short", nil
	}
	return "", nil
}
