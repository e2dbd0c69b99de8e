package table

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
)

// Fingerprint is equal for tables of one store whose files have the same bytes and are read alike, wherever they lie.
// It fails unless all those bytes can still be had.
func (w *Work) Fingerprint(ctx context.Context, v *View, s *Spec, files []*File) (digest.ID, error) {
	reading, objects := s.Reading(), make([]repo.Object, len(files))
	how, _ := json.Marshal([]any{reading.Options, reading.Habits, cmp.Or(s.Declaration, &Declaration{}).Columns, w.DeltaColumns[s]}) // it has nothing that could fail
	all := codec.Writer(how)
	for i, f := range files {
		objects[i] = f.Object
		all.ID(bytesID(v.Repo, f.Object.Entry))
		all.Text(fmt.Sprintf("%s %#v %#v", f.Format, f.Partition, f.Rename))
	}
	why, err := v.Repo.CheckEachReadable(ctx, objects)
	return digest.Of(all), cmp.Or(err, cmp.Or(why...))
}

// Derived returns something small that was made of files' bytes. If the cache lacks it, derive writes it. A purge drops it.
func (t *Tables) Derived(ctx context.Context, key digest.ID, derive func(io.Writer) error) ([]byte, error) {
	path, release, err := t.cache.Get(ctx, key, 0, derive)
	if err != nil {
		return nil, err
	}
	defer release()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.Unavailable, "a purge has just emptied the cache of tables; try again")
	}
	return data, err
}
