package server

import (
	"context"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
)

func TestAdmissionQueuesSomeAndShedsTheRest(t *testing.T) {
	a, ctx := newAdmission(1), t.Context()
	a.patience = time.Hour
	check.OK(t, a.enter(ctx))
	const callers = queueFactor + 3
	outcomes := make(chan error)
	for range callers {
		go func() { outcomes <- a.enter(ctx) }()
	}
	for range callers - queueFactor {
		check.Is(t, <-outcomes, fault.ErrOverloaded)
	}
	for range queueFactor {
		a.leave()
		check.OK(t, <-outcomes)
	}

	gone, cancel := context.WithCancel(ctx)
	cancel()
	check.Is(t, a.enter(gone), context.Canceled)
	a.patience = 0
	check.Is(t, a.enter(ctx), fault.ErrOverloaded)
	check.Equal(t, []any{a.isBusy(), a.waiting.Load()}, []any{true, int64(0)})
}
