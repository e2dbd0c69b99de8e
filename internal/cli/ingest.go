package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/yamlfile"
)

// maxTyped is the most bytes of a file with an example or a recipe.
const maxTyped = 1 << 20

// ingestFlags is the command line of an ingest.
type ingestFlags struct {
	wire.IngestRequest
	settings        map[string]string
	preview, strict bool
}

func (a *app) tableIngestCommand() *cobra.Command {
	var in ingestFlags
	cmd := &cobra.Command{
		Use:   "ingest SOURCE varve://REPO/BRANCH/PATH",
		Short: "Make a table of a file: convert it, or learn its layout from an example",
		Long: `SOURCE is a local file, - for standard input, or varve://REPO/REF/PATH. The ending of PATH
picks the table's format: .csv, .tsv, .json, .jsonl, .xlsx or .parquet.

A source in one of those formats is converted. For any other text, show a few of its
records and the rows that they become; Varve works out the rule and applies it to the rest.
Lines that do not fit are listed.

The table is staged with its recipe, under _varve/recipes/, and its lineage, so that
'varve repro' rebuilds it. A local source is kept under _varve/sources/.`,
		Example: `  varve table ingest sales.xlsx varve://lake/main/sales.parquet --sheet 2026
  varve table ingest report.txt varve://lake/main/crime.csv --example-in few.txt --example-out few.csv --preview
  varve table ingest varve://lake/main/raw/may.txt varve://lake/main/may.csv --recipe _varve/recipes/crime.csv.yaml`,
		Args: arguments(2, 2),
	}
	f := cmd.Flags()
	f.StringVar(&in.ExampleIn, "example-in", "", "a few records of the source: a `FILE`, or the text itself (default: its first lines)")
	f.StringVar(&in.ExampleOut, "example-out", "", "the rows that they become, as CSV with a header: a `FILE`, or the text itself")
	f.StringVar(&in.Recipe, "recipe", "", "use the recipe at this `PATH` on the branch, or else in this local file")
	f.StringVar(&in.Sheet, "sheet", "", "the `NAME` of the workbook's sheet, or of the JSON object's member, that has the rows")
	pairsFlag(cmd, &in.settings, "set", "give the recipe a `FIELD=VALUE`: format, encoding, separator, quote, header_line, decimal or dates")
	f.BoolVar(&in.preview, "preview", false, "show the first rows, the lines that do not fit and the recipe, and stage nothing")
	f.BoolVar(&in.strict, "strict", false, "stage nothing and exit with 1 if a line does not fit")
	f.IntVar(&in.Misfits, "misfits", 20, "list up to this `NUMBER` of lines that do not fit")
	f.BoolVar(&in.Replace, "force", false, "replace a table or a recipe that no ingest has made, or that has been edited")
	cmd.ValidArgsFunction = firstThen(a.completePlace, a.complete(fullPath))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dest := fullPath
		if in.preview { // which stages nothing, and so needs no path
			dest = refOrPath
		}
		to, err := dest.parse(args[1])
		if err == nil {
			err = in.complete()
		}
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return a.ingest(cmd.Context(), c, args[0], to, &in)
	}
	return cmd
}

// readTyped returns the text of a file that someone has typed.
func readTyped(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close() //nolint:errcheck // it was only read
	data, err := io.ReadAll(io.LimitReader(f, maxTyped+1))
	if len(data) > maxTyped {
		return "", fmt.Errorf("%s has more than %s; a few records are enough", name, display.Bytes(maxTyped))
	} else if len(data) == 0 && err == nil {
		return "", fmt.Errorf("%s is empty", name)
	}
	return yamlfile.Text(data), err
}

// complete reads the example's files. Rows with a header take two lines, so one line can only be a file's name.
func (in *ingestFlags) complete() (err error) {
	switch {
	case in.Misfits < 1 || in.Misfits > 100_000:
		return usagef("--misfits must be from 1 to 100000")
	case in.ExampleIn != "" && in.ExampleOut == "":
		return usagef("--example-in needs --example-out, with the rows that those records become")
	}
	typedOut := strings.Contains(in.ExampleOut, "\n")
	if in.ExampleOut != "" && !typedOut {
		in.ExampleOut, err = readTyped(in.ExampleOut)
	}
	if _, absent := os.Stat(in.ExampleIn); in.ExampleIn != "" && err == nil && (absent == nil || !typedOut && !strings.ContainsAny(in.ExampleIn, " \n")) {
		in.ExampleIn, err = readTyped(in.ExampleIn)
	}
	for _, field := range slices.Sorted(maps.Keys(in.settings)) {
		value := strconv.Quote(in.settings[field])
		if n, notNumber := strconv.Atoi(in.settings[field]); notNumber == nil && field == "header_line" {
			value = strconv.Itoa(n)
		}
		in.RecipeText += fmt.Sprintf("%q: %s\n", field, value)
	}
	return err
}

