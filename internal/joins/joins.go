// Package joins suggests what a table can be joined with, by the values that its columns share with
// those of other tables. Workers make a sketch of each column; the server compares only hashes.
package joins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/table"
	"varve.example/varve/internal/wire"
)

// Limits bound the work of one request.
type Limits struct {
	// Repos is how many are looked in, Objects how many of theirs are looked at, and Tables how many of those are compared.
	Repos, Objects, Tables int
	// Files, Bytes and Columns are of one table.
	Files   int
	Bytes   int64
	Columns int
	// Fresh is the bytes of the other tables that are read because the cache does not have their sketches.
	Fresh int64
}

// DefaultLimits is a server's.
var DefaultLimits = Limits{Repos: 100, Objects: 200_000, Tables: 200, Files: 10_000, Bytes: 1 << 30, Columns: 100, Fresh: 4 << 30}

// How many joins a report has, how many with one table, and how many skipped tables it names.
const maxJoins, maxPerTable, maxSkipped = 20, 3, 20

// Place is a ref of a repository. Its view permits what the caller may read.
type Place struct {
	*table.View
	Ref string
}

// Request asks about a table.
type Request struct {
	Limits
	// Here has the table, and Name is what SQL calls it there.
	Here Place
	Name string
	// Elsewhere has the other repositories to look in.
	Elsewhere iter.Seq2[Place, error]
}

// search is a request under way.
type search struct {
	Request
	engine *query.Engine
	spec   *table.Spec
	own    *subject
	// seen has where each table was first met, so that its copies in forks are passed over.
	seen map[digest.ID]Place
	// objects, tables and fresh are what is left of the limits.
	objects, tables int
	fresh           int64
	// pairs has those that are worth suggesting, and unsure those that wait for a look at the own table.
	pairs, unsure []*pair
	out           *wire.JoinReport
}

// Suggest answers a request. Tables that the caller may not read leave no trace in the report.
func Suggest(ctx context.Context, engine *query.Engine, r Request) (*wire.JoinReport, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, engine.Time, fault.New(fault.TooLarge, "it takes more than %s; the server's --sql-time sets that limit", engine.Time))
	defer cancel()
	s := &search{
		Request: r, engine: engine, seen: map[digest.ID]Place{}, objects: r.Objects, tables: r.Tables, fresh: r.Fresh,
		out: &wire.JoinReport{Joins: []wire.Join{}, Skipped: wire.Some[wire.SkippedTable]{First: []wire.SkippedTable{}}, Limits: []string{}},
	}
	err := s.run(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	if err != nil {
		return nil, fault.About(err, "find joins of %.200s", r.Name)
	}
	return s.out, nil
}

func (s *search) run(ctx context.Context) (err error) {
	if s.spec, err = s.Here.Find(ctx, s.Name); err != nil {
		return err
	}
	s.own = &subject{Place: s.Here, path: s.spec.Path, name: s.Name}
	if strings.Trim(s.Name, "/") != s.spec.Path && !s.spec.IsWhole() { // a pattern
		s.own.path = s.Name
	}
	err = s.read(ctx, s.own, s.spec, func(r reader) error {
		s.seen[r.Fingerprint] = s.Here
		return r.sketch(ctx)
	})
	if err != nil {
		return err
	}
	if err := s.lookEverywhere(ctx); err != nil {
		return err
	}
	if s.unsure != nil {
		err = s.read(ctx, s.own, s.spec, func(r reader) error { return r.settle(ctx, s.unsure) })
	}
	s.out.Joins = append(s.out.Joins, s.best(append(s.pairs, s.unsure...))...)
	return err
}

func (s *search) limited(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.out.Limits, text) {
		s.out.Limits = append(s.out.Limits, text)
	}
}

var errFull = errors.New("enough tables")

// lookEverywhere begins with the table's own folder, so that the limits leave out what is furthest away.
func (s *search) lookEverywhere(ctx context.Context) error {
	near, repos := []string{""}, 1
	if folder, _ := path.Split(s.spec.Path); folder != "" {
		near = []string{folder, ""}
	}
	err := s.lookIn(ctx, s.Here, near...)
	if err == nil && s.Elsewhere != nil {
		err = loop.Over(s.Elsewhere, func(p Place) error {
			if repos++; repos > s.Repos {
				s.limited("Only %d repositories were looked in.", s.Repos)
				return loop.ErrEnough
			}
			return s.excuse(ctx, &subject{Place: p}, s.lookIn(ctx, p, ""))
		})
	}
	switch {
	case errors.Is(err, errFull):
		s.limited("Only the nearest %d tables were looked at.", s.Tables)
	case errors.Is(err, table.ErrTooManyObjects):
		s.limited("Only %d objects were looked through for tables.", s.Objects)
	default:
		return err
	}
	return nil
}

