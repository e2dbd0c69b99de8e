package cli

import (
	"context"
	"fmt"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
)

// noteDependents lists what was made from a path, or from a repository, before that is destroyed. It returns words for the question.
func (a *app) noteDependents(ctx context.Context, c *client.Client, u client.URI) (string, error) {
	g, err := c.Dependents(ctx, u)
	if fault.KindOf(err) == fault.Denied { // it takes no permission to list
		a.note("warning: you may not see what depends on it")
		return "", nil
	} else if err != nil || len(g.Downstream)+g.Hidden == 0 {
		return "", err
	}
	a.note("These were made from it, and could no longer be rebuilt or reproduced:")
	for _, e := range g.Downstream {
		from := quote(e.Source.Path)
		if e.Earlier {
			from += ", in an earlier version"
		}
		a.note("%s%s  (%s, from %s)", strings.Repeat("  ", e.Depth), quote(e.Target.String()), e.How, from)
	}
	if g.Hidden > 0 {
		a.note("  and %d that you may not read", g.Hidden)
	}
	for _, text := range g.Warnings {
		a.note("warning: %s", escape(text))
	}
	return fmt.Sprintf(", although it has %s", count(len(g.Downstream)+g.Hidden, "dependent")), nil
}
