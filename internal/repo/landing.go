package repo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// maxBatchRows is the most staging rows that a job takes in the batch that moves
// the head. With more, the branch is settled first.
const maxBatchRows = 4096

// landing is a branch as a chain of jobs is leaving it. Its view shows the
// branch as it will be after the jobs so far.
type landing struct {
	*view
	tx    *kv.Txn
	nodes *store.Draft
	state branchState
	head  *Commit
	// settled means that all staging rows came after the jobs were queued, so
	// that a commit may leave them.
	settled    bool
	protection Protection

	made     map[digest.ID]*Commit
	clean    bool   // the branch must have no staging rows but those taken
	lastMove []byte // the key of the newest reflog row
	outcomes []outcome
}

// move is one job's effect on a branch.
type move struct {
	// Either the head moves to an old commit, or a new one is made on it.
	to     *Commit
	note   Note
	tree   digest.ID
	merged *Commit // the second parent, if any
	given  *Commit // all of the new commit but its tree, for one that is migrated or was rehearsed
	// amends puts the new commit in the head's place, also in the reflog. It must have all the head's objects.
	amends bool

	work  digest.ID    // the working tree afterwards
	taken []tree.Entry // staging rows that it consumes
	clean bool         // it relies on there being no others

	carried bool // it has just the changes that were rehearsed

	uses     []*Commit      // whose data it brings back or in
	contents []*store.Draft // new data that it refers to

	// These, if set, add to the transaction that lands it. admit may refuse.
	landed func(head *Commit)
	admit  func(ctx context.Context, head *Commit) error
}

// newLanding reads the branch from tx, or from its snapshot.
func (r *Repo) newLanding(ctx context.Context, tx *kv.Txn, from getter, name string, settled bool) (*landing, error) {
	nodes, trees := r.draft()
	if err := r.prefetch(ctx, tx, name, nodes); err != nil {
		return nil, err
	}
	info, err := r.current(ctx, tx)
	if err != nil {
		return nil, err
	}
	s, err := r.readState(ctx, from, name)
	if err != nil {
		return nil, err
	}
	if !s.sealed.IsZero() {
		return nil, errUnsettled
	}
	l := &landing{view: r.viewOf(tx.Unchecked(), name, s), tx: tx, state: s, settled: settled, protection: info.Protection, made: map[digest.ID]*Commit{}}
	l.nodes, l.trees = nodes, trees
	l.gone = map[string]bool{}
	l.head, err = r.commit(ctx, s.head)
	return l, err
}

// commit loads a commit, which an earlier job of the chain may have made.
func (l *landing) commit(ctx context.Context, id digest.ID) (*Commit, error) {
	if c := l.made[id]; c != nil {
		return c, nil
	}
	return l.r.commit(ctx, id)
}

// staged returns the staging rows in some ranges, if one batch can take them.
func (l *landing) staged(ctx context.Context, ranges []tree.Range) (rows []tree.Entry, err error) {
	if l.state.open.IsZero() {
		return nil, nil
	}
	scan := func(paths tree.Range) iter.Seq2[tree.Entry, error] { return l.rows(ctx, l.state.open, paths) }
	for row, err := range across(ranges, scan) {
		if err != nil {
			return nil, err
		}
		if rows = append(rows, row); len(rows) > maxBatchRows {
			return nil, errUnsettled
		}
	}
	return rows, nil
}

// cleanMove starts the move of a job that needs a branch without uncommitted
// changes. Its tree is the head's, but with the times of objects that were
// written again unchanged, whose rows must not stay to hide the job's work.
func (l *landing) cleanMove(ctx context.Context) (*move, error) {
	err := l.mustBeClean(ctx, l.head.Tree)
	if errors.Is(err, ErrDirty) && l.protection.Of(l.branch) != nil {
		err = fmt.Errorf("%w, which takes lifting its protection for a moment", err)
	}
	if err != nil {
		return nil, err
	}
	m := &move{clean: true}
	if m.taken, err = l.staged(ctx, []tree.Range{{}}); err != nil {
		return nil, err
	}
	m.tree, err = l.trees.Apply(ctx, l.nodes, l.root, each(m.taken))
	return m, err
}

// edit gives a move the head's tree and the working tree, each with some entries changed.
func (l *landing) edit(ctx context.Context, m *move, entries []tree.Entry) (err error) {
	m.tree, err = l.trees.Apply(ctx, l.nodes, l.head.Tree, each(entries))
	if m.work = m.tree; err == nil && l.root != l.head.Tree {
		m.work, err = l.trees.Apply(ctx, l.nodes, l.root, each(entries))
	}
	return err
}

