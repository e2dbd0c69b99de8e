package workcopy

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// produced returns the files of an output, as added ones.
func (t *Trial) produced(ctx context.Context, path string) (Status, error) {
	s, err := t.c.statusAt(ctx, path, nil, true)
	if err == nil && len(s.Changes) == 0 {
		err = fmt.Errorf("the output %s was not produced", path)
	}
	return s, err
}

// Send stores a draft that has just the files of some outputs at their paths, whatever part of the base the copy has taken.
// It returns the links and special files among them, which it has passed over.
func (t *Trial) Send(ctx context.Context, paths []string) (draft string, odd []string, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var changes []Change
	for _, path := range paths {
		s, err := t.produced(ctx, path)
		if err != nil {
			return "", nil, err
		}
		there := map[string]bool{}
		for _, change := range s.Changes {
			change.old, there[change.Path] = t.c.index.find(change.Path), true
			changes = append(changes, change)
		}
		pin := t.now.pin
		before, _, err := t.list(ctx, Loan{path, Pin{Repository: pin.Repository, Commit: pin.Commit}})
		for _, e := range before {
			if !there[e.path] {
				changes = append(changes, Change{Type: client.Removed, Path: e.path})
			}
		}
		if odd = append(odd, s.Odd...); err != nil {
			return "", nil, err
		}
	}
	draft, sent, err := t.c.send(ctx, changes, true)
	for i := range sent {
		sent[i].made = true
	}
	made := index{entries: sent}
	slices.SortFunc(sent, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	for _, path := range paths {
		t.now.replace(path, made.under(path))
		t.kept.replace(path, made.under(path))
	}
	return draft, odd, err
}

// Measure returns the contents that an output would have if it were sent, and visits each of its files.
func (t *Trial) Measure(ctx context.Context, path string, visit func(path string, data io.Reader) error) (wire.Contents, error) {
	s, err := t.c.statusAt(ctx, path, nil, true)
	var all wire.Measuring
	for i := 0; i < len(s.Changes) && err == nil; i++ {
		f, sum := s.Changes[i], md5.New()
		_, err = t.c.read(ctx, f.Path, func(r io.Reader) error {
			if r = io.TeeReader(r, sum); visit == nil {
				return drain(r)
			}
			return visit(f.Path, r)
		})
		all.Add(strings.TrimPrefix(f.Path[len(path):], "/"), f.Size, hex.EncodeToString(sum.Sum(nil)))
	}
	return all.Contents(), err
}
