package quality

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/sqltext"
)

// versions returns a table as it was and as it is. If only the old one cannot be read, there is nothing
// to compare, and a finding says so: what repairs a table must get in.
func (r rule) versions(ctx context.Context, p query.Probe) (was, now query.Shape, settled *finding, err error) {
	if now, err = p.Shape(ctx, r.d.Path, false); err != nil {
		return was, now, &finding{}, err
	}
	switch was, err = p.Shape(ctx, r.d.Path, true); {
	case fault.KindOf(err) == fault.Invalid:
		return was, now, &finding{note: "the table could not be read before"}, nil
	case err != nil || was.Columns == nil:
		return was, now, &finding{note: "the table had no rows before"}, err
	}
	return was, now, nil, nil
}

// countRemoved goes by the key. Without one, a row that is edited counts as removed.
func (r rule) countRemoved(ctx context.Context, p query.Probe) (finding, error) {
	was, now, settled, err := r.versions(ctx, p)
	if settled != nil {
		return *settled, err
	}
	s := subject{p, was, r.d.Path}
	removed, err := s.removed(ctx, r.d.Key, now)
	if err != nil || removed.Count == 0 {
		return finding{}, err
	}
	all, err := p.Sample(ctx, "SELECT count(*) FROM "+s.from()+" AS OF 'HEAD'")
	if err != nil {
		return finding{}, err
	}
	total, err := strconv.ParseInt(*all.Rows[0][0], 10, 64)
	if most, _ := r.Share(); err != nil || float64(removed.Count)*100 <= most*float64(total)*(1+1e-15) {
		return finding{}, err
	}
	share := strconv.FormatFloat(float64(removed.Count)*100/float64(cmp.Or(total, 1)), 'g', 3, 64)
	return finding{reason: fmt.Sprintf("%d of %s removed, which is %s%% where %s are allowed", removed.Count, counted(total, "row is", "rows are"), share, r.MaxRemoved), Sample: removed}, nil
}

// removed returns the rows that the table, as it was, has lost. diff() reads only the files that differ,
// but refuses a key that is repeated, and takes a row that has gained a column for another.
func (s subject) removed(ctx context.Context, key []string, now query.Shape) (query.Sample, error) {
	kept := slices.DeleteFunc(s.shown(nil), func(c *query.Column) bool { return now.Column(c.Name) == nil })
	keyed, noKey := s.columns(key)
	old, list := s.from()+" AS OF 'HEAD'", func(columns []*query.Column) string { return sqltext.List(columns, ", ", quoted) }
	if len(key) == 0 && len(kept) > 0 && len(kept) < len(now.Columns) {
		return s.Sample(ctx, fmt.Sprintf("SELECT %s FROM (FROM %s) t EXCEPT ALL SELECT %[1]s FROM %[3]s t", list(kept), old, s.from()))
	}
	shown := s.shown(keyed)
	shown = shown[:min(len(shown), query.SampleColumns)]
	found, err := s.Sample(ctx, fmt.Sprintf("SELECT %s FROM diff(%s, 'HEAD', 'WORKING') WHERE change = 'removed'",
		sqltext.List(shown, ", ", func(c *query.Column) string { return sqltext.Quote("from_"+c.Name) + " AS " + sqltext.Quote(c.Name) }), s.from()))
	if len(key) == 0 || noKey != nil || !slices.Contains(lasting, fault.KindOf(err)) {
		return found, err
	}
	same := sqltext.List(keyed, " AND ", func(c *query.Column) string {
		return fmt.Sprintf("CAST(%s AS VARCHAR) = CAST(n.%s AS VARCHAR)", quoted(c), sqltext.Quote(c.Name))
	})
	return s.Sample(ctx, fmt.Sprintf("SELECT %s FROM (FROM %s) t WHERE NOT EXISTS (SELECT 1 FROM %s n WHERE %s)", list(shown), old, s.from(), same))
}

