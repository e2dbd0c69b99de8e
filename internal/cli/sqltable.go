package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"varve.example/varve/internal/wire"
)

const (
	// A table is aligned by its first rows, up to this many or this many bytes.
	alignRows  = 1000
	alignBytes = 1 << 20
	// maxPadding is the most that one long cell makes the others of its column take. It is the length of a commit id.
	maxPadding = 64
)

// tableResult prints columns for people. A later cell that is wider shifts its own row only.
type tableResult struct {
	say     printer
	columns []wire.SQLColumn
	first   [][]string
	size    int
	widths  []int // set once the heading is printed
}

func (r *tableResult) row(cells []json.RawMessage) {
	texts := make([]*string, len(cells))
	for i, cell := range cells {
		texts[i] = cellText(r.columns[i], cell)
	}
	r.add(texts)
}

func (r *tableResult) add(cells []*string) {
	shown := make([]string, len(cells))
	for i, text := range cells {
		switch {
		case text == nil:
			shown[i] = "NULL"
		case *text == "NULL":
			shown[i] = `"NULL"`
		case isSafe(*text):
			shown[i] = *text
		default:
			shown[i] = escape(*text)
		}
		r.size += len(shown[i])
	}
	if r.widths != nil {
		r.print(shown)
	} else if r.first = append(r.first, shown); len(r.first) == alignRows || r.size >= alignBytes {
		r.begin()
	}
}

func (r *tableResult) begin() {
	var names, rules []string
	for i, c := range r.columns {
		names = append(names, escape(c.Name))
		width := runewidth.StringWidth(names[i])
		for _, row := range r.first {
			width = max(width, min(runewidth.StringWidth(row[i]), maxPadding))
		}
		r.widths, rules = append(r.widths, width), append(rules, strings.Repeat("-", width))
	}
	for _, row := range slices.Insert(r.first, 0, names, rules) {
		r.print(row)
	}
	r.first = nil
}

func (r *tableResult) print(row []string) {
	for i, text := range row {
		if r.columns[i].IsNumber() {
			row[i] = runewidth.FillLeft(text, r.widths[i])
		} else if i < len(row)-1 {
			row[i] = runewidth.FillRight(text, r.widths[i])
		}
	}
	r.say("%s", strings.Join(row, "  "))
}

func (r *tableResult) end(whole bool) {
	if r.widths == nil && (whole || r.first != nil) {
		r.begin()
	}
}
