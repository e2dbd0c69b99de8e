package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// GitKey is the key of the metadata that has the Git commit which was checked out around the copy.
const GitKey = "git.commit"

// draftKey is that of the draft's id, by which a copy knows its commit again.
const draftKey = "varve.draft"

// ErrNoChanges refuses a commit of nothing.
var ErrNoChanges = errors.New("commit: no changes")

// Committed is the outcome of a commit.
type Committed struct {
	wire.Commit
	// Already means that no commit had to be made. Commit is then the earlier one, or the branch's head.
	Already bool
	Outcome
}

// Draft stores some changes on the server without committing them, and returns the id of the base with those.
func (c *Copy) Draft(ctx context.Context, changes []Change) (string, error) {
	id, _, err := c.send(ctx, changes, false)
	return id, err
}

// Commit merges all changes onto the copy's branch, and then brings the copy to the new commit. If only
// that fails, it returns the commit with the error. If an interrupted one was made, it only ends that.
func (c *Copy) Commit(ctx context.Context, changes []Change, body wire.DraftCommit) (out Committed, err error) {
	if out.Commit, err = c.findMade(ctx); err == nil && out.ID == "" {
		out, err = c.commit(ctx, changes, body)
	} else {
		out.Already = true
	}
	if err != nil {
		return Committed{}, err
	}
	out.Outcome, err = c.Bring(ctx, *c.index.pending, Refuse)
	return out, fault.About(err, "made the commit %.12s, but could not bring this folder to it", out.ID)
}

func (c *Copy) commit(ctx context.Context, changes []Change, body wire.DraftCommit) (out Committed, _ error) {
	to := c.index.pin
	if err := c.Unsettled(); err != nil {
		return out, err
	} else if len(changes) == 0 && !body.AllowEmpty {
		return out, ErrNoChanges
	}
	head, err := c.Client.Ref(ctx, client.Branch, to.URI())
	if fault.KindOf(err) == fault.NotFound {
		return out, fmt.Errorf("%w; 'varve switch --create NAME' makes one here, and 'varve switch BRANCH --keep' takes your changes to another", err)
	} else if err != nil {
		return out, err
	}
	draft, sent, err := c.send(ctx, changes, false)
	if err != nil {
		return out, err
	}
	own := body.Metadata
	if body.Metadata = (map[string]string{GitKey: GitCommit(ctx, c.Dir)}); body.Metadata[GitKey] == "" {
		clear(body.Metadata)
	}
	maps.Copy(body.Metadata, own)
	body.Metadata[draftKey] = draft

	// The files are those of the draft, which differs from the new commit by what others have done.
	next := index{pin: to, pending: &to, traits: c.index.traits, entries: slices.Clone(c.index.entries)}
	next.pin.Commit, to.Commit = draft, head.CommitID
	next.apply(changes, sent)
	if err := c.replace(nextFile, next.encode()); err != nil {
		return out, err
	}
	out.Commit, err = c.Client.CommitDraft(ctx, to.URI(), draft, body)
	if out.Already = fault.KindOf(err) == fault.Invalid && strings.HasSuffix(err.Error(), "no changes"); out.Already {
		out.Commit, err = c.Client.Resolve(ctx, to.URI())
	}
	if fault.KindOf(err) == fault.Gone {
		_ = c.root.Remove(draftsFile) // or they would be refused again
	}
	if r, refused := errors.AsType[*client.Refusal](err); refused && r.Status < http.StatusInternalServerError {
		return out, errors.Join(err, c.root.Remove(nextFile))
	} else if err != nil {
		return out, err
	}
	return out, c.adopt(next, out.ID)
}

// adopt takes the index that was ready for a commit.
func (c *Copy) adopt(next index, made string) error {
	c.index, next.pending.Commit = next, made
	if err := c.writeIndex(); err != nil {
		return err
	}
	_ = c.root.Remove(draftsFile) // what is left in it is of another base, and never used
	return c.root.Remove(nextFile)
}

// findMade finds out whether a commit that was asked for has been made, and returns it if so. Merging
// its changes again would undo whatever others have made of them since.
func (c *Copy) findMade(ctx context.Context) (none wire.Commit, _ error) {
	data, err := c.root.ReadFile(nextFile)
	if c.why != nil || errors.Is(err, fs.ErrNotExist) {
		return none, c.why
	}
	next, damaged := decodeIndex(data)
	if err = cmp.Or(err, damaged); err != nil || next.pending == nil {
		return none, fmt.Errorf("read %s: %w; delete it", nextFile, cmp.Or(err, fs.ErrInvalid))
	}
	for commit, err := range c.Client.Log(ctx, next.pin.URI().WithPath(""), client.LogQuery{FirstParent: true}) {
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return none, err
		}
		if err != nil || commit.ID == next.pending.Commit { // which was the head before
			break
		}
		if commit.Metadata[draftKey] == next.pin.Commit {
			return commit, c.adopt(next, commit.ID)
		}
	}
	return none, c.root.Remove(nextFile)
}

// apply puts the entries that were sent for some changes in place of the old.
func (x *index) apply(changes []Change, sent []entry) {
	changed := make(map[string]bool, len(changes))
	for _, change := range changes {
		changed[change.Path] = true
	}
	x.entries = append(slices.DeleteFunc(x.entries, func(e entry) bool { return changed[e.path] }), sent...)
	slices.SortFunc(x.entries, func(a, b entry) int { return cmp.Compare(a.path, b.path) })
}
