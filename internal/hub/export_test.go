package hub

import (
	"maps"
	"slices"
)

// Patterns returns the paths of all pages, below Base.
func Patterns() []string { return slices.Sorted(maps.Keys(routes())) }
