package service

import (
	"context"
	"io"

	"varve.example/varve/internal/repo"
)

// Writer is a repository as one caller may change it. Package repo says what
// each method does.
type Writer struct{ *Reader }

// signed makes the caller the author of a commit.
func (w *Writer) signed(note repo.Note) repo.Note {
	note.Committer = w.session.User
	return note
}

// Delete removes the repository.
func (w *Writer) Delete(ctx context.Context) error { return w.repo.Delete(ctx) }

// DeleteIfEmpty removes the repository if it holds nothing.
func (w *Writer) DeleteIfEmpty(ctx context.Context) error { return w.repo.DeleteIfEmpty(ctx) }

// CreateBranch starts a branch.
func (w *Writer) CreateBranch(ctx context.Context, name, from string, hidden bool) (repo.Ref, error) {
	return w.repo.CreateBranch(ctx, name, from, hidden)
}

// DeleteBranch removes a branch.
func (w *Writer) DeleteBranch(ctx context.Context, name string) error {
	return w.repo.DeleteBranch(ctx, name)
}

// CreateTag names a commit.
func (w *Writer) CreateTag(ctx context.Context, name, from string) (repo.Ref, error) {
	return w.repo.CreateTag(ctx, name, from)
}

// DeleteTag removes a tag.
func (w *Writer) DeleteTag(ctx context.Context, name string) error {
	return w.repo.DeleteTag(ctx, name)
}

// Commit records uncommitted changes.
func (w *Writer) Commit(ctx context.Context, branch string, note repo.Note, prefixes []string) (*repo.Commit, error) {
	return w.repo.Commit(ctx, branch, w.signed(note), prefixes...)
}

// Merge merges a ref into a branch.
func (w *Writer) Merge(ctx context.Context, m repo.Merge) (*repo.Commit, error) {
	m.Note = w.signed(m.Note)
	return w.repo.Merge(ctx, m)
}

// Revert undoes a commit's change.
func (w *Writer) Revert(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	return w.repo.Revert(ctx, branch, p, how, w.signed(note))
}

// CherryPick repeats a commit's change.
func (w *Writer) CherryPick(ctx context.Context, branch string, p repo.Pick, how repo.Resolution, note repo.Note) (*repo.Commit, error) {
	return w.repo.CherryPick(ctx, branch, p, how, w.signed(note))
}

// Restore commits the paths under a prefix as they are at ref.
func (w *Writer) Restore(ctx context.Context, branch, ref, prefix string, note repo.Note) (*repo.Commit, error) {
	return w.repo.Restore(ctx, branch, ref, prefix, w.signed(note))
}

// Reset drops the uncommitted changes under a prefix.
func (w *Writer) Reset(ctx context.Context, branch, prefix string) error {
	return w.repo.Reset(ctx, branch, prefix)
}

// ResetPath drops the uncommitted change to one path.
func (w *Writer) ResetPath(ctx context.Context, branch, path string) error {
	return w.repo.ResetPath(ctx, branch, path)
}

// HardReset moves a branch's head.
func (w *Writer) HardReset(ctx context.Context, branch, ref string) error {
	return w.repo.HardReset(ctx, branch, ref)
}

// Changes is the part of a change set that its author fills in.
type Changes interface {
	Put(ctx context.Context, path string, body repo.Body, a repo.Attributes) error
	Copy(path string, from repo.Source) error
	Remove(path string) error
}

// CommitChanges commits on a branch the changes that fill makes against base.
func (w *Writer) CommitChanges(ctx context.Context, branch, base string, how repo.Resolution, note repo.Note, fill func(Changes) error) (*repo.Commit, error) {
	if _, err := w.repo.Branch(ctx, branch); err != nil {
		return nil, err // before any bytes are taken
	}
	set, err := w.repo.NewChangeSet(ctx, base)
	if err != nil {
		return nil, err
	}
	defer set.Close(ctx)
	if err := fill(set); err != nil {
		return nil, err
	}
	return set.Commit(ctx, branch, how, w.signed(note))
}

// Put writes an object.
func (w *Writer) Put(ctx context.Context, branch, path string, body repo.Body, a repo.Attributes, c repo.Condition) (*repo.Entry, error) {
	return w.repo.Put(ctx, branch, path, body, a, c)
}

// Copy copies an object within the repository, and moves no bytes.
func (w *Writer) Copy(ctx context.Context, from repo.Source, branch, path string, edit func(*repo.Entry) error, c repo.Condition) (*repo.Entry, error) {
	return w.repo.Copy(ctx, from, branch, path, edit, c)
}

// Amend changes an object's attributes.
func (w *Writer) Amend(ctx context.Context, branch, path string, edit func(*repo.Attributes)) error {
	return w.repo.Amend(ctx, branch, path, edit)
}

// Remove deletes objects.
func (w *Writer) Remove(ctx context.Context, branch string, paths []string, c repo.Condition) error {
	return w.repo.Remove(ctx, branch, paths, c)
}

// StartUpload begins a multipart upload.
func (w *Writer) StartUpload(ctx context.Context, u *repo.Upload) error {
	u.Initiator = w.session.User
	return w.repo.StartUpload(ctx, u)
}

// Upload returns a multipart upload under way.
func (w *Writer) Upload(ctx context.Context, u repo.UploadRef) (*repo.Upload, error) {
	return w.repo.Upload(ctx, u)
}

// PutPart stores a part of about size bytes.
func (w *Writer) PutPart(ctx context.Context, u *repo.Upload, number int, body repo.Body, size int64) (*repo.Part, error) {
	return w.repo.PutPart(ctx, u, number, body, nil, int64(number-1)*size)
}

// CopyPart stores a stretch of a file as a part. If it must read the bytes to
// learn their sums, it does so through the body that wrap makes; within a
// repository it still stores only the chunks at the two ends anew.
func (w *Writer) CopyPart(ctx context.Context, u *repo.Upload, number int, f *File, offset, length int64, wrap func(io.Reader) repo.Body) (*repo.Part, error) {
	var like *repo.Entry
	if f.repo.Name == w.Name {
		like = f.Entry
		if p, err := w.repo.LinkPart(ctx, u, number, repo.Source{Ref: f.ref, Path: f.Path}, like, offset, length); p != nil || err != nil {
			return p, err
		}
	}
	bytes := f.Stream(ctx, offset, length)
	defer bytes.Close()
	return w.repo.PutPart(ctx, u, number, wrap(bytes), like, offset)
}

// CompleteUpload stages the object of a multipart upload.
func (w *Writer) CompleteUpload(ctx context.Context, u repo.UploadRef, c repo.Completion) (*repo.Entry, error) {
	return w.repo.CompleteUpload(ctx, u, c)
}

// AbortUpload ends a multipart upload without an object.
func (w *Writer) AbortUpload(ctx context.Context, u repo.UploadRef) error {
	return w.repo.AbortUpload(ctx, u)
}
