package cli

import (
	"fmt"

	"varve.example/varve/internal/wire"
)

// few is how many of a kind are shown where they are not the result.
const few = 20

func (a *app) showProgress(p wire.Progress) {
	text := p.Step
	if p.Repository != "" {
		text = p.Repository + ": " + text
	}
	if p.Done > 0 {
		text += fmt.Sprintf(" (%d)", p.Done)
	}
	a.ticker(escape(text))
}

// showSome prints a line for each of the first, and says how many it leaves out.
func showSome[T any](say printer, all wire.Some[T], limit int, text func(T) string) {
	shown := all.First[:min(limit, len(all.First))]
	for _, v := range shown {
		say("  %s", text(v))
	}
	if more := all.Count - int64(len(shown)); more > 0 {
		say("  and %d more", more)
	}
}

func (a *app) warn(strangers, warnings wire.Some[string]) {
	if strangers.Count > 0 {
		a.note("warning: the store has %s that Varve did not write, and leaves alone:", count(strangers.Count, "file"))
		showSome(a.note, strangers, few, quote)
	}
	for _, warning := range warnings.First {
		a.note("warning: %s", escape(warning))
	}
}
