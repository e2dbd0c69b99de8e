package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/split"
	"varve.example/varve/internal/table/survey"
	"varve.example/varve/internal/worker"
)

// Work is the copies of files and the worker of one statement of SQL. The caller must Close it.
type Work struct {
	s *session
	// DeltaColumns has, by its Spec, the names and types that a Delta table had in the version that was read last.
	DeltaColumns map[*Spec][][2]string
}

// NewWork starts some.
func (t *Tables) NewWork() *Work { return &Work{t.newSession(nil, nil), map[*Spec][][2]string{}} }

// Close gives back the worker and the copies.
func (w *Work) Close() { w.s.close() }

// Job waits for a worker, unless it has one.
func (w *Work) Job(ctx context.Context) (*worker.Job, error) {
	err := w.s.ready(ctx)
	return w.s.job, err
}

// File is one of a version of a table.
type File struct {
	// Source has a Local only after Fetch.
	rows.Source
	Object repo.Object
	// Bounds is nil unless SQL has made it.
	Bounds *split.Bounds

	// Prepare sets either Problem, or Survey and the path of a Parquet file with its rows.
	// That is empty if it has no columns.
	Problem error
	Survey  *survey.File
	Parquet string
}

// Identity is equal for files that have the same rows, as far as that is known without reading them.
func (f *File) Identity() string {
	if f.Object.Grave().IsZero() {
		return fmt.Sprint(f.Object.ETag, f.Format, f.Partition)
	}
	if id := f.Object.Grave(); f.Partition == nil && f.Rename == nil {
		return string(id[:]) + f.Format
	}
	return fmt.Sprint(f.Object.Grave(), f.Format, f.Partition, f.Rename)
}

func (w *Work) in(v *View) *session {
	w.s.r, w.s.may = v.Repo, v.may
	return w.s
}

// Files returns those that a table has in a tree, in the order of their keys if that is known.
func (w *Work) Files(ctx context.Context, v *View, s *Spec, tree repo.Tree) ([]*File, error) {
	_, files, err := w.Changes(ctx, v, s, v.Repo.TreeOf(nil), tree)
	if !slices.ContainsFunc(files, func(f *File) bool { return f.Bounds == nil }) {
		slices.SortStableFunc(files, func(a, b *File) int { return bytes.Compare(a.Bounds.First, b.Bounds.First) })
	}
	return files, err
}

// Changes returns the files of a table that only one of two trees has. The caller must be allowed to read them.
func (w *Work) Changes(ctx context.Context, v *View, s *Spec, from, to repo.Tree) (gone, come []*File, err error) {
	var sides [2][]*File
	add := func(side int, source rows.Source, e *repo.Entry) error {
		f := &File{Source: source, Object: repo.Object{Path: source.Path, Entry: e}}
		if s.IsSplit() {
			f.Bounds = split.BoundsOf(e.Metadata, e.ETag, s.Key())
		}
		sides[side] = append(sides[side], f)
		return cmp.Or(v.may(source.Path), fault.About(mustBeFew(len(sides[side])), "%s", s.Name))
	}
	var hasLog [2]bool
	for side, tree := range []repo.Tree{from, to} {
		if s.pattern == nil && !s.IsSplit() && err == nil {
			hasLog[side], err = isDelta(ctx, tree, s.Path)
		}
	}
	plain := [2]repo.Tree{from, to}
	if hasLog[0] || hasLog[1] {
		err = cmp.Or(err, w.deltaChanges(ctx, v, s, plain, add))
		for side := range plain {
			if hasLog[side] {
				plain[side] = v.Repo.TreeOf(nil)
			}
		}
	}
	if err != nil {
		return nil, nil, err
	}
	err = loop.Over(plain[0].Diff(ctx, plain[1], s.Path), func(c repo.Change) (err error) {
		source := s.member(c.Path)
		if source.Format == "" || c.Left != nil && c.Right != nil && bytesID(v.Repo, c.Left) == bytesID(v.Repo, c.Right) {
			return nil
		}
		if v.mayList != nil && c.Path != s.Path {
			return v.mayList()
		}
		for side, e := range []*repo.Entry{c.Left, c.Right} {
			if e != nil && err == nil {
				err = add(side, source, e)
			}
		}
		return err
	})
	return sides[0], sides[1], err
}

