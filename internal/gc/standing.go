package gc

import (
	"context"
	"math"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/retention"
)

// standing is what the refs of a repository make of a commit. Retention counts from when
// a commit stopped being a head. A branch's own moves say when that was. For what came
// before the branch, or into it by a merge, the date of the next commit does.
type standing struct {
	reachable bool
	current   bool           // it is a head, or tagged
	replaced  time.Time      // or else when it last was one
	covered   bool           // that is within the term of some branch
	term      retention.Term // the longest of the branches that reach it
	owner     int64          // the number of the only ref that reaches it, or shared
	spared    bool           // it is unreachable, but is to stay for now
}

// shared is the owner of what no single branch has to itself. Nobody's has 0.
const shared = -1

func joinOwners(a, b int64) int64 {
	if a == 0 || a == b {
		return b
	}
	if b == 0 {
		return a
	}
	return shared
}

// replacedAt returns s for a commit that stopped being a head at some time.
func (s standing) replacedAt(at, now time.Time) standing {
	s.current, s.replaced, s.covered = false, at, s.term.Days.Covers(at, now)
	return s
}

func (s standing) join(o standing) standing {
	if s.spared = s.spared || o.spared; !o.reachable {
		return s
	}
	if o.replaced.After(s.replaced) {
		s.replaced = o.replaced
	}
	if !s.reachable || o.term.Days > s.term.Days {
		s.term = o.term
	}
	s.reachable, s.current, s.covered, s.owner = true, s.current || o.current, s.covered || o.covered, joinOwners(s.owner, o.owner)
	return s
}

func (c *census) standing(r *counted, id digest.ID) (standing, error) {
	row, err := c.m.Get(r.key(standingTable, id[:]))
	if row == nil {
		return standing{}, err
	}
	v := codec.NewReader(row)
	return standing{v.Bool(), v.Bool(), v.Time(), v.Bool(), retention.Term{Days: retention.Days(v.Uint()), Rule: v.Text()}, v.Int(), v.Bool()}, nil
}

// claim adds to the standing of a commit that something refers to, and returns its tree.
func (c *census) claim(r *counted, id digest.ID, by string, more standing) (digest.ID, error) {
	root, err := c.m.Get(r.key(treeTable, id[:]))
	if root == nil && err == nil {
		err = fault.New(fault.Damaged, "commit %s is missing from the database, and %s refers to it", id, by)
	}
	if err != nil {
		return digest.ID{}, err
	}
	s, err := c.standing(r, id)
	s = s.join(more)
	var w codec.Writer
	w.Bool(s.reachable)
	w.Bool(s.current)
	w.Time(s.replaced)
	w.Bool(s.covered)
	w.Uint(int64(s.term.Days))
	w.Text(s.term.Rule)
	w.Int(s.owner)
	w.Bool(s.spared)
	c.m.Set(r.key(standingTable, id[:]), w)
	return digest.ID(root), err
}

// commit is one of a census.
type commit struct {
	standing
	in         *counted
	id, tree   digest.ID
	generation int64
	migrated   bool
}

// eachCommit visits all commits, each before its parents. Those of one that visit
// spares are spared too.
func (c *census) eachCommit(ctx context.Context, visit func(*commit) error) error {
	return forRows(ctx, c.m, commitTable, func(key, v *codec.Reader) (err error) {
		k := commit{in: c.repos[readOrdered(key)], generation: math.MaxInt64 - readOrdered(key), id: key.ID(), tree: v.ID()}
		made := v.Time()
		k.migrated = v.Bool()
		if k.standing, err = c.standing(k.in, k.id); err == nil {
			err = visit(&k)
		}
		for err == nil && v.More() && (k.reachable || k.spared) {
			if _, err = c.claim(k.in, v.ID(), "commit "+k.id.String(), k.replacedAt(made, c.now)); fault.KindOf(err) == fault.Damaged {
				err = c.flaw(err)
			}
		}
		return err
	})
}

// hold says which objects of a tree keep their bytes.
type hold struct {
	// general is for the paths that no prefix rule is about.
	general bool
	// least is the fewest days that a prefix rule must give.
	least retention.Days
}

var (
	holdAll  = hold{general: true}
	holdNone = hold{least: retention.Forever + 1}
)

func (h hold) join(o hold) hold { return hold{h.general || o.general, min(h.least, o.least)} }

func (h hold) encode() (w codec.Writer) {
	w.Bool(h.general)
	w.Uint(int64(h.least))
	return w
}

func readHold(r *codec.Reader) hold { return hold{r.Bool(), retention.Days(r.Uint())} }

// hold returns that of a reachable commit. Equal effects give equal holds.
func (k *commit) hold(now time.Time) hold {
	if k.current {
		return holdAll
	}
	h, all := hold{k.covered, holdNone.least}, true
	for _, rule := range k.in.rules.Prefixes {
		if rule.Days.Covers(k.replaced, now) {
			h.least = min(h.least, rule.Days)
		} else {
			all = false
		}
	}
	if all {
		h.least = 0
	}
	return h
}

// keeps reports whether a commit with a hold keeps the bytes at a path, and by which rule.
func (k *commit) keeps(h hold, path string) (bool, string) {
	if term, ok := k.in.paths.Of(path); ok {
		return term.Days >= h.least, term.Rule
	}
	return h.general, k.term.Rule
}
