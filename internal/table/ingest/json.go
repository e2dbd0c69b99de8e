package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
	"varve.example/varve/internal/table/text"
)

var jsonStart = regexp.MustCompile(`^\s*(\{\s*"|\[\s*[{\[])`)

func (s *source) looksLikeJSON() (is bool, _ error) {
	err := s.scanJSON(func(j *jsonScanner) {
		start, _ := j.in.Peek(4096) // or what there is
		is = jsonStart.Match(start)
	})
	return is, err
}

// outline is what a file has around its records.
type outline struct {
	// lines means that it has several values, of which the first is on one line.
	lines, several bool
	// These are of its first value.
	oneLine, array bool
	// lists has the members of its one object that are arrays of objects or of arrays, and others the rest. Dots join nested names.
	lists, others []string
}

// maxOutline is the most members that an outline notes.
const maxOutline = 1000

func (o *outline) read(j *jsonScanner) {
	first, start := j.peek(), j.line
	switch first {
	case 0:
	case '{':
		o.readObject(j, "", 0)
	case '[':
		j.items(func(string) { j.value(false) })
	default:
		j.value(false)
	}
	o.oneLine, o.array = j.line == start, first == '['
	o.several = j.peek() != 0
	o.lines = o.several && o.oneLine && j.line > start && first == '{'
}

func (o *outline) readObject(j *jsonScanner, above string, depth int) {
	j.items(func(name string) {
		list := &o.others
		switch c := j.peek(); {
		case c == '{' && depth < sheet.MaxNesting:
			o.readObject(j, above+name+".", depth+1)
			return
		case c == '[':
			j.items(func(string) {
				if c := j.peek(); c == '{' || c == '[' {
					list = &o.lists
				}
				j.value(false)
			})
		default:
			j.value(false)
		}
		if len(*list) < maxOutline {
			*list = append(*list, above+name)
		}
	})
}

// readJSON takes the records from an array, from a member of an object, or from one value after another.
func (s *source) readJSON() error {
	r, o := &records{source: s, index: map[string]int{}}, outline{}
	err := s.scanJSON(o.read)
	if s.format == rows.JSONL && s.decoded != nil && (err != nil || o.oneLine && (o.several || !o.array)) {
		o.lines, err = true, nil // whose first record may be faulty like any other
	}
	switch member := s.recipe.Sheet; {
	case err != nil:
		return err
	case member != "" && (o.several || !slices.Contains(o.lists, member) && !slices.Contains(o.others, member)):
		return sheet.Bad("it is no object with the member %.80q; those with records are: %s", member, cmp.Or(listOf(o.lists), "none"))
	case o.lines:
		err = s.decoded.Lines(func(line int64, value []byte) error {
			return r.take(line, bytes.TrimSuffix(bytes.TrimSpace(value), []byte(",")))
		})
	case !o.several && (member != "" || o.lists != nil):
		if member == "" {
			member = o.lists[0]
			if others := slices.Concat(o.lists[1:], o.others); len(others) > 0 {
				s.warn("only the member %.80q is read, and not %s", member, listOf(others))
			}
		}
		err = s.scanJSON(func(j *jsonScanner) { r.descend(j, member) })
	default:
		err = s.scanJSON(func(j *jsonScanner) {
			for j.peek() != 0 {
				r.takeAll(j)
				j.take(',')
			}
		})
	}
	if r.isGrid && !r.hasHeader {
		s.numberColumns()
	}
	return err
}

// descend takes the records of a member of the object that is next.
func (r *records) descend(j *jsonScanner, member string) {
	j.items(func(name string) {
		if rest, within := strings.CutPrefix(member, name+"."); name == member {
			r.takeAll(j)
		} else if within && j.peek() == '{' {
			r.descend(j, rest)
		} else {
			j.value(false)
		}
	})
}

// records makes rows of JSON values: of objects by their members' names, or of arrays by their places.
type records struct {
	*source
	index             map[string]int
	isGrid, hasHeader bool
	members           []text.Member
	row               []cell
	given             []bool
}

// takeAll takes the elements of the array that is next, or else the one value.
func (r *records) takeAll(j *jsonScanner) {
	one := func(string) {
		j.peek()
		line := j.line
		if value := j.value(true); j.err == nil {
			j.fail(r.take(line, value))
		}
	}
	if j.peek() == '[' {
		j.items(one)
	} else {
		one("")
	}
}

func (r *records) take(line int64, value []byte) (err error) {
	if len(value) == 0 {
		return nil
	}
	r.members, err = text.Members(r.members[:0], value)
	if r.rows == 0 && !r.hasHeader && err == nil {
		r.isGrid = value[0] == '['
	}
	why := ""
	switch {
	case value[0] != '{' && !r.isGrid, value[0] != '[' && r.isGrid:
		why = map[bool]string{false: "it is not a JSON object", true: "it is not a JSON array, as the other records are"}[r.isGrid]
	case fault.KindOf(err) == fault.TooLarge:
		why = "it " + err.Error()
	case err != nil:
		why = "it is not valid JSON: " + json.Unmarshal(value, new(json.RawMessage)).Error()
	case r.isGrid:
		return r.takeArray()
	default:
		if why, err = r.takeObject(); why == "" {
			return err
		}
	}
	r.misfitRecord(line, value, why)
	return nil
}

// takeArray takes the first for the header if it has only strings, unless the recipe says that there is none.
func (r *records) takeArray() error {
	r.row = r.row[:0]
	for _, m := range r.members {
		r.row = append(r.row, jsonCell(m.Value))
	}
	if options, _ := r.recipe.Reading(); r.rows == 0 && !r.hasHeader && options.HeaderLine != text.NoHeader {
		if r.hasHeader = !slices.ContainsFunc(r.row, func(c cell) bool { return c.kind != words }); r.hasHeader {
			return r.name(namesIn(r.row))
		}
	}
	return r.add(r.row)
}

// takeObject returns why it is no row, or nothing.
func (r *records) takeObject() (why string, _ error) {
	clear(r.row)
	clear(r.given)
	for _, m := range r.members {
		i, known := r.index[string(m.Name)]
		if !known {
			i = len(r.columns)
			if err := r.widen(i + 1); err != nil {
				return "", err
			}
			r.index[string(m.Name)], r.columns[i].Name = i, string(m.Name)
			r.row, r.given = append(r.row, cell{}), append(r.given, false)
		}
		if r.given[i] {
			return "it has the member " + listOf([]string{string(m.Name)}) + " twice", nil
		}
		r.row[i], r.given[i] = jsonCell(m.Value), true
	}
	return "", r.add(r.row)
}

func jsonCell(value []byte) cell {
	switch value[0] {
	case 'n':
		return cell{}
	case '"':
		return cell{words, text.Unquote(value)}
	case 't', 'f':
		return cell{boolean, value}
	case '{', '[':
		var compact bytes.Buffer
		if json.Compact(&compact, value) != nil { // it has a NaN
			return cell{words, value}
		}
		return cell{nested, compact.Bytes()}
	}
	return cell{number, value}
}
