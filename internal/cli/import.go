package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
)

func (a *app) importCommand() *cobra.Command {
	var body wire.ImportCreation
	cmd := &cobra.Command{
		Use:   "import SOURCE varve://REPO/BRANCH[/FOLDER]",
		Short: "Commit files that stay where they are, and copy no bytes",
		Long: `Commit the files in the folder SOURCE as objects, and copy no bytes.

The destination folder is replaced: its objects that SOURCE lacks are removed in
the same commit. With no FOLDER, that is the whole branch. With --file, SOURCE is
one file, and only its own object is replaced.

SOURCE is a path on the server, written local:///srv/sales/ or /srv/sales, or an
s3://, gs:// or azblob:// address, within a place that 'varve serve --import-from'
names. Its files must not change: reading one that has is an error. The branch must
have no uncommitted changes.

Ctrl-C cancels the import.`,
		Example: `  varve import /srv/sales varve://lake/main/sales/ -m "Import sales"
  varve import s3://acme-raw/events/ varve://lake/main/events/
  varve import --file local:///srv/users.csv varve://lake/main/raw/`,
		Args: arguments(2, 2),
	}
	cmd.ValidArgsFunction = firstThen(cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault), a.complete(fullPath))
	noteFlags(cmd, &body.Commit.Note)
	allowEmptyFlag(cmd, &body.Commit.AllowEmpty)
	single := cmd.Flags().Bool("file", false, "SOURCE is one file; it goes into the destination if that ends in a slash")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		u, err := refOrPath.parse(args[1])
		if err != nil {
			return err
		}
		location, err := importLocation(args[0], u, *single)
		if err != nil {
			return err
		}
		if body.Paths = []wire.ImportLocation{location}; body.Commit.Message == "" {
			body.Commit.Message = "Import " + location.Path
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return a.runImport(cmd.Context(), c, u, body)
	}
	return cmd
}

// importLocation looks at no disk, since the source is on the server's.
func importLocation(source string, to client.URI, single bool) (l wire.ImportLocation, _ error) {
	scheme, _, hasScheme := strings.Cut(source, ":/")
	switch _, remote := client.CutScheme(source); {
	case source == "" || remote:
		return l, usagef("%q is not a path on the server; 'varve cp' copies objects", source)
	case single && strings.HasSuffix(source, "/"):
		return l, usagef("%s is a folder; leave out --file", source)
	case !hasScheme || strings.Contains(scheme, "/"):
		absolute, err := filepath.Abs(source)
		if err != nil {
			return l, err
		}
		source = "local://" + filepath.ToSlash(absolute)
	}
	if !single {
		return wire.ImportLocation{Type: wire.CommonPrefix, Path: strings.TrimSuffix(source, "/") + "/", Destination: to.Folder().Path}, nil
	}
	if to.IsFolder() {
		to.Path += path.Base(source)
	}
	return wire.ImportLocation{Type: wire.Object, Path: source, Destination: to.Path}, nil
}

func (a *app) runImport(ctx context.Context, c *client.Client, u client.URI, body wire.ImportCreation) error {
	figures := func(s wire.ImportStatus) string {
		return fmt.Sprintf("%s (%s)", count(int(s.IngestedObjects), "object"), display.Bytes(s.IngestedBytes))
	}
	status, err := c.Import(ctx, u, body, func(s wire.ImportStatus) { a.ticker("Importing: " + figures(s)) })
	a.ticker("")
	for _, skipped := range status.Skipped {
		a.note("Skipped %s.", escape(skipped))
	}
	if more := status.SkippedCount - int64(len(status.Skipped)); more > 0 {
		a.note("Skipped %d more.", more)
	}
	switch {
	case errors.Is(err, context.Canceled) && status.Error != nil:
		a.note("Cancelled the import; %s is as it was.", quote(u.Ref))
		return err
	case err != nil && status.Error != nil && strings.HasSuffix(status.Error.Message, "no changes"):
		return suggestAllowEmpty(err)
	case err != nil:
		return err
	case a.json:
		return a.printJSON(status)
	case status.Commit == nil:
		return errors.New("the server says that the import is complete, but names no commit; look with 'varve log'")
	}
	a.note("Imported %s.", figures(status))
	return a.made(u, *status.Commit, nil)
}
