package rows

import (
	"hash/maphash"
	"regexp"
	"slices"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/table/sheet"
)

// A key is sought in so many rows of each version, and among so many columns.
const suggestRows, suggestColumns = 50_000, 8

var keyLike = regexp.MustCompile(`(?i:^|[_ ])(?i:id|key|uuid|code|sku)$|[a-z]I[dD]$`)

// suggestKey returns a column, or else two, that the first rows have no null or repeat in.
func (l *layout) suggestKey() ([]string, error) {
	var likely, others []*column
	for _, c := range l.shown {
		switch {
		case c.files[0] < l.headed[0] || c.files[1] < l.headed[1] || c.filler:
		case keyLike.MatchString(c.name):
			likely = append(likely, c)
		default:
			others = append(others, c)
		}
	}
	columns := append(likely, others...) //nolint:gocritic // likely is not used again
	columns = columns[:min(len(columns), suggestColumns)]
	samples := make([][][]uint64, len(l.sides)) // hashes by side, row and column; 0 for null
	for side, files := range l.sides {
		for i := 0; i < len(files) && len(samples[side]) < suggestRows; i++ {
			f := files[i]
			err := sheet.Each(f, func(in *sheet.Row) error {
				hashes := make([]uint64, len(columns))
				for i, c := range columns {
					if cell := f.cell(&f.slots[c.at], in); cell != nil {
						hashes[i] = maphash.Bytes(seed, cell)
					}
				}
				if samples[side] = append(samples[side], hashes); len(samples[side]) == suggestRows {
					return loop.ErrEnough
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	unique := func(a, b int) bool {
		return !slices.ContainsFunc(samples, func(rows [][]uint64) bool {
			seen := map[[2]uint64]bool{}
			return slices.ContainsFunc(rows, func(row []uint64) bool {
				key := [2]uint64{row[a], row[b]}
				repeated := seen[key]
				seen[key] = true
				return repeated || row[a] == 0 || row[b] == 0
			})
		})
	}
	for i, c := range columns {
		if unique(i, i) {
			return []string{c.name}, nil
		}
	}
	for b := range columns {
		for a := range b {
			if unique(a, b) {
				return []string{columns[a].name, columns[b].name}, nil
			}
		}
	}
	return nil, nil
}
