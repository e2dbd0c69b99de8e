package transfer

import (
	"context"
	"slices"

	"varve.example/varve/internal/wire"
)

// plan notes that a file or a folder is to go from one place in a lake to another.
func (t *Transfer) plan(from, to Place) {
	if u := from.URI; from.IsRemote() && to.IsRemote() {
		t.copies = append(t.copies, wire.Copied{Path: to.URI.Path, From: wire.Dataset{Repository: u.Repo, Ref: u.Ref, Path: u.Path}, Moved: t.Move})
	}
}

// NoteSources has the destination's next commit say where the copies of Run have come from.
func (t *Transfer) NoteSources(ctx context.Context) error {
	for some := range slices.Chunk(t.copies, wire.MaxCopies) {
		if err := t.Client.NoteCopies(ctx, t.Dest.URI, some); err != nil {
			return err
		}
	}
	return nil
}
