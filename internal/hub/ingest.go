package hub

import (
	"errors"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// ingestion is a file that is to become a table, and what it would become.
type ingestion struct {
	ByExample, HasSheets bool
	Start                *text // nil for a file that is no text
	Recipes              []string
	Target               string

	Result   *converted
	Replaces bool
}

// converted is the table that a file would become.
type converted struct {
	wire.Ingested
	Grid *grid
}

func (v *visit) convert(q wire.IngestRequest) (*converted, error) {
	result, err := v.repo.PreviewIngest(v.ctx, v.Ref, q)
	if err != nil {
		return nil, err
	}
	columns := make([]wire.SQLColumn, len(result.Columns))
	for i, name := range result.Columns {
		columns[i].Name = name
	}
	return &converted{result, gridOf(columns, result.Rows)}, nil
}

func (v *visit) ingestRequest() wire.IngestRequest {
	q := wire.IngestRequest{Source: v.Path, Path: v.field("to"), Recipe: v.field("recipe"), Sheet: v.field("sheet")}
	if v.field("out") != "" {
		q.ExampleIn, q.ExampleOut = v.text("in"), v.text("out")
	}
	return q
}

func showIngest(v *visit) (any, error) {
	const shownLines = 200
	v.Title = "Make a table of " + v.Path
	f, err := v.repo.Open(v.ctx, v.Ref, v.Path)
	if err != nil {
		return nil, err
	}
	ending := extension(v.Path)
	in := &ingestion{HasSheets: ending == ".xlsx" || ending == ".json", Target: strings.TrimSuffix(v.Path, path.Ext(v.Path)) + ".csv"}
	if in.Target == v.Path {
		in.Target = strings.TrimSuffix(v.Path, ".csv") + ".parquet"
	}
	content, isText, err := v.readStart(f)
	if err != nil {
		return nil, err
	}
	if isText {
		in.Start = linesOf(content, shownLines)
		in.ByExample = v.Param("by") == "example" || !table.IsFile(v.Path) && !slices.Contains([]string{".json", ".xlsx"}, ending)
	}
	if in.Result, _ = v.Data.(*converted); in.Result != nil {
		_, err := v.repo.Open(v.ctx, v.Ref, v.field("to"))
		in.Replaces = !errors.Is(err, repo.ErrObjectNotFound)
	}
	recipes, _, err := v.repo.List(v.ctx, v.Ref, repo.Page{Prefix: wire.RecipeFolder, Limit: pageSize}, nil)
	for _, r := range recipes {
		in.Recipes = append(in.Recipes, r.Path)
	}
	return in, unlessDenied(err)
}

func previewIngest(v *visit) (_ string, err error) {
	v.Data, err = v.convert(v.ingestRequest())
	return "", err
}

// applyIngest replaces only the file that the preview has warned of.
func applyIngest(v *visit) (string, error) {
	q := v.ingestRequest()
	q.Replace = v.field("replaces") == q.Path
	result, err := v.repo.Ingest(v.ctx, v.Ref, q)
	left := ""
	if result.MisfitCount > 0 {
		left = ", without " + count(result.MisfitCount, "line") + " that did not fit"
	}
	return v.done(err, v.To("files", "path", q.Path), "Made a table of %s%s. It is not committed yet.", count(result.RowCount, "row"), left)
}
