package ingest

import (
	"varve.example/varve/internal/table/extract"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
	"varve.example/varve/internal/yamlfile"
)

// MaxRecipe is the most bytes of one.
const MaxRecipe = 1 << 20

// The formats that are no tables to SQL.
const (
	jsonFormat = "json"
	xlsxFormat = "xlsx"
)

// Recipe says how a file becomes rows. With no lines, the file is a table already. What it leaves out is found from the file.
type Recipe struct {
	Format         string `yaml:"format,omitempty"`
	Sheet          string `yaml:"sheet,omitempty"`
	text.Settings  `yaml:",inline"`
	extract.Layout `yaml:",inline"`
}

// overlay replaces the fields that some YAML has.
func (r *Recipe) overlay(data string) error {
	if len(data) > MaxRecipe {
		return sheet.Over("it has more than %d KiB", MaxRecipe>>10)
	}
	if err := yamlfile.Decode([]byte(data), r, true); err != nil {
		return sheet.Bad("%.500s", err.Error())
	}
	field, err := text.CheckChoices([]string{"format", r.Format, rows.CSV, rows.TSV, jsonFormat, rows.JSONL, xlsxFormat, rows.Parquet})
	if err == nil {
		field, err = r.Check()
	}
	if err != nil {
		return sheet.Bad("%w", yamlfile.At(yamlfile.Field(yamlfile.Root([]byte(data)), field), "%w", err))
	}
	return nil
}

const recipeTitle = "# A recipe for 'varve table ingest'. After editing it, run 'varve repro'.\n"

// text returns it as a file has it.
func (r *Recipe) text() (string, error) {
	out, err := yamlfile.Encode(r)
	if string(out) == "{}\n" {
		out = nil
	}
	return recipeTitle + string(out), err
}
