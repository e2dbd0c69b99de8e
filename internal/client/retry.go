package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// The waits double, so a request is given up after about two seconds.
const (
	maxTries  = 5
	firstWait = 100 * time.Millisecond
)

// transient marks a failure after which the same request is both safe and worth sending.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry calls try until it returns anything but a transient error, or has had
// its tries. What it returns is never transient, so retries do not multiply.
func retry(ctx context.Context, try func() error) error {
	for n, wait := 1, firstWait; ; n, wait = n+1, 2*wait {
		err := try()
		t, again := errors.AsType[transient](err)
		switch {
		case !again:
			return err
		case n == maxTries:
			return t.error
		}
		select {
		case <-time.After(wait + rand.N(wait/2)): // the jitter spreads parallel requests out
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
