package gc

import (
	"context"
	"math"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/scratch"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// The tables of a census. Each key starts with the number of a repository.
const (
	commitTable   = 'c' // inverted generation, id: so each comes before its parents
	treeTable     = 't' // id of a commit: its tree
	standingTable = 's' // id of a commit
	refTable      = 'r' // number
	looseTable    = 'l' // number
	uploadTable   = 'u' // only a token
)

// census is all that referred to a store's data at one moment.
type census struct {
	store store.Store
	repos []*counted
	now   time.Time
	m     *scratch.Map
	// flaw is told of damage, and returns nil to go on.
	flaw func(error) error
	// absent has the branches, as "repository/name", that are taken not to be there.
	absent map[string]bool
	// of, if set, leaves out the other repositories. members counts those too.
	of      func(repository string) bool
	members int

	refs, loose int64
}

// counted is a repository of a census.
type counted struct {
	*repo.Repo
	number int64
	rules  retention.Rules
	paths  retention.PathTerms
}

func (r *counted) key(table byte, fields ...[]byte) []byte {
	return key(table, append([][]byte{keyspace.Ordered(r.number)}, fields...)...)
}

func (c *Collector) newCensus(s store.Store) *census {
	return &census{store: s, now: c.Now(), m: c.Scratch.New(), flaw: func(err error) error { return err }}
}

func (c *census) take(ctx context.Context, catalog *repo.Catalog) error {
	return catalog.Survey(ctx, c.store.ID(), surveyor{c})
}

// isShared reports whether the store has several repositories.
func (c *census) isShared() bool { return c.members > 1 }

func (c *census) close() { c.m.Close() }

// surveyor fills a census.
type surveyor struct{ *census }

func (s surveyor) current() *counted { return s.repos[len(s.repos)-1] }

func (s surveyor) ignores(branch string) bool { return s.absent[s.current().Name+"/"+branch] }

func (s surveyor) Flaw(err error) error { return s.flaw(err) }

func (s surveyor) Wants(r *repo.Repo) bool {
	s.members++
	return s.of == nil || s.of(r.Name)
}

func (s surveyor) Repo(r *repo.Repo, rules retention.Rules) {
	s.repos = append(s.repos, &counted{r, int64(len(s.repos)), rules, rules.ForPaths()})
}

func (s surveyor) Commit(c *repo.Commit) {
	var w codec.Writer
	w.ID(c.Tree)
	w.Time(c.Time)
	w.Bool(c.Migrated())
	for _, parent := range c.Parents {
		w.ID(parent)
	}
	s.m.Set(s.current().key(commitTable, keyspace.Ordered(math.MaxInt64-c.Generation), c.ID[:]), w)
	s.m.Set(s.current().key(treeTable, c.ID[:]), c.Tree[:])
}

func (s surveyor) Branch(head repo.Ref, committed, working digest.ID) error {
	r := s.current()
	if s.ignores(head.Name) {
		return nil
	}
	s.addRef(ref{Ref: head, committed: committed, working: working})
	root, err := s.claim(r, head.Commit, "branch "+head.Name, standing{reachable: true, current: true, term: r.rules.ForBranch(head.Name), owner: s.refs})
	if err == nil && root != committed {
		return fault.New(fault.Damaged, "branch %s is damaged: its tree is not that of its head", head.Name)
	}
	return err
}

func (s surveyor) Former(head repo.Ref, until time.Time) error {
	if s.ignores(head.Name) {
		return nil
	}
	was := standing{reachable: true, term: s.current().rules.ForBranch(head.Name), owner: s.refs}.replacedAt(until, s.now)
	_, err := s.claim(s.current(), head.Commit, "an earlier state of branch "+head.Name, was)
	return err
}

func (s surveyor) Tag(tag repo.Ref) error {
	r := s.current()
	root, err := s.claim(r, tag.Commit, "tag "+tag.Name, standing{reachable: true, current: true, term: r.rules.ForHistory(), owner: shared})
	s.addRef(ref{Ref: tag, tag: true, committed: root, working: root})
	return err
}

func (s surveyor) Staged(branch string, object tree.Entry) {
	if !s.ignores(branch) {
		s.addLoose(branch, "", s.refs, object)
	}
}

func (s surveyor) Upload(u repo.UploadRef) {
	token, _ := digest.ParseToken(u.ID)
	var w codec.Writer
	w.Uint(s.current().number)
	w.Text(u.Branch)
	w.Text(u.Path)
	s.m.Set(key(uploadTable, token[:]), w)
}

func (s surveyor) Part(u repo.UploadRef, part tree.Entry) { s.addLoose(u.Branch, u.ID, shared, part) }

// ref is a branch or a tag.
type ref struct {
	repo.Ref
	in                 *counted
	number             int64 // from 1
	tag                bool
	committed, working digest.ID // the roots of its trees
}

func (s surveyor) addRef(r ref) {
	var w codec.Writer
	w.Text(r.Name)
	w.ID(r.Commit)
	w.Bool(r.tag)
	w.ID(r.committed)
	w.ID(r.working)
	s.refs++
	s.m.Set(s.current().key(refTable, keyspace.Ordered(s.refs)), w)
}

func (c *census) eachRef(ctx context.Context, visit func(ref) error) error {
	return forRows(ctx, c.m, refTable, func(key, v *codec.Reader) error {
		return visit(ref{repo.Ref{Name: v.Text(), Commit: v.ID()}, c.repos[readOrdered(key)], readOrdered(key), v.Bool(), v.ID(), v.ID()})
	})
}

// loose is an object that no tree has: an uncommitted one, or the part of an upload.
type loose struct {
	repo.Object
	in             *counted
	branch, upload string
	owner          int64
}

func (s surveyor) addLoose(branch, upload string, owner int64, object tree.Entry) {
	var w codec.Writer
	w.Text(branch)
	w.Text(upload)
	w.Int(owner)
	w.Text(object.Key)
	w.Raw(object.Value)
	s.loose++
	s.m.Set(s.current().key(looseTable, keyspace.Ordered(s.loose)), w)
}

func (c *census) eachLoose(ctx context.Context, visit func(loose) error) error {
	return forRows(ctx, c.m, looseTable, func(key, v *codec.Reader) (err error) {
		l := loose{in: c.repos[readOrdered(key)], branch: v.Text(), upload: v.Text(), owner: v.Int(), Object: repo.Object{Path: v.Text()}}
		if l.Entry, err = repo.DecodeEntry(tree.Entry{Key: l.Path, Value: v.Rest()}); err != nil {
			return c.flaw(err)
		}
		return visit(l)
	})
}

func (c *census) eachUpload(ctx context.Context, visit func(*counted, repo.UploadRef) error) error {
	return forRows(ctx, c.m, uploadTable, func(key, v *codec.Reader) error {
		return visit(c.repos[v.Uint()], repo.UploadRef{Branch: v.Text(), Path: v.Text(), ID: key.Token().String()})
	})
}

// walker visits the objects of trees.
type walker struct {
	store store.Store
	meter *meter
	// within, if set, leaves out the other paths.
	within tree.Range
	// enter says whether to look into a node.
	enter func(digest.ID) (bool, error)
	visit func(repo.Object) error
	// broken, if set, is told why a node cannot be read, and returns nil to go on.
	broken func(digest.ID, error) error
}

func (w walker) walk(ctx context.Context, root digest.ID) error {
	if root.IsZero() {
		return nil
	}
	if enter, err := w.enter(root); !enter || err != nil {
		return err
	}
	entries, children, err := tree.Inspect(ctx, w.store, root)
	w.meter.add(len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		if o := (repo.Object{Path: entries[i].Key}); w.within.Contains(o.Path) {
			if o.Entry, err = repo.DecodeEntry(entries[i]); err == nil {
				err = w.visit(o)
			}
		}
	}
	if err != nil && w.broken != nil {
		return w.broken(root, err)
	}
	for i := 0; i < len(children) && err == nil; i++ {
		if past := i > 0 && w.within.Hi != "" && children[i-1].Last >= w.within.Hi; !past && children[i].Last >= w.within.Lo {
			err = w.walk(ctx, children[i].ID)
		}
	}
	return err
}
