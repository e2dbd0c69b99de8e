package rows

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

// Whole is the share of a sample that has everything. Shares are in parts per million.
const Whole = 1_000_000

// InSample reports whether what has a name is in the sample of a share, and so in all larger ones.
// That can never change: a pinned sample must come back as it was.
func InSample(name []byte, share int64) bool { return int64(xxhash.Sum64(name)%Whole) < share }

// Sample asks for a file with only the rows whose keys are in a sample. All else in it stays as it is.
type Sample struct {
	Table
	File  Source
	Share int64
}

// Run returns the path of the new file, in the folder temp.
func (job Sample) Run(_ context.Context, temp string) (_ string, err error) {
	defer sheet.Guard(&err)
	f, err := Open(job.File, job.Table, temp)
	if err != nil {
		return "", err
	}
	names := Names(f)
	if len(names) == 0 {
		return job.File.Local, nil
	}
	picks, key, fixed := make([]sheet.Pick, len(names)), []int(nil), []byte(nil)
	for i := range picks {
		picks[i] = sheet.Pick{From: f, Index: i, Own: i}
	}
	for _, name := range job.Key {
		is := func(own string) bool { return text.Fold(own) == text.Fold(name) }
		if i := slices.IndexFunc(names, is); i >= 0 {
			key = append(key, i)
		} else if i = slices.IndexFunc(job.File.Partition, func(p Pair) bool { return is(p.Name) }); i >= 0 {
			fixed = append(append(fixed, job.File.Partition[i].Value...), 0)
		} else {
			return "", sheet.Bad("it has no column %.80q for its key", name)
		}
	}
	return rewriteFile(f, temp, picks, sheet.Versions{}, func(w sheet.Rewriter) error { return job.copyRows(w, key, fixed) })
}

func (job Sample) copyRows(w sheet.Rewriter, key []int, name []byte) error {
	for fixed := len(name); ; name = name[:fixed] {
		row, err := w.Next()
		if errors.Is(err, io.EOF) {
			return w.Finish()
		} else if err != nil {
			return err
		}
		for _, i := range key {
			name = append(append(name, row.Cells[i]...), 0)
		}
		if InSample(name, job.Share) {
			if err := w.Put(row.Cells, nil); err != nil {
				return err
			}
		}
	}
}
