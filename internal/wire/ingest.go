package wire

// The folders that have the recipes of ingests, and the sources that came from outside a repository.
const (
	RecipeFolder = "_varve/recipes/"
	SourceFolder = "_varve/sources/"
)

// IngestRequest asks for a file to become a table. With neither an example nor a recipe, the file is converted as it is. Varve's own.
type IngestRequest struct {
	Source     string `json:"source" minLength:"1" maxLength:"1024" doc:"The path of the file to read."`
	SourceRepo string `json:"source_repository,omitempty" doc:"The repository that has it. By default that of the request."`
	SourceRef  string `json:"source_ref,omitempty" doc:"The ref that has it. By default that of the request."`
	KeepSource bool   `json:"keep_source,omitempty" doc:"Stage the source too, at the same path, and record it as the branch's own."`
	Path       string `json:"path,omitempty" maxLength:"1024" doc:"The table to write, whose ending picks the format. A preview needs none."`
	ExampleIn  string `json:"example_in,omitempty" doc:"A few records of the source. By default its first lines."`
	ExampleOut string `json:"example_out,omitempty" doc:"The rows that those become, as CSV with a header."`
	Recipe     string `json:"recipe,omitempty" maxLength:"1024" doc:"The path of a saved recipe to use."`
	RecipeText string `json:"recipe_text,omitempty" doc:"A recipe, or some fields of one, which count above the saved one's."`
	Sheet      string `json:"sheet,omitempty" doc:"The sheet of a workbook, or the member of a JSON object, that has the rows."`
	Replace    bool   `json:"replace,omitempty" doc:"Replace a file that no ingest has made, or that has changed since."`
	Misfits    int    `json:"misfits,omitempty" minimum:"0" maximum:"100000" doc:"How many to list. By default 100."`
	Force
}

// Misfit is a line of a source that is in no row, although the recipe does not say to pass over it.
type Misfit struct {
	Line   int64  `json:"line"`
	Text   string `json:"text" doc:"Its start, if it is long."`
	Reason string `json:"reason"`
}

// Ingested is the table that an ingest has made, or would make. Varve's own.
type Ingested struct {
	Columns      []string    `json:"columns"`
	Rows         [][]*string `json:"rows" doc:"The first few, with the start of each long cell."`
	RowCount     int64       `json:"row_count"`
	Misfits      []Misfit    `json:"misfits" doc:"The first few."`
	MisfitCount  int64       `json:"misfit_count"`
	SkippedCount int64       `json:"skipped_count" doc:"The lines that the recipe says to pass over, such as titles."`
	Warnings     []string    `json:"warnings,omitempty"`
	Recipe       string      `json:"recipe" doc:"As YAML."`
	RecipePath   string      `json:"recipe_path,omitempty" doc:"Where that is saved, or would be."`
}

// ReusesRecipe reports whether it asks for a saved recipe just as that is.
func (q *IngestRequest) ReusesRecipe() bool {
	return q.Recipe != "" && q.ExampleIn+q.ExampleOut+q.RecipeText+q.Sheet == ""
}

// RecipePath returns where its recipe is, or is to be saved. That is nowhere if it names no table.
func (q *IngestRequest) RecipePath() string {
	switch {
	case q.ReusesRecipe():
		return q.Recipe
	case q.Path == "":
		return ""
	}
	return RecipeFolder + q.Path + ".yaml"
}
