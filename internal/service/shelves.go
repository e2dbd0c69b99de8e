package service

import (
	"context"

	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
)

// Shelved is an object of Git LFS or DVC, or why it cannot be had.
type Shelved struct {
	*File
	Missing error
}

// orFolder lets a request about no object take the permission for the shelf's folder.
func orFolder(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// Shelved finds objects on a shelf, for a caller who may read them all.
func (r *Reader) Shelved(ctx context.Context, s repo.Shelf, names []string) ([]Shelved, error) {
	for _, name := range orFolder(names) {
		if err := r.mayOpen(ctx, s.Branch(), s.Path(name)); err != nil {
			return nil, err
		}
	}
	objects, why, err := r.repo.Shelved(ctx, s, names)
	found := make([]Shelved, len(objects))
	for i, o := range objects {
		if found[i].Missing = why[i]; why[i] == nil {
			found[i].File = &File{o, s.Branch(), r.repo}
		}
	}
	return found, err
}

// OpenShelved is Shelved for one object.
func (r *Reader) OpenShelved(ctx context.Context, s repo.Shelf, name string) (*File, error) {
	found, err := r.Shelved(ctx, s, []string{name})
	if err != nil {
		return nil, err
	}
	return found[0].File, found[0].Missing
}

// shelving takes what a change set with that object would.
func (w *Writer) shelving(s repo.Shelf, name string) *intent {
	return w.onBranch("put-object", policy.CreateCommit, s.Branch(), s.Path(name)).needing(policy.WriteObject, policy.Object(w.Name, s.Path(name)))
}

// ShelvedSizes returns the sizes of objects, with -1 for those that are yet to be sent. It refuses
// whom Shelve would, whatever the shelf has, so that no refused push looks like one that is done.
func (w *Writer) ShelvedSizes(ctx context.Context, s repo.Shelf, names []string) ([]int64, error) {
	for _, name := range orFolder(names) {
		if err := w.shelving(s, name).check(ctx); err != nil {
			return nil, err
		}
	}
	objects, why, err := w.repo.Shelved(ctx, s, names)
	sizes := make([]int64, len(objects))
	for i, o := range objects {
		if sizes[i] = -1; why[i] == nil {
			sizes[i] = o.Size
		}
	}
	return sizes, err
}

// Shelve commits an object to a shelf. No check or hook runs.
func (w *Writer) Shelve(ctx context.Context, s repo.Shelf, name string, body repo.Body) error {
	return w.shelving(s, name).do(ctx, func(ctx context.Context) error { return w.repo.Shelve(ctx, s, name, body, w.session.User) })
}
