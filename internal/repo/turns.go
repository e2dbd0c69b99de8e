package repo

import (
	"context"
	"sync"
)

// turns is a lock for each branch, which its callers get in the order in which they came.
type turns struct {
	mu   sync.Mutex
	last map[branchKey]chan struct{} // closed when the last to come is done
}

func (t *turns) take(ctx context.Context, key branchKey) (done func(), _ error) {
	t.mu.Lock()
	if t.last == nil {
		t.last = map[branchKey]chan struct{}{}
	}
	before, own := t.last[key], make(chan struct{})
	t.last[key] = own
	t.mu.Unlock()
	done = func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if close(own); t.last[key] == own {
			delete(t.last, key)
		}
	}
	if before == nil {
		return done, nil
	}
	select {
	case <-before:
		return done, nil
	case <-ctx.Done():
		go func() { <-before; done() }()
		return nil, ctx.Err()
	}
}
