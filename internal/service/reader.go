package service

import (
	"context"
	"io"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
)

// Reader is a repository as one caller may read it. Package repo says what each
// method does.
type Reader struct {
	repo.Info
	repo    *repo.Repo
	session *Session
}

// Branch returns a branch.
func (r *Reader) Branch(ctx context.Context, name string) (repo.Ref, error) {
	return r.repo.Branch(ctx, name)
}

// Branches lists branches.
func (r *Reader) Branches(ctx context.Context, p repo.Page, hidden bool) ([]repo.Ref, bool, error) {
	return r.repo.Branches(ctx, p, hidden)
}

// Tag returns a tag.
func (r *Reader) Tag(ctx context.Context, name string) (repo.Ref, error) {
	return r.repo.Tag(ctx, name)
}

// Tags lists tags.
func (r *Reader) Tags(ctx context.Context, p repo.Page) ([]repo.Ref, bool, error) {
	return r.repo.Tags(ctx, p)
}

// Resolve returns the commit that ref names.
func (r *Reader) Resolve(ctx context.Context, ref string) (*repo.Commit, error) {
	return r.repo.Resolve(ctx, ref)
}

// Log lists commits.
func (r *Reader) Log(ctx context.Context, ref string, q repo.LogQuery) ([]*repo.Commit, bool, error) {
	return r.repo.Log(ctx, ref, q)
}

// MergeBases returns the best common ancestors of two commits.
func (r *Reader) MergeBases(ctx context.Context, a, b *repo.Commit) ([]*repo.Commit, error) {
	return r.repo.MergeBases(ctx, a, b)
}

// Status lists a branch's uncommitted changes.
func (r *Reader) Status(ctx context.Context, branch string, p repo.Page) ([]repo.Change, bool, error) {
	return r.repo.Status(ctx, branch, p)
}

// Diff lists what differs between two refs.
func (r *Reader) Diff(ctx context.Context, left, right string, p repo.Page) ([]repo.Change, bool, error) {
	return r.repo.Diff(ctx, left, right, p)
}

// MergeDiff lists what merging right into left would do.
func (r *Reader) MergeDiff(ctx context.Context, left, right string, p repo.Page) ([]repo.Change, bool, error) {
	return r.repo.MergeDiff(ctx, left, right, p)
}

// PreviewMerge says what a merge would change.
func (r *Reader) PreviewMerge(ctx context.Context, m repo.Merge) (repo.Summary, error) {
	return r.repo.PreviewMerge(ctx, m)
}

// List lists objects.
func (r *Reader) List(ctx context.Context, ref string, p repo.Page) ([]repo.Object, bool, error) {
	return r.repo.List(ctx, ref, p)
}

// ListPinned lists objects so that all pages show one commit.
func (r *Reader) ListPinned(ctx context.Context, ref string, p repo.Page, pin *digest.ID) ([]repo.Object, bool, error) {
	return r.repo.ListPinned(ctx, ref, p, pin)
}

// Uploads lists the multipart uploads under way.
func (r *Reader) Uploads(ctx context.Context, p repo.Page, afterID string) ([]repo.ListedUpload, bool, error) {
	return r.repo.Uploads(ctx, p, afterID)
}

// Parts returns a multipart upload and lists its parts.
func (r *Reader) Parts(ctx context.Context, u repo.UploadRef, after, limit int) (*repo.Upload, []repo.Part, bool, error) {
	return r.repo.Parts(ctx, u, after, limit)
}

// File is an object that the caller may read. Its bytes stay the same whatever
// happens to its path. It is the only way to them: knowing a hash grants nothing.
type File struct {
	repo.Object
	ref  string
	repo *repo.Repo
}

// Open finds an object.
func (r *Reader) Open(ctx context.Context, ref, path string) (*File, error) {
	e, err := r.repo.Stat(ctx, ref, path)
	if err != nil {
		return nil, err
	}
	return &File{repo.Object{Path: path, Entry: e}, ref, r.repo}, nil
}

// Read writes length bytes from offset on to w.
func (f *File) Read(ctx context.Context, w io.Writer, offset, length int64) error {
	return f.repo.Read(ctx, w, f.Object, offset, length)
}

// Parts returns the parts that the object was uploaded in, or nil.
func (f *File) Parts(ctx context.Context) ([]repo.Part, error) {
	return f.repo.ObjectParts(ctx, f.Entry)
}

// Stream returns a reader of length bytes from offset on, which must be closed.
func (f *File) Stream(ctx context.Context, offset, length int64) io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(f.Read(ctx, w, offset, length)) }()
	return r
}
