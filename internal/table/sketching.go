package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sketch"
	"varve.example/varve/internal/worker"
)

var sketchTask = worker.Task[sketch.Job, []sketch.File]{Name: "sketch", Run: sketch.Job.Run}

// Of a file that is not read whole, so much is read to find its columns: the start of a text, or the end of Parquet.
const textHead, parquetTail = 256 << 10, 4 << 20

// maxGathered is the largest file that reaches the worker together with others.
const maxGathered = 32 << 10

// Subject is a file to be sketched.
type Subject struct {
	Object repo.Object
	// Table is the path of the one that it has rows of: its own, a folder's with the slash, or nothing.
	Table string
	// ColumnsOnly spares reading more of it than those take.
	ColumnsOnly bool

	source sketch.Source
}

// Subject says how one of the view's files is to be read. It reads nothing but declarations.
func (v *View) Subject(ctx context.Context, o repo.Object) (Subject, error) {
	if err := v.declare(ctx); err != nil || strings.Contains("/"+o.Path, "/"+delta.LogFolder) {
		return Subject{Object: o}, err
	}
	d, at := v.declared.of(o.Path), o.Path
	if d != nil && (d.flaw != nil || d.member(d.Path, o.Path).Format == "") {
		d = nil
	}
	folder, name := path.Split(o.Path)
	above, _, isPartitioned := strings.Cut(folder, "=")
	above = above[:strings.LastIndexByte(above, '/')+1]
	switch {
	case d != nil && d.Path != o.Path:
		at = d.Path + "/"
	case d != nil:
	case isPartitioned && above != "":
		at = above
	case folder != "" && strings.HasPrefix(name, "part-"):
		at = folder
	}
	s := Subject{Object: o, source: sketch.Source{Source: d.member(at, o.Path), Table: d.table(at)}}
	if s.source.Format != "" {
		s.Table = at
	}
	return s, nil
}

// Partitions returns the columns that the file has by its path.
func (s *Subject) Partitions() (names []string) {
	for _, p := range s.source.Partition {
		names = append(names, p.Name)
	}
	return names
}

// Key is equal for files of one store that have the same sketch.
func (s *Subject) Key(r *repo.Repo) digest.ID {
	options, _ := json.Marshal(s.source.Table.Options) // it has nothing that could fail
	return digest.Of(fmt.Append(nil, bytesID(r, s.Object.Entry), s.source.Format, s.ColumnsOnly, string(options)))
}

// Sketch returns the sketch of each of some files, and for each why its bytes could not be had, or nil.
// Their copies must fit on the disk together. They pass by the cache, which is for what users have asked for.
func (t *Tables) Sketch(ctx context.Context, r *repo.Repo, subjects []Subject) (files []sketch.File, why []error, err error) {
	files, why = make([]sketch.File, len(subjects)), make([]error, len(subjects))
	var job *worker.Job
	var asked sketch.Job
	var places []int
	var small bytes.Buffer // the small files, as making a file for each would cost more than all else
	for i, s := range subjects {
		if s.Table == "" {
			var is bool
			if is, why[i] = isText(ctx, r, s.Object); !is {
				continue
			}
		}
		if job == nil {
			if job, err = t.pool.Start(ctx); err != nil {
				return nil, nil, err
			}
			defer job.Close()
		}
		if size := s.Object.Size; !s.ColumnsOnly && 0 < size && size <= maxGathered {
			s.source.Offset, s.source.Size = int64(small.Len()), size
			why[i] = r.Read(ctx, &small, s.Object, 0, size)
		} else {
			s.source.Local = filepath.Join(job.Temp(), fmt.Sprint("subject", i))
			why[i] = s.copy(ctx, r)
		}
		if why[i] == nil {
			asked.Files, places = append(asked.Files, s.source), append(places, i)
		}
	}
	if places == nil {
		return files, why, nil
	}
	asked.Gathered = filepath.Join(job.Temp(), "subjects")
	if err := os.WriteFile(asked.Gathered, small.Bytes(), 0o600); err != nil {
		return nil, nil, err
	}
	found, err := sketchTask.Call(ctx, job, asked)
	if err == nil && len(found) != len(places) {
		err = fault.New(fault.Internal, "a worker sketched %d files of %d", len(found), len(places))
	}
	for i := 0; i < len(found) && err == nil; i++ {
		files[places[i]] = found[i]
	}
	return files, why, err
}

// isText reports whether a file starts like text, in any encoding.
func isText(ctx context.Context, r *repo.Repo, o repo.Object) (bool, error) {
	var start bytes.Buffer
	if err := r.Read(ctx, &start, o, 0, min(o.Size, 1024)); err != nil {
		return false, err
	}
	return !bytes.Contains(start.Bytes(), []byte{0}) || bytes.HasPrefix(start.Bytes(), []byte("\xff\xfe")) || bytes.HasPrefix(start.Bytes(), []byte("\xfe\xff")), nil
}

// copy writes the local file. What it leaves out of Parquet is a hole, so that the footer's offsets hold.
func (s *Subject) copy(ctx context.Context, r *repo.Repo) error {
	f, err := os.Create(s.source.Local)
	if err != nil {
		return err
	}
	from, to := int64(0), s.Object.Size
	s.source.Partial = s.ColumnsOnly && (s.source.Format == rows.Parquet || to > textHead)
	if s.source.Partial && s.source.Format == rows.Parquet {
		from = max(to-parquetTail, 0)
		_, err = f.WriteString("PAR1")
	} else if s.source.Partial {
		to = textHead
	}
	return cmp.Or(err, r.Read(ctx, io.NewOffsetWriter(f, from), s.Object, from, to-from), f.Close())
}
