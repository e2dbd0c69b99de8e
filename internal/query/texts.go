package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/text"
)

// textColumn is how a text file's column becomes values.
type textColumn struct {
	name, typ string
	form      text.Form
	// spaced means that some cell must be trimmed, and blank that none has a value.
	spaced, blank bool
}

// texts has those of each text file, in its order.
type texts map[*table.File][]textColumn

func (t texts) describe(f *table.File) string { return fmt.Sprintf("%s %#v", f.Format, t[f]) }

// typeTexts gives each column one type in all the text files. It returns the habits that it has gone by,
// and a warning for each column that they do not settle.
func (r *run) typeTexts(spec *table.Spec, files []*table.File, habits text.Habits) (_ texts, _ text.Habits, doubts []string) {
	all, samples, places := texts{}, map[string][]text.Sample{}, map[string][]*textColumn{}
	for _, f := range files {
		if f.Survey.Columns == nil {
			continue
		}
		all[f] = make([]textColumn, len(f.Survey.Columns))
		for i := range all[f] {
			c, id := &f.Survey.Columns[i], text.Fold(f.Survey.Columns[i].Name)
			if all[f][i].name = c.Name; c.Name != "" {
				if c.Odd > 0 && len(r.hints) < 3 && f == files[0] && len(r.s.Tokens) < 10_000 && r.mentions(c.Name) > 0 {
					r.hints[c.Name] = fmt.Sprintf("%s is text because of line %d of %s; try_cast makes a null of what is no number or date", c.Name, c.Odd, f.Path)
				}
				samples[id], places[id] = append(samples[id], text.Sample{Profile: &c.Profile, Semicolons: f.Survey.Semicolons}), append(places[id], &all[f][i])
			}
		}
	}
	habits = habits.Evident(slices.Concat(slices.Collect(maps.Values(samples))...))
	for _, id := range slices.Sorted(maps.Keys(samples)) {
		t, name := text.TypeOf(samples[id], habits), places[id][0].name
		if t.Doubt != "" && spec.Declaration.Column(name).Type == "" {
			doubts = append(doubts, fmt.Sprintf("%s.%s is text, as its values are ambiguous; the field %s of the table's declaration settles that", spec.Name, name, t.Doubt))
		}
		spaced := slices.ContainsFunc(samples[id], func(s text.Sample) bool { return s.Spaced })
		blank := !slices.ContainsFunc(samples[id], func(s text.Sample) bool { return s.Values })
		for i, c := range places[id] {
			c.typ, c.form, c.spaced, c.blank = t.Type, t.Forms[i], spaced, blank
		}
	}
	return all, habits, doubts
}

// spellType writes a type as DuckDB does, but for the case of all words after the first.
func spellType(ts tokens) string {
	var typ strings.Builder
	for i, t := range ts {
		if i > 0 && !t.Is("(", ")", ",", "[", "]") && !ts[i-1].Is("(", "[") && (!ts[i-1].Is(",") || t.Kind != sqltext.Number) {
			typ.WriteByte(' ')
		}
		if i == 0 && t.Kind == sqltext.Word {
			t.Text = strings.ToUpper(t.Text)
		}
		typ.WriteString(t.String())
	}
	return typ.String()
}

// strptime turns a layout of package time into DuckDB's.
var strptime = strings.NewReplacer("2006", "%Y", "January", "%B", "Jan", "%b", "15", "%H", "04", "%M", "05", "%S", "01", "%m", "02", "%d", "1", "%m", "2", "%d")

// declaredType returns SQL for the type that a declaration gives a column of a text file, or nothing.
func (r *run) declaredType(spec *table.Spec, name string) (string, error) {
	written := spec.Declaration.Column(name).Type
	if written == "" && r.probe != nil && slices.Contains(r.probe.texts, [2]string{spec.Path, text.Fold(name)}) {
		return text.Varchar, nil
	} else if written == "" {
		return "", nil
	}
	ts, err := declaredSQL(written, "type of "+spec.Name+"."+name)
	if err == nil {
		err = r.guard(ts)
	}
	return spellType(ts), err
}

func (r *run) addText(rel *relation, g *group, all texts) error {
	first := g.files[0]
	g.width = len(all[first])
	forms := map[string]text.Form{}
	for i, own := range all[first] {
		if own.name == "" {
			continue
		}
		isNew := rel.column(own.name) == nil
		c, sql := rel.add(own.name), fmt.Sprint("d.c", i)
		declared, err := r.declaredType(rel.spec, own.name)
		if err != nil {
			return err
		}
		c.inText, c.inJSON, c.declared = c.inText || isNew, first.Format == rows.JSONL, declared != ""
		if c.declared && (own.typ == text.Varchar || declared == text.Varchar || declared == "TEXT") {
			if own.typ = declared; !own.blank || family(declared) != "number" {
				own.form = text.Form{}
			}
		}
		c.blank, c.spelled = own.blank && !c.declared, c.spelled || !own.blank && (own.form.Layout != "" || own.form.Habits().Decimal != "")
		isString := own.typ == text.Varchar || own.typ == "TEXT"
		if c.inJSON && !IsNested(own.typ) && (family(own.typ) != "number" || c.declared) {
			sql = "(" + sql + " ->> '$')"
		} else if c.inJSON && IsNested(own.typ) {
			sql = "CAST(" + sql + " AS JSON)"
		}
		if own.spaced && !isString {
			sql = "nullif(trim(" + sql + "), '')"
		}
		if own.form.Group != "" {
			sql = "replace(" + sql + ", " + sqltext.Literal(own.form.Group) + ", '')"
		}
		if own.form.Point == "," {
			sql = "replace(" + sql + ", ',', '.')"
		}
		if own.form.Layout != "" {
			sql = "strptime(" + sql + ", " + sqltext.Literal(strptime.Replace(own.form.Layout)) + ")"
		}
		if c.declared {
			own.typ = declared
		}
		g.cells[c], forms[c.name] = cell{"CAST(" + sql + " AS " + own.typ + ")", own.typ}, own.form
	}
	for _, f := range g.files {
		rel.forms[f] = forms
	}
	return nil
}

// addDeclared adds the columns of JSON Lines that are declared with a type, and that no row has.
func (r *run) addDeclared(rel *relation, files []*table.File) error {
	d := rel.spec.Declaration
	if d == nil || slices.ContainsFunc(files, func(f *table.File) bool { return f.Format != rows.JSONL }) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(d.Columns)) {
		typ, err := r.declaredType(rel.spec, name)
		if err != nil {
			return err
		}
		if typ != "" && rel.column(name) == nil {
			*rel.add(name) = column{name: name, typ: typ, inText: true, inJSON: true, declared: true}
		}
	}
	return nil
}
