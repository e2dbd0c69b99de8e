package server

import (
	"context"
	"sync/atomic"
	"time"

	"varve.example/varve/internal/fault"
)

const (
	// DefaultMaxRequests is how many a server works on at once, unless it is told otherwise.
	DefaultMaxRequests = 512
	// Up to queueFactor times as many wait for their turn, each for queuePatience.
	queueFactor, queuePatience = 8, 5 * time.Second
	// lull is how long a server must have had no request to count as idle.
	lull = 5 * time.Millisecond
)

// admission bounds the requests at work, and with those the memory. It is asked only once
// a caller is known, so that strangers cannot take the seats.
type admission struct {
	seats    chan struct{}
	patience time.Duration
	waiting  atomic.Int64
	started  time.Time
	lastLeft atomic.Int64 // a time.Duration since started
}

func newAdmission(seats int) *admission {
	return &admission{seats: make(chan struct{}, seats), patience: queuePatience, started: time.Now()}
}

// enter takes a seat, in the order of arrival. Unless it fails, the caller must leave.
func (a *admission) enter(ctx context.Context) error {
	select {
	case a.seats <- struct{}{}:
		return nil
	default:
	}
	defer a.waiting.Add(-1)
	if a.waiting.Add(1) > int64(queueFactor*cap(a.seats)) {
		return fault.ErrOverloaded
	}
	select {
	case a.seats <- struct{}{}:
		return nil
	case <-time.After(a.patience):
		return fault.ErrOverloaded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *admission) leave() {
	a.lastLeft.Store(int64(time.Since(a.started)))
	<-a.seats
}

// isBusy reports whether a request is under way, or has only just ended.
func (a *admission) isBusy() bool {
	return len(a.seats) > 0 || time.Since(a.started)-time.Duration(a.lastLeft.Load()) < lull
}
