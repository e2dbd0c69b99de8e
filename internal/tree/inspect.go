package tree

import (
	"context"

	"varve.example/varve/internal/digest"
)

// Child is a subtree. Its keys are above those of the child before it, up to Last.
type Child struct {
	ID   digest.ID
	Last string
}

// Inspect returns the entries of a leaf, or the children of any other node. It is for
// work on many trees at once that meets each node once, and so uses no cache.
func Inspect(ctx context.Context, source Source, id digest.ID) (entries []Entry, children []Child, _ error) {
	if err := ctx.Err(); err != nil || id.IsZero() {
		return nil, nil, err
	}
	data, err := source.Node(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	n, err := decodeNode(id, data)
	if err != nil {
		return nil, nil, err
	}
	for i := range n.len() {
		if it := n.item(i, false); n.level == 0 {
			entries = append(entries, it.Entry)
		} else {
			children = append(children, Child{it.id(), it.Key})
		}
	}
	return entries, children, nil
}
