package client

import (
	"cmp"
	"context"
	"fmt"

	"varve.example/varve/internal/wire"
)

// Restore makes a commit after which all that u covers is as it is at ref.
func (c *Client) Restore(ctx context.Context, u URI, ref, message string, allowEmpty bool) (wire.Commit, error) {
	if !u.IsFolder() {
		set, err := c.restoreObject(ctx, u, ref, message)
		if err != nil {
			return wire.Commit{}, err
		}
		if set != nil {
			return call[wire.Commit](ctx, c, post(onBranch(u, "changesets"), set))
		}
	}
	body := wire.Restore{Ref: ref, Prefix: u.Folder().Path, Note: wire.Note{Message: message}, AllowEmpty: allowEmpty}
	return call[wire.Commit](ctx, c, post(onBranch(u, "restore"), body))
}

// restoreObject returns the changes that restore u, or nil if there is no object
// at u to restore. The restore route cannot do this: it takes a prefix, so with
// a.csv it would restore a.csv.bak.
func (c *Client) restoreObject(ctx context.Context, u URI, ref, message string) (*wire.ChangeSet, error) {
	head, err := c.Pin(ctx, u)
	if err != nil {
		return nil, err
	}
	from, err := c.Pin(ctx, u.At(ref))
	if err != nil {
		return nil, err
	}
	var set *wire.ChangeSet
	for d, err := range c.Diff(ctx, TwoDot, head, from.Ref) {
		if err != nil || set == nil && d.Path != u.Path { // the object sorts before the folder
			return nil, err
		}
		if set == nil {
			set = &wire.ChangeSet{Base: head.Ref, Note: wire.Note{
				Message:  cmp.Or(message, fmt.Sprintf("Restore %s from %s", u.Path, ref)),
				Metadata: map[string]string{"restored-from": from.Ref},
			}}
		}
		if d.Type == Removed {
			set.Deletes = append(set.Deletes, d.Path)
		} else {
			set.Copies = append(set.Copies, wire.ChangeCopy{Path: d.Path, SrcRef: from.Ref, SrcPath: d.Path})
		}
	}
	return set, nil
}
