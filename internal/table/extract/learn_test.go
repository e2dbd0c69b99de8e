package extract

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"varve.example/varve/internal/check"
)

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func exampleOf(t *testing.T, in, out string) Example {
	all := check.Value(csv.NewReader(strings.NewReader(out)).ReadAll())(t)
	return Example{Lines: linesOf(in), Chosen: true, Columns: all[0], Rows: all[1:]}
}

// extracted returns the header and the rows, and then each misfit's line and reason.
func extracted(layout *Layout, lines []string) (rows [][]string, misfits []string, _ error) {
	e, err := layout.Compile()
	if err != nil {
		return nil, nil, err
	}
	r := e.Start(Output{
		Row:    func(cells []string) error { rows = append(rows, slices.Clone(cells)); return nil },
		Misfit: func(line int64, _, reason string) { misfits = append(misfits, fmt.Sprint(line, ": ", reason)) },
	})
	for _, line := range lines {
		if err := r.Line(line); err != nil {
			return nil, nil, err
		}
	}
	err = r.End()
	for i := range rows {
		rows[i] = append(rows[i], make([]string, len(e.Columns)-len(rows[i]))...)
	}
	return slices.Insert(rows, 0, e.Columns), misfits, err
}

// Each file has an example, more of the text, and the rows and misfits of both together. Without "in", the text is its own example.
func TestShapes(t *testing.T) {
	files := check.Value(filepath.Glob("testdata/*.txtar"))(t)
	check.Equal(t, len(files) >= 8, true)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			part := map[string]string{}
			for _, f := range check.Value(txtar.ParseFile(file))(t).Files {
				part[f.Name] = string(f.Data)
			}
			ex, lines := exampleOf(t, part["in"], part["out"]), linesOf(part["in"]+part["more"])
			if part["in"] == "" {
				ex.Lines, ex.Chosen = lines, false
			}
			layout := check.Value(Learn(ex, lines))(t)
			rows, misfits, err := extracted(layout, lines)
			var got strings.Builder
			check.OK(t, err)
			check.OK(t, csv.NewWriter(&got).WriteAll(rows))
			if got.String() != part["rows"] || strings.Join(misfits, "\n") != strings.TrimSpace(part["misfits"]) {
				t.Errorf("%#v\ngives\n%s%s", layout, &got, strings.Join(misfits, "\n"))
			}
		})
	}
}

func TestBadExamples(t *testing.T) {
	for _, c := range [][3]string{
		{"a 1\n", "k,v\n", "at least one row"},
		{"a 1\n", "k,k\na,1\n", `column 2, "k", needs a name of its own`},
		{"a 1,200\n", "k,v\na,1200\n", `the v of the example's row 1, "1200", is in no line`},
		{"a 1\nb 2\n", "k,v\nb,2\na,1\n", "give the rows in the order of the text"},
		{"a 1\n", "k,v\na,1\na,1\n", "row 2 has no line of its own"},
		{"x y\nz w\n", "a,b\nx,y\nw,z\n", "no recipe was found that gives the example's row 2"},
		{"a\n", "k\n" + strings.Repeat("a\n", MaxExampleCells+1), "may have 5000 cells"},
	} {
		ex := exampleOf(t, c[0], c[1])
		if layout, err := Learn(ex, ex.Lines); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q gave %v, %v", c, layout, err)
		}
	}
}

func TestBadLayouts(t *testing.T) {
	for _, c := range [][3]string{
		{First, "{a", "stray brace"},
		{First, "{b}", "{b} is not a column"},
		{First, "{a:date}", `cannot take "date"`},
		{First, " ", "from 1 to"},
		{First, "{@} {*}", "and no other, has the field {@}"},
		{Spread, "{a}", "has the field {@}"},
		{Heading, "{a}", "would give no rows"},
		{"row", "{a}", `cannot be "row"`},
	} {
		if _, err := (&Layout{Columns: []string{"a"}, Lines: []Line{{Is: c[0], Match: []string{c[1]}}}}).Compile(); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q gave %v", c, err)
		}
	}
}

func TestALineThatCouldBeCutInCountlessWaysIsAMisfit(t *testing.T) {
	layout := &Layout{Columns: []string{"a"}, Lines: []Line{{Is: First, Match: []string{strings.Repeat("{:any} ", 30) + "{a}!"}}}}
	_, misfits, err := extracted(layout, []string{strings.Repeat("x ", 5000)})
	check.OK(t, err)
	check.Equal(t, len(misfits), 1)
}
