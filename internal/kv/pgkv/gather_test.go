package pgkv

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"varve.example/varve/internal/check"
)

func TestCallersShareOnlyAnExchangeThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exchanges, outcomes, answers, abandoned := make(chan []int), make(chan error), make(chan any, 9), make(chan int)
		g := gatherer[int, int]{lanes: 1, abandoned: func(n int) { abandoned <- n }, exchange: func(asked []int) ([]int, error) {
			exchanges <- asked
			if err := <-outcomes; err != nil {
				return nil, err
			}
			return asked, nil
		}}
		ask := func(ctx context.Context, n int) {
			go func() {
				if answer, err := g.ask(ctx, n); err != nil {
					answers <- err
				} else if answer == n {
					answers <- "its own"
				}
			}()
			synctest.Wait()
		}
		leaving, leave := context.WithCancel(t.Context())
		ask(t.Context(), 1)
		ask(leaving, 2)
		ask(t.Context(), 3)
		leave()
		check.Equal[any](t, <-answers, context.Canceled)
		for _, want := range [][]int{{1}, {2, 3}} {
			check.Equal(t, <-exchanges, want)
			outcomes <- nil
			check.Equal(t, <-answers, "its own")
		}
		check.Equal(t, <-abandoned, 2)

		ask(t.Context(), 4)
		ask(t.Context(), 5)
		check.Equal(t, <-exchanges, []int{4})
		broken := errors.New("broken")
		outcomes <- broken
		check.Equal(t, []any{<-answers, <-answers}, []any{broken, broken})
	})
}