// mustBeClean returns ErrDirty if the branch differs from its head's tree.
func (v *view) mustBeClean(ctx context.Context, head digest.ID) error {
	dirty, err := first(v.changes(ctx, head, tree.Range{}))
	if dirty != nil {
		return fmt.Errorf("%s has %w, such as %s; commit or reset them first", v.branch, ErrDirty, dirty.Key)
	}
	return err
}

// mustChange returns ErrNoChanges if two trees hold the same objects, unless
// the note allows that.
func mustChange(ctx context.Context, trees *tree.Forest, from, to digest.ID, note Note) error {
	if note.AllowEmpty {
		return nil
	}
	change, err := first(changes(ctx, trees, from, to, tree.Range{}))
	if change == nil && err == nil {
		return ErrNoChanges
	}
	return err
}

// nextTime returns that of a move made now.
func (l *landing) nextTime() time.Time {
	if now := l.r.c.now(); now.After(l.state.moved) {
		return now
	}
	return l.state.moved.Add(time.Microsecond)
}

// store adds to the transaction the commit that a move leads to, and all that it needs but nodes.
func (l *landing) store(ctx context.Context, m *move, now time.Time) error {
	for _, c := range m.uses {
		if err := l.r.Keep(ctx, l.tx, c); err != nil {
			return err
		}
	}
	for _, d := range m.contents {
		if err := d.Publish(ctx, l.tx); err != nil {
			return err
		}
	}
	if m.to == nil {
		m.to = l.child(m, now)
		l.made[m.to.ID] = m.to
		l.r.putCommit(l.tx, m.to)
	}
	return nil
}

// advance adds a move to the transaction.
func (l *landing) advance(ctx context.Context, m *move) error {
	r, tx, now := l.r, l.tx, l.nextTime()
	if m.amends {
		tx.Delete(r.reflogKey(l.state.id, l.state.moved))
	}
	l.state.moved = now
	err := l.store(ctx, m, now)
	if err == nil && m.admit != nil {
		err = m.admit(ctx, m.to)
	}
	if err != nil {
		return err
	}
	if m.landed != nil {
		m.landed(m.to)
	}
	for _, row := range m.taken {
		key := r.stagedKey(l.state.open, row.Key)
		tx.Batch.Check(key, append([]byte{}, row.Value...)) // a tombstone is empty, not absent
		tx.Delete(key)
		l.gone[row.Key] = true
	}
	l.head, l.root = m.to, m.work
	l.clean = l.clean || m.clean
	l.lastMove = r.reflogKey(l.state.id, now)
	tx.Put(l.lastMove, m.to.ID[:])
	return nil
}

func (l *landing) child(m *move, now time.Time) *Commit {
	if m.given != nil {
		c := *m.given
		c.Tree = m.tree
		return &c
	}
	c := Commit{
		Tree: m.tree, Parents: []digest.ID{l.head.ID}, Generation: l.head.Generation + 1, Time: now,
		Committer: m.note.Committer, Message: m.note.Message, Metadata: m.note.Metadata,
	}
	if m.amends {
		c.Parents, c.Generation = l.head.Parents, l.head.Generation
	}
	if !m.note.Time.IsZero() {
		c.Time = m.note.Time.UTC().Truncate(time.Microsecond)
	}
	if m.merged != nil && m.merged.ID != l.head.ID {
		c.Parents, c.Generation = append(c.Parents, m.merged.ID), max(c.Generation, m.merged.Generation+1)
	}
	return newCommit(c)
}

// apply commits the transaction. With no move it still waits for what the jobs
// saw to be durable: "no changes" may stand for another caller's commit.
func (l *landing) apply(ctx context.Context) error {
	r, tx, s := l.r, l.tx, l.state
	if l.lastMove == nil {
		tx.Close()
		return r.c.db.Apply(ctx, &kv.Batch{})
	}
	if r.loan != nil {
		return errors.New("repo: a handle with a borrowed commit was to move a branch")
	}
	s.head, s.tree = l.head.ID, l.head.Tree
	s.setWorkingTree(l.root)
	tx.Put(r.key(keyspace.Branches, []byte(l.branch)), s.branch.encode())
	if s.stage != l.state.stage || l.clean && !s.open.IsZero() {
		// Even unchanged, writing it shuts out writers while the rows are counted.
		r.putStage(tx, l.branch, s.stage)
		if l.clean {
			tx.Batch.Counts = append(tx.Batch.Counts, kv.Count{Range: r.stagedRange(s.open, tree.Range{}), N: len(l.gone)})
		}
	}
	err := publish(ctx, tx, l.nodes)
	if err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return err
	}
	_, _ = r.remember(l.head.ID, l.head.row()) // for the next to land here
	if l.settled {
		r.addLitter(l.branch, foldWhenQuiet) // which closes its generation
	} else if len(l.gone) > 0 {
		r.addLitter(l.branch, takenLitter*len(l.gone))
	}
	return nil
}