func (s *search) lookIn(ctx context.Context, p Place, prefixes ...string) error {
	visited := map[string]bool{}
	for _, prefix := range prefixes {
		err := p.Discover(ctx, prefix, &s.objects, func(at string) error {
			if visited[at] || p == s.Here && s.spec.Overlaps(at) {
				return nil
			}
			visited[at] = true
			other := &subject{Place: p, path: at}
			return s.excuse(ctx, other, s.compare(ctx, other))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// excuse notes what is wrong with another table or repository, and returns only an error that should end the search.
func (s *search) excuse(ctx context.Context, t *subject, err error) error {
	switch kind := fault.KindOf(err); {
	case err == nil || ctx.Err() != nil:
		return cmp.Or(ctx.Err(), err)
	case kind == fault.Denied, errors.Is(err, errNoFiles):
		return nil
	case errors.Is(err, errSpent):
		s.limited("Only %d MiB of tables were read anew; ask again to go on with the rest.", s.Fresh>>20)
		return nil
	case errors.Is(err, errFull), errors.Is(err, table.ErrTooManyObjects), kind == fault.Internal || kind == fault.Unavailable || kind == fault.NoSpace:
		return err
	}
	if s.out.Skipped.Count++; s.out.Skipped.Count <= maxSkipped {
		reason := fmt.Sprintf("%.500s", strings.TrimPrefix(err.Error(), t.path+": "))
		s.out.Skipped.First = append(s.out.Skipped.First, wire.SkippedTable{Repository: t.Repo.Name, Path: t.path, Reason: reason})
	}
	return nil
}

func (s *search) compare(ctx context.Context, other *subject) error {
	spec, err := other.At(ctx, other.path)
	if err != nil {
		return err
	}
	return s.read(ctx, other, spec, func(r reader) error {
		if first, is := s.seen[r.Fingerprint]; is && first != other.Place {
			return nil
		}
		if s.tables--; s.tables < 0 {
			return errFull
		}
		s.seen[r.Fingerprint] = other.Place
		if err := r.sketch(ctx); err != nil {
			return err
		}
		return s.addPairs(ctx, r)
	})
}

// addPairs keeps only what the rest of the search needs of another table.
func (s *search) addPairs(ctx context.Context, r reader) (err error) {
	var sure, here, there []*pair
	for p := range pairsOf(s.own, r.table) {
		switch {
		case p.isSettled():
			sure = append(sure, p)
		case p.large.of == s.own:
			here = append(here, p)
		default:
			there = append(there, p)
		}
	}
	if err := r.settle(ctx, there); err != nil {
		return err
	}
	if sure = worthwhile(append(sure, there...)); len(sure)+len(here) > 0 {
		if r.table.name, err = r.table.NameOf(ctx, r.table.path); err != nil {
			return err
		}
	}
	most := maxPerTable * s.Columns // which has the best partners of that many columns
	if slices.SortStableFunc(here, byScore); len(here) > most {
		s.limited("Only the %d likeliest pairs of columns of a table were looked into.", most)
	}
	s.pairs, s.unsure = append(s.pairs, sure[:min(len(sure), most)]...), append(s.unsure, here[:min(len(here), most)]...)
	for _, c := range r.table.columns {
		c.Hashes = slices.Clone(c.probes())
	}
	s.out.Tables++
	return nil
}

var (
	errNoFiles = fmt.Errorf("%w: it has no files", table.ErrNoTable)
	errSpent   = errors.New("enough has been read")
)

// read holds a use of a table to the limits.
func (s *search) read(ctx context.Context, t *subject, spec *table.Spec, use func(reader) error) error {
	scan, err := s.engine.Scan(ctx, t.View, spec)
	if err != nil {
		return err
	}
	switch {
	case scan.Files == 0:
		return errNoFiles
	case scan.Files > s.Files:
		return fault.New(fault.TooLarge, "it has more than %d files; a pattern can name part of a table", s.Files)
	case scan.Bytes > s.Bytes:
		return fault.New(fault.TooLarge, "it has more than %d MiB; a pattern can name part of a table", s.Bytes>>20)
	}
	paid := t == s.own
	err = use(reader{Scan: scan, table: t, columns: s.Columns, admit: func() error {
		if !paid && s.fresh < scan.Bytes {
			return errSpent
		} else if !paid {
			paid, s.fresh = true, s.fresh-scan.Bytes
		}
		return nil
	}})
	if t.isCut {
		s.limited("Only the first %d columns of a table that could be keys were compared.", s.Columns)
	}
	return err
}

// best keeps for each table the best partner of each column.
func (s *search) best(pairs []*pair) (joins []wire.Join) {
	pairs = worthwhile(pairs)
	perTable, taken := map[*subject]int{}, map[[2]any]bool{}
	for _, p := range pairs {
		own, other := p.sides(s.own)
		child := [2]any{other.of, p.child}
		if taken[child] || perTable[other.of] == maxPerTable {
			continue
		}
		if len(joins) == maxJoins {
			s.limited("Only the best %d joins are listed.", maxJoins)
			break
		}
		taken[child], perTable[other.of] = true, perTable[other.of]+1
		joins = append(joins, p.describe(own, other))
	}
	return joins
}