// findRecipe leaves one that the branch has, and else takes the text of a local one.
func (in *ingestFlags) findRecipe(ctx context.Context, c *client.Client, to client.URI) (err error) {
	if _, absent := os.Stat(in.Recipe); absent != nil {
		return nil //nolint:nilerr // so it is the server's to find
	}
	if has, err := c.HasPrefix(ctx, to.WithPath(in.Recipe)); has || err != nil {
		return err
	} else if in.settings != nil {
		return usagef("--set does not go with a local recipe; put the field into %s", in.Recipe)
	}
	in.RecipeText, err = readTyped(in.Recipe)
	in.Recipe = ""
	return err
}

// findSource names one in a repository, or sends a local one as a draft.
func (a *app) findSource(ctx context.Context, c *client.Client, source string, to client.URI, q *wire.IngestRequest) error {
	if _, remote := client.CutScheme(source); remote {
		from, err := fullPath.parse(source)
		q.SourceRepo, q.SourceRef, q.Source = from.Repo, from.Ref, from.Path
		return err
	}
	open := func() (io.ReadCloser, error) { return os.Open(source) }
	if info, err := os.Stat(source); err != nil && source != "-" {
		return err
	} else if source != "-" && info.IsDir() {
		return usagef("%s is a folder; ingest one file at a time", source)
	} else if source == "-" || !info.Mode().IsRegular() {
		// A pipe cannot be read again, so a server that is not there must show before it is read.
		if _, err := c.Resolve(ctx, to); err != nil {
			return err
		}
		open = a.openOnce(source)
	}
	// Its ending says its format. The rest of its name is the table's, so that the next version replaces it.
	ending := filepath.Ext(source)
	if strings.EqualFold(ending, ".gz") {
		ending = filepath.Ext(strings.TrimSuffix(source, ending)) + ending
	}
	q.Source, q.KeepSource = wire.SourceFolder+strings.TrimPrefix(to.Path+"/source", "/")+ending, true
	draft, err := c.DraftFile(ctx, to.WithPath(q.Source), open)
	q.SourceRef = draft
	return err
}

func (a *app) openOnce(pipe string) func() (io.ReadCloser, error) {
	opened := false
	return func() (io.ReadCloser, error) {
		if opened {
			return nil, errors.New("the server did not take the source, and a pipe cannot be read again; run the command again")
		}
		if opened = true; pipe == "-" {
			return io.NopCloser(a.in()), nil
		}
		return os.Open(pipe)
	}
}

func (a *app) ingest(ctx context.Context, c *client.Client, source string, to client.URI, in *ingestFlags) error {
	err := in.findRecipe(ctx, c, to)
	if err == nil {
		err = a.findSource(ctx, c, source, to, &in.IngestRequest)
	}
	var made wire.Ingested
	if err == nil && (in.preview || in.strict) {
		made, err = c.PreviewIngest(ctx, to, in.IngestRequest)
	}
	refused := in.strict && made.MisfitCount > 0
	if err == nil && !in.preview && !refused {
		made, err = c.Ingest(ctx, to, in.IngestRequest)
	}
	if r, is := errors.AsType[*client.Refusal](err); is && in.KeepSource && source != "-" {
		r.Body.Message = strings.Replace(r.Body.Message, in.Source+": ", source+": ", 1)
	}
	if err != nil {
		return err
	}
	if err := a.printIngested(made, to, in.preview, refused); err != nil || !refused {
		return err
	}
	return fmt.Errorf("nothing was staged, as %s of %s did not fit", count(made.MisfitCount, "line"), source)
}

func (a *app) printIngested(made wire.Ingested, to client.URI, preview, refused bool) error {
	if a.json {
		return a.printJSON(made)
	}
	if preview && len(made.Columns) > 0 {
		out := &tableResult{say: a.line, columns: make([]wire.SQLColumn, len(made.Columns))}
		for i, name := range made.Columns {
			out.columns[i].Name = name
		}
		for _, row := range made.Rows {
			out.add(row)
		}
		out.end(true)
	}
	for _, text := range made.Warnings {
		a.note("warning: %s", escape(text))
	}
	for _, m := range made.Misfits {
		a.note("line %d does not fit, as %s: %s", m.Line, escape(m.Reason), escape(m.Text))
	}
	if more := made.MisfitCount - int64(len(made.Misfits)); more > 0 {
		a.note("and %d more; --misfits lists up to 100000", more)
	}
	outcome := count(made.RowCount, "row") + " of " + count(len(made.Columns), "column")
	if made.MisfitCount > 0 {
		outcome += ", without " + count(made.MisfitCount, "line") + " that did not fit"
	}
	if made.SkippedCount > 0 {
		outcome += "; " + count(made.SkippedCount, "line") + " passed over"
	}
	if _, fields, _ := strings.Cut(made.Recipe, "\n"); preview && fields != "" {
		for line := range strings.Lines("The recipe:\n" + made.Recipe) {
			a.note("%s", escape(strings.TrimRight(line, "\r\n")))
		}
	}
	if preview {
		a.note("It would have %s.", outcome)
	} else if !refused {
		a.line("Staged %s: %s. Its recipe is %s.", quote(to.Path), outcome, quote(made.RecipePath))
	}
	return nil
}