// compareSchemas finds what would break a reader of the table as it was.
func (r rule) compareSchemas(ctx context.Context, p query.Probe) (finding, error) {
	was, now, settled, err := r.versions(ctx, p)
	switch {
	case settled != nil:
		return *settled, err
	case now.Empty:
		return subject{Shape: now}.noRows(), nil
	case now.Columns == nil:
		return finding{reason: "the table is removed"}, nil
	}
	added, err := look(ctx, p.Narrow(r.d.Path), r.d.Path)
	if err != nil {
		return finding{}, err
	}
	var breaks []string
	for _, old := range was.Columns {
		switch c := now.Column(old.Name); {
		case c == nil:
			breaks = append(breaks, fmt.Sprintf("the column %s is removed", old.Name))
		case old.Everywhere && !c.Everywhere && !now.Managed:
			breaks = append(breaks, fmt.Sprintf("some files lack the column %s", old.Name))
		case !old.Blank && !c.Blank && !widens(old.Type, c.Type) && (!old.Guessed || !c.Guessed || !guessedAlike(old, *c)):
			breaks = append(breaks, fmt.Sprintf("the column %s changes from %s to %s", old.Name, old.Type, c.Type))
		case c.Type == varchar && !c.Guessed: // which is also what files that disagree come to
			if own := added.Column(old.Name); own != nil && own.Type != varchar && !own.Guessed {
				values, err := added.Sample(ctx, fmt.Sprintf("SELECT 1 FROM %s t WHERE %s IS NOT NULL", added.from(), quoted(own)))
				if err != nil {
					return finding{}, err
				} else if values.Count > 0 {
					breaks = append(breaks, fmt.Sprintf("the column %s is %s in new files, where it was %s", old.Name, own.Type, old.Type))
				}
			}
		}
	}
	found := finding{reason: strings.Join(breaks[:min(len(breaks), 10)], ", ")}
	found.Count = int64(len(breaks))
	return found, nil
}

// guessedAlike reports whether two types of a text file's column may differ by chance, as when
// the last price with cents or the last code with a letter has gone.
func guessedAlike(old, now query.Column) bool {
	return old.Type == varchar || old.IsNumber() && now.IsNumber() || widens(now.Type, old.Type)
}

// digits has the most that the values of each integer type have.
var digits = map[string]int{"TINYINT": 3, "UTINYINT": 3, "SMALLINT": 5, "USMALLINT": 5, "INTEGER": 10, "UINTEGER": 10, "BIGINT": 19, "UBIGINT": 20, "HUGEINT": 39}

var times = []string{"DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS"}

// widens reports whether a type holds every value of another.
func widens(from, to string) bool {
	whole, scale, exact := size(from)
	toWhole, toScale, toExact := size(to)
	switch {
	case from == to:
		return true
	case exact && toExact && digits[to] == 0:
		return toWhole >= whole && toScale >= scale
	case exact && toExact:
		return scale == 0 && toWhole > whole && (to[0] != 'U' || from[0] == 'U')
	case to == "DOUBLE":
		return from == "FLOAT" || exact && scale == 0 && whole <= 15
	case strings.HasSuffix(from, "[]") && strings.HasSuffix(to, "[]"):
		return widens(from[:len(from)-2], to[:len(to)-2])
	case strings.HasPrefix(from, "STRUCT(") && strings.HasSuffix(from, ")") && strings.HasSuffix(to, ")"): // with more fields at its end
		return strings.HasPrefix(to, from[:len(from)-1]+", ")
	}
	return slices.Contains(times, from) && slices.Index(times, to) > slices.Index(times, from)
}

// size returns the digits before and after the point of an exact number type.
func size(typ string) (whole, scale int, exact bool) {
	if _, err := fmt.Sscanf(typ, "DECIMAL(%d,%d)", &whole, &scale); err == nil && strings.HasSuffix(typ, ")") {
		return whole - scale, scale, true
	}
	return digits[typ], 0, digits[typ] > 0
}
