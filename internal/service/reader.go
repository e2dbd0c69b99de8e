package service

import (
	"context"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

// Reader is a repository as one caller may read it. Package repo says what each
// method does.
type Reader struct {
	Name    string
	repo    *repo.Repo
	session *Session
}

func (r *Reader) arn() string { return policy.Repository(r.Name) }

func (r *Reader) may(ctx context.Context, action policy.Action, resource, ref string, targets ...string) error {
	return r.session.mayRead(ctx, action, resource, audit.Event{Repository: r.Name, Ref: ref, Targets: targets})
}

// Branch returns a branch.
func (r *Reader) Branch(ctx context.Context, name string) (repo.Ref, error) {
	if err := r.may(ctx, policy.ReadBranch, policy.Branch(r.Name, name), name); err != nil {
		return repo.Ref{}, err
	}
	return r.repo.Branch(ctx, name)
}

// HasBranch succeeds if there is one of that name. As for RefTime, any grant in the repository is enough.
func (r *Reader) HasBranch(ctx context.Context, name string) error {
	err := r.Exists(ctx)
	if err == nil {
		_, err = r.repo.Branch(ctx, name)
	}
	return err
}

// Branches lists branches.
func (r *Reader) Branches(ctx context.Context, p repo.Page, hidden bool) ([]repo.Ref, bool, error) {
	if err := r.may(ctx, policy.ListBranches, r.arn(), ""); err != nil {
		return nil, false, err
	}
	return r.repo.Branches(ctx, p, hidden)
}

// Tag returns a tag.
func (r *Reader) Tag(ctx context.Context, name string) (repo.Ref, error) {
	if err := r.may(ctx, policy.ReadTag, policy.Tag(r.Name, name), name); err != nil {
		return repo.Ref{}, err
	}
	return r.repo.Tag(ctx, name)
}

// Tags lists tags.
func (r *Reader) Tags(ctx context.Context, p repo.Page) ([]repo.Ref, bool, error) {
	if err := r.may(ctx, policy.ListTags, r.arn(), ""); err != nil {
		return nil, false, err
	}
	return r.repo.Tags(ctx, p)
}

// Resolve returns the commit that ref names.
func (r *Reader) Resolve(ctx context.Context, ref string) (*repo.Commit, error) {
	if err := r.may(ctx, policy.ReadCommit, r.arn(), ref); err != nil {
		return nil, err
	}
	return r.repo.Resolve(ctx, ref)
}

// RefTime returns the time of the commit that ref names. Any grant in the
// repository is enough, as file systems look at every folder above a file.
func (r *Reader) RefTime(ctx context.Context, ref string) (time.Time, error) {
	if err := r.Exists(ctx); err != nil {
		return time.Time{}, err
	}
	c, err := r.repo.Resolve(ctx, ref)
	if err != nil {
		return time.Time{}, err
	}
	return c.Time, nil
}

// Log lists commits.
func (r *Reader) Log(ctx context.Context, ref string, q repo.LogQuery) ([]*repo.Commit, bool, error) {
	if err := r.may(ctx, policy.ReadBranch, policy.Branch(r.Name, repo.RefName(ref)), ref); err != nil {
		return nil, false, err
	}
	return r.repo.Log(ctx, ref, q)
}

// MergeBases returns the commits that two refs name, and their best common ancestors.
func (r *Reader) MergeBases(ctx context.Context, refs [2]string) (sides [2]*repo.Commit, bases []*repo.Commit, err error) {
	err = r.may(ctx, policy.ListCommits, r.arn(), refs[0])
	if err == nil {
		r, err = r.across(ctx, &refs[0], &refs[1])
	}
	for i := 0; i < len(refs) && err == nil; i++ {
		sides[i], err = r.repo.Resolve(ctx, refs[i])
	}
	if err == nil {
		bases, err = r.repo.MergeBases(ctx, sides[0], sides[1])
	}
	return sides, bases, err
}

// mayList checks a listing of paths, which shows them all, with their sizes and
// metadata, whatever the caller may read.
func (r *Reader) mayList(ctx context.Context, ref string) error {
	return r.may(ctx, policy.ListObjects, r.arn(), ref)
}

// Status lists a branch's uncommitted changes.
func (r *Reader) Status(ctx context.Context, branch string, p repo.Page) ([]repo.Change, bool, error) {
	if err := r.mayList(ctx, branch); err != nil {
		return nil, false, err
	}
	return r.repo.Status(ctx, branch, p)
}

// listing is mayList and then across.
func (r *Reader) listing(ctx context.Context, left, right *string) (*Reader, error) {
	if err := r.mayList(ctx, *right); err != nil {
		return nil, err
	}
	return r.across(ctx, left, right)
}

// Diff lists what differs between two refs.
func (r *Reader) Diff(ctx context.Context, left, right string, p repo.Page) ([]repo.Change, bool, error) {
	in, err := r.listing(ctx, &left, &right)
	if err != nil {
		return nil, false, err
	}
	return in.repo.Diff(ctx, left, right, p)
}

// MergeDiff lists what merging right into left would do.
func (r *Reader) MergeDiff(ctx context.Context, left, right string, p repo.Page) ([]repo.Change, bool, error) {
	in, err := r.listing(ctx, &left, &right)
	if err != nil {
		return nil, false, err
	}
	return in.repo.MergeDiff(ctx, left, right, p)
}

// List lists objects. With a pin, all pages show one commit.
func (r *Reader) List(ctx context.Context, ref string, p repo.Page, pin *digest.ID) ([]repo.Object, bool, error) {
	if err := r.mayList(ctx, ref); err != nil {
		return nil, false, err
	}
	return r.repo.ListPinned(ctx, ref, p, pin)
}

// Uploads lists the multipart uploads under way.
func (r *Reader) Uploads(ctx context.Context, p repo.Page, afterID string) ([]repo.ListedUpload, bool, error) {
	if err := r.mayList(ctx, ""); err != nil {
		return nil, false, err
	}
	return r.repo.Uploads(ctx, p, afterID)
}

// Parts returns a multipart upload and lists its parts, for a caller who may
// write its object or list all.
func (r *Reader) Parts(ctx context.Context, u repo.UploadRef, after, limit int) (*repo.Upload, []repo.Part, bool, error) {
	if r.session.decide(ctx, need{policy.WriteObject, policy.Object(r.Name, u.Path)}, u.Branch) != nil {
		if err := r.mayList(ctx, u.Branch); err != nil {
			return nil, nil, false, err
		}
	}
	return r.repo.Parts(ctx, u, after, limit)
}

// Address returns the physical address of an object that the caller was given.
func (r *Reader) Address(e *repo.Entry) string { return r.repo.Address(e) }

// CheckMergeFrom is CheckMerge for a source that may be a relative's.
func (r *Reader) CheckMergeFrom(ctx context.Context, source, dest string) (*wire.CheckReport, error) {
	m := repo.Merge{Source: source, Dest: dest}
	if _, _, foreign := repo.CutRepo(source); foreign {
		in, err := r.listing(ctx, new(string), &m.Source)
		if err != nil {
			return nil, err
		}
		r = in
	}
	return r.CheckMerge(ctx, m)
}
