package repo

import (
	"cmp"
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/kv"
)

// planner works out a move. It may be run several times.
type planner func(context.Context, *landing, *passage) (*move, error)

// passage is one operation on its way onto a branch, with what it has worked out outside the queue.
type passage struct {
	combination
	branch        string
	plan          planner
	rehearsed     *Commit // the last
	rehearsedFrom branchState
	endTurn       func() // set while it has the branch's turn
}

func (r *Repo) newPassage(branch string, plan planner) *passage {
	return &passage{combination: combination{r: r}, branch: branch, plan: plan}
}

func (p *passage) close(ctx context.Context) {
	p.yield()
	p.combination.close(ctx)
}

func (p *passage) yield() {
	if p.endTurn != nil {
		p.endTurn()
	}
	p.endTurn = nil
}

// pass lands a move on a branch.
func (r *Repo) pass(ctx context.Context, branch string, plan planner) (*Commit, error) {
	p := r.newPassage(branch, plan)
	defer p.close(ctx)
	for {
		made, err := r.enqueue(ctx, branch, &job{chained: p.queued})
		verdict, isVerdict := errors.AsType[Verdict](err)
		switch pending := errors.Is(err, errPending); {
		case !isVerdict && !pending:
			return made, err
		case verdict != ReviewAlone && p.endTurn == nil: // or each would outdate the work of all the others
			p.endTurn, err = r.TakeTurn(ctx, branch)
		case pending:
			err = p.runPending(ctx)
		default:
			err = p.review(ctx, verdict)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (p *passage) review(ctx context.Context, verdict Verdict) error {
	proposal, err := p.rehearse(ctx, time.Time{})
	if errors.Is(err, errPending) { // the head has moved, as the queue will find too
		return nil
	} else if err != nil {
		return err
	}
	if verdict == ReviewAlone {
		p.yield()
	}
	return p.r.gate.Review(ctx, proposal)
}

// queued is the passage's job.
func (p *passage) queued(ctx context.Context, l *landing) (*move, error) {
	m, err := p.plan(ctx, l, p)
	if err != nil || p.r.gate == nil {
		return m, err
	}
	proposal := Proposal{Rule: l.protection.Of(l.branch), Before: Tree{trees: l.trees, root: l.head.Tree}, After: Tree{trees: l.trees, root: m.tree}, Carried: m.carried}
	if verdict, err := p.r.gate.Look(ctx, proposal); err != nil {
		return nil, err
	} else if verdict != Pass {
		return nil, verdict
	}
	if c := p.rehearsed; c != nil && c.Parents[0] == l.head.ID && c.Tree == m.tree { // so it has the id that hooks were told
		m.given, m.uses = c, append(m.uses, c)
	}
	m.admit = func(ctx context.Context, head *Commit) error {
		proposal.Commit = head
		return p.r.gate.Admit(ctx, l.tx, proposal)
	}
	return m, nil
}

// rehearse stores the commit that it would make now, or at a given time, and moves no ref.
func (p *passage) rehearse(ctx context.Context, at time.Time) (Proposal, error) {
	for attempt, settled := 0, false; ; attempt++ {
		proposal, err := p.rehearseOnce(ctx, at, settled)
		switch {
		case errors.Is(err, errUnsettled):
			settled, err = true, p.r.settleInQueue(ctx, p.branch)
		case errors.Is(err, kv.ErrConflict), errors.Is(err, kv.ErrUncertain): // a second does no harm
			err = kv.Backoff(ctx, attempt)
		default:
			return proposal, err
		}
		if err != nil {
			return Proposal{}, err
		}
	}
}

func (p *passage) rehearseOnce(ctx context.Context, at time.Time, settled bool) (Proposal, error) {
	r := p.r
	tx, err := kv.Begin(ctx, r.c.db)
	if err != nil {
		return Proposal{}, err
	}
	defer tx.Close()
	l, err := r.newLanding(ctx, tx, tx.Unchecked(), p.branch, settled) // the branch may move on meanwhile
	if err != nil {
		return Proposal{}, err
	}
	defer l.nodes.Close(ctx)
	m, err := p.plan(ctx, l, p)
	if err != nil {
		return Proposal{}, err
	}
	if at.IsZero() {
		at = l.nextTime()
	}
	m.uses = append(m.uses, l.head)
	if err := l.store(ctx, m, at); err != nil {
		return Proposal{}, err
	}
	if err = cmp.Or(r.data.Keep(ctx, tx, m.to.root()), publish(ctx, tx, l.nodes)); err == nil {
		err = tx.Commit(ctx)
	}
	if err == nil {
		p.rehearsed, p.rehearsedFrom = m.to, l.state
	}
	return Proposal{l.protection.Of(p.branch), r.TreeOf(l.head), r.TreeOf(m.to), m.to, m.carried}, err
}

// edit is given a move whose tree is the branch's, and changes that.
type edit func(context.Context, *landing, *move, *combination) error

// rewrite makes a commit on a branch without uncommitted changes.
func (r *Repo) rewrite(ctx context.Context, branch string, note Note, e edit) (*Commit, error) {
	if err := note.check(); err != nil {
		return nil, err
	}
	return r.pass(ctx, branch, e.planner(note))
}

func (e edit) planner(note Note) planner {
	return func(ctx context.Context, l *landing, p *passage) (*move, error) {
		m, err := l.cleanMove(ctx)
		if err != nil {
			return nil, err
		}
		if err := e(ctx, l, m, &p.combination); err != nil {
			return nil, err
		}
		m.note, m.work = note, m.tree
		return m, nil
	}
}
