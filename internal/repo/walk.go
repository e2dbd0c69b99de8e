package repo

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"iter"

	"varve.example/varve/internal/digest"
)

// Ancestry yields some commits and all that lead to them, each once, in the order of Log.
func (r *Repo) Ancestry(ctx context.Context, heads ...*Commit) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) { newWalk(false, heads...).commits(ctx, r)(yield) }
}

// walk is a way through history, and how far it has come.
type walk struct {
	firstParent bool
	queue       *commitHeap
	seen        map[digest.ID]bool
}

func newWalk(firstParent bool, heads ...*Commit) *walk {
	w := &walk{firstParent, &commitHeap{before: newerFirst}, map[digest.ID]bool{}}
	for _, c := range heads {
		if !w.seen[c.ID] {
			w.seen[c.ID] = true
			w.queue.push(c)
		}
	}
	return w
}

// commits takes each commit off the queue, and adds its parents once it has been yielded.
func (w *walk) commits(ctx context.Context, r *Repo) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for w.queue.Len() > 0 {
			c := w.queue.pop()
			if !yield(c, nil) {
				return
			}
			for i, id := range c.Parents {
				if w.seen[id] || w.firstParent && i > 0 {
					continue
				}
				parent, err := r.commit(ctx, id)
				if err = cmp.Or(err, ctx.Err()); err != nil {
					yield(nil, err)
					return
				}
				w.seen[id] = true
				w.queue.push(parent)
			}
		}
	}
}

func newerFirst(a, b *Commit) int {
	return cmp.Or(b.Time.Compare(a.Time), bytes.Compare(b.ID[:], a.ID[:]))
}

// commitHeap hands out commits in an order. Its exported methods are for
// package heap.
type commitHeap struct {
	commits []*Commit
	before  func(a, b *Commit) int
}

func (h *commitHeap) push(c *Commit) { heap.Push(h, c) }
func (h *commitHeap) pop() *Commit   { return heap.Pop(h).(*Commit) }

func (h *commitHeap) Len() int           { return len(h.commits) }
func (h *commitHeap) Less(i, j int) bool { return h.before(h.commits[i], h.commits[j]) < 0 }
func (h *commitHeap) Swap(i, j int)      { h.commits[i], h.commits[j] = h.commits[j], h.commits[i] }
func (h *commitHeap) Push(c any)         { h.commits = append(h.commits, c.(*Commit)) }

func (h *commitHeap) Pop() any {
	c := h.commits[len(h.commits)-1]
	h.commits = h.commits[:len(h.commits)-1]
	return c
}
