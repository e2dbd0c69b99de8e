package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
)

func (a *app) statCommand() *cobra.Command {
	return a.withURI(&cobra.Command{
		Use:     "stat varve://REPO/REF/PATH",
		Short:   "Describe an object",
		Example: "  varve stat varve://lake/main/raw/users.csv",
	}, fullPath, nil, func(ctx context.Context, c *client.Client, u client.URI) error {
		o, err := c.Stat(ctx, u)
		if err != nil {
			return c.ExplainMissing(ctx, u, err, listIt)
		}
		if a.json {
			return a.printJSON(o)
		}
		a.line("Path:     %s", quote(o.Path))
		a.line("Size:     %d (%s)", o.SizeBytes, display.Bytes(o.SizeBytes))
		a.line("Modified: %s", timestamp(o.Mtime))
		a.line("ETag:     %s", quote(o.Checksum))
		a.line("Type:     %s", quote(o.ContentType))
		a.printMetadata(o.Metadata)
		return nil
	})
}

func (a *app) printMetadata(metadata map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		a.line("Meta:     %s=%s", quote(key), quote(metadata[key]))
	}
}
