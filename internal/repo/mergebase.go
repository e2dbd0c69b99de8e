package repo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/tree"
)

// maxBaseMerges bounds the merges that go into one merge base. Criss-cross
// histories can make their number grow exponentially.
const maxBaseMerges = 10000

// history finds where lines of commits parted.
type history struct {
	commit func(context.Context, digest.ID) (*Commit, error)
	trees  *tree.Forest
	sink   tree.Sink // for the trees of merged bases
}

// MergeBases returns the best common ancestors of two commits, newest first:
// those from which no other common ancestor descends.
func (r *Repo) MergeBases(ctx context.Context, a, b *Commit) ([]*Commit, error) {
	return history{commit: r.commit}.bases(ctx, []*Commit{a}, []*Commit{b})
}

// bases paints the ancestors of each side. Going by generation, it reaches a
// commit only after all its descendants, so its paint is final by then.
func (h history) bases(ctx context.Context, left, right []*Commit) (bases []*Commit, err error) {
	const (
		fromLeft = 1 << iota
		fromRight
		superseded // an ancestor of a common ancestor
		common     = fromLeft | fromRight
	)
	queue := &commitHeap{before: func(a, b *Commit) int { return cmp.Or(cmp.Compare(b.Generation, a.Generation), newerFirst(a, b)) }}
	paint := map[digest.ID]int{} // of the commits in the queue
	var waiting [2 * superseded]int
	mark := func(c *Commit, color int) {
		old := paint[c.ID]
		if old == 0 {
			queue.push(c)
		}
		paint[c.ID] = old | color
		waiting[old]--
		waiting[old|color]++
	}
	for color, side := range map[int][]*Commit{fromLeft: left, fromRight: right} {
		for _, c := range side {
			mark(c, color)
		}
	}
	// Another base needs a line from each side that has met none yet.
	for waiting[common] > 0 || waiting[fromLeft] > 0 && waiting[fromRight] > 0 {
		c := queue.pop()
		color := paint[c.ID]
		delete(paint, c.ID)
		if waiting[color]--; color == common {
			bases, color = append(bases, c), common|superseded
		}
		for _, id := range c.Parents {
			parent, err := h.commit(ctx, id)
			if err != nil {
				return nil, err
			}
			mark(parent, color)
		}
	}
	return bases, nil
}

// baseTree returns the tree that a merge of a and b starts from.
func (h history) baseTree(ctx context.Context, a, b *Commit) (digest.ID, error) {
	budget := maxBaseMerges
	return h.mergeBases(ctx, []*Commit{a}, []*Commit{b}, &budget)
}

// mergeBases merges the bases of two sides with each other, as Git does. With
// no base it returns the empty tree.
func (h history) mergeBases(ctx context.Context, left, right []*Commit, budget *int) (digest.ID, error) {
	bases, err := h.bases(ctx, left, right)
	if len(bases) == 0 {
		return digest.ID{}, err
	}
	merged := bases[0].Tree
	for i := 1; err == nil && i < len(bases); i++ {
		if *budget--; *budget < 0 {
			return digest.ID{}, fault.New(fault.TooLarge, "the histories cross each other more than %d times", maxBaseMerges)
		}
		var under digest.ID
		if under, err = h.mergeBases(ctx, bases[:i], bases[i:i+1], budget); err == nil {
			merged, err = h.trees.Merge(ctx, h.sink, under, bases[i].Tree, merged, markConflict)
		}
	}
	return merged, err
}

// markConflict gives a path on which two bases disagree an identity that no
// object has. The real merge then succeeds there only if both its sides agree.
func markConflict(path string, base, source, dest []byte) ([]byte, error) {
	value, err := Resolution{}.decide(path, base, source, dest)
	if errors.Is(err, errConflict) {
		var w codec.Writer
		sides := digest.Of(slices.Concat(source, dest))
		w.Bytes(append([]byte{0xff}, sides[:]...)) // no entry has these flags
		return w, nil
	}
	return value, err
}
