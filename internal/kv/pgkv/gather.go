package pgkv

import (
	"context"
	"sync"
)

// maxGathered is the most callers who share one exchange.
const maxGathered = 64

// gatherer lets callers who come while the database is being asked share the next exchange. An exchange costs both ends
// far more than a row does. Each starts after all its callers have come, so nobody gets an answer from before their call.
type gatherer[Q, A any] struct {
	// exchange answers each question. Its error is for all who get no answer, also those who wait. It must end by itself.
	exchange func([]Q) ([]A, error)
	// abandoned, if set, is given an answer whose caller has gone.
	abandoned func(A)
	lanes     int // exchanges at once

	mu      sync.Mutex
	waiting []*question[Q, A]
	running int
}

type question[Q, A any] struct {
	asked  Q
	answer A
	err    error
	done   chan struct{}
}

func (g *gatherer[Q, A]) ask(ctx context.Context, asked Q) (none A, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	q := &question[Q, A]{asked: asked, done: make(chan struct{})}
	g.mu.Lock()
	if g.waiting = append(g.waiting, q); g.running < g.lanes {
		g.running++
		go g.serve()
	}
	g.mu.Unlock()
	select {
	case <-q.done:
		return q.answer, q.err
	case <-ctx.Done():
		go func() {
			if <-q.done; q.err == nil && g.abandoned != nil {
				g.abandoned(q.answer)
			}
		}()
		return none, ctx.Err()
	}
}

// take returns the next questions. If there are none, the lane has ended.
func (g *gatherer[Q, A]) take(limit int) []*question[Q, A] {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := min(len(g.waiting), limit)
	some := g.waiting[:n:n]
	if g.waiting = g.waiting[n:]; n == 0 {
		g.waiting, g.running = nil, g.running-1
	}
	return some
}

func (g *gatherer[Q, A]) serve() {
	for some := g.take(maxGathered); len(some) > 0; some = g.take(maxGathered) {
		asked := make([]Q, len(some))
		for i, q := range some {
			asked[i] = q.asked
		}
		answers, err := g.exchange(asked)
		if err != nil { // those who have waited behind it would each wait as long again, and most likely in vain
			g.mu.Lock()
			some, g.waiting = append(some, g.waiting...), nil
			g.mu.Unlock()
		}
		for i, q := range some {
			if i < len(answers) {
				q.answer = answers[i]
			} else {
				q.err = err
			}
			close(q.done)
		}
	}
}