func (w *Work) deltaChanges(ctx context.Context, v *View, s *Spec, trees [2]repo.Tree, add func(int, rows.Source, *repo.Entry) error) error {
	var logs [2]*deltaLog
	for side, tree := range trees {
		var err error
		logs[side], err = readLog("this version", s.Path+"/", func(visit func(repo.Object) error) error {
			return loop.Over(tree.Scan(ctx, s.Path+"/"+delta.LogFolder), visit)
		})
		if err != nil {
			return fault.About(err, "%s", s.Path)
		}
	}
	if slices.EqualFunc(logs[0].objects, logs[1].objects, func(a, b repo.Object) bool { return a.Identity() == b.Identity() }) {
		return nil
	}
	compared, err := w.in(v).compareLogs(ctx, logs[0], logs[1])
	if err != nil {
		return fault.About(err, "%s", s.Path)
	}
	if compared.Columns != nil {
		w.DeltaColumns[s] = compared.Columns
	}
	for side, files := range compared.Files {
		for _, source := range files {
			source.Path = s.Path + "/" + source.Path
			e, err := trees[side].Get(ctx, source.Path)
			if e == nil && err == nil {
				err = missingData(source.Path)
			}
			if err == nil {
				err = add(side, source, e)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Fetch gives files their Local copies.
func (w *Work) Fetch(ctx context.Context, v *View, files []*File) error {
	s := w.in(v)
	for _, f := range files {
		if f.Local == "" {
			s.want(f.Object, &f.Local)
		}
	}
	return s.fetch(ctx)
}

// Prepare gets files ready to be queried. What is wrong with one is its Problem.
func (w *Work) Prepare(ctx context.Context, v *View, s *Spec, files []*File) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.Survey != nil || f.Problem != nil })
	objects := make([]repo.Object, len(files))
	for i, f := range files {
		objects[i] = f.Object
	}
	why, err := v.Repo.CheckEachReadable(ctx, objects)
	if err != nil {
		return err
	}
	options, _ := json.Marshal(s.Reading().Options) // it has nothing that could fail
	var unknown []*File
	var keys []digest.ID
	for i, f := range files {
		if f.Problem = why[i]; f.Problem != nil {
			continue
		}
		if f.Bounds != nil {
			f.Survey = &survey.File{Rows: f.Bounds.Rows, Signature: f.Bounds.Signature}
		} else if key := digest.Of(fmt.Append(nil, bytesID(v.Repo, f.Object.Entry), f.Format, string(options))); !w.recall(f, key) {
			unknown, keys = append(unknown, f), append(keys, key)
		}
		if f.Local == "" && (f.Survey == nil || f.Format == rows.Parquet) {
			w.s.wanted = append(w.s.wanted, wanted{Object: f.Object, local: &f.Local, readable: true})
		}
	}
	if err := w.in(v).fetch(ctx); err != nil {
		return err
	}
	for i := 0; i < len(unknown) && err == nil; i += surveyed {
		end := min(i+surveyed, len(unknown))
		err = w.survey(ctx, s, unknown[i:end], keys[i:end])
	}
	for _, f := range files {
		switch {
		case f.Survey == nil:
		case f.Survey.Problem != "":
			f.Problem, f.Survey = fault.New(f.Survey.Kind, "%s: %s", f.Path, f.Survey.Problem), nil
		case f.Survey.Signature != "":
			f.Parquet = f.Local
		}
	}
	return err
}

// surveyed is how many files a worker is given at once.
const surveyed = 64

// recall reports whether a file's survey is known, and its copy still there.
func (w *Work) recall(f *File, key digest.ID) bool {
	known, ok := w.s.surveys.Get(key)
	if ok && known.Columns != nil {
		var release func()
		if f.Parquet, release = w.s.cache.Peek(key); release == nil {
			return false
		}
		w.s.ends = append(w.s.ends, release)
	}
	f.Survey = known
	return ok
}

func (w *Work) survey(ctx context.Context, s *Spec, files []*File, keys []digest.ID) error {
	job := &survey.Job{Table: s.Reading()}
	for _, f := range files {
		job.Files = append(job.Files, f.Source)
	}
	found, err := call(ctx, w.s, surveyTask, job)
	for i := 0; i < len(found) && err == nil; i++ {
		if files[i].Survey = found[i]; found[i].Copy != "" {
			files[i].Parquet, err = w.s.hold(ctx, keys[i], 0, func(to io.Writer) error { return copyFile(to, found[i].Copy) })
			_ = os.Remove(found[i].Copy) // or the job's end does
		}
		if err == nil && found[i].Problem == "" { // which may quote the file
			w.s.surveys.Add(keys[i], found[i], 256+512*len(found[i].Columns))
		}
	}
	return fault.About(err, "read %s", s.Path)
}

func copyFile(to io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // it was only read
	_, err = io.Copy(to, f)
	return err
}

// Route runs that task.
func (w *Work) Route(ctx context.Context, job *split.Route) ([]int, error) {
	return call(ctx, w.s, routeTask, job)
}

// Cut runs that task.
func (w *Work) Cut(ctx context.Context, job *split.Cut) ([]split.Piece, error) {
	return call(ctx, w.s, cutTask, job)
}

// Edit runs that task.
func (w *Work) Edit(ctx context.Context, job *rows.Edit) ([]string, error) {
	return call(ctx, w.s, editTask, job)
}
