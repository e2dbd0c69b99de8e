package repo

import (
	"context"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/kv"
)

// Checks and hooks may take minutes, so they do not run in the branch's queue either. The job there
// shows its result to a Gate, and leaves if that wants a closer look. The result is then rehearsed:
// it is stored as a commit that no ref leads to, and that can be read like any other. The job comes
// back, and lands if the Gate finds that what it has reviewed is still true of the result.

// Gate decides whether one operation may change a ref.
type Gate interface {
	// Look is shown each result in the queue, where its trees are valid only during the call. Objects that
	// the operation itself has written cannot be read before a Review. It must be quick, and take no snapshot.
	Look(context.Context, Proposal) (Verdict, error)
	// Review is given a result whose Commit is stored.
	Review(context.Context, Proposal) error
	// Admit may add to the transaction that changes the ref, or refuse. It must take no snapshot.
	// For a ref that is created or deleted nothing else is called, and the Proposal has only its Commit and After.
	Admit(context.Context, *Txn, Proposal) error
}

// Txn is a transaction on the database.
type Txn = kv.Txn

// Proposal is how a branch would change.
type Proposal struct {
	// Rule is nil unless the branch is protected.
	Rule          *Rule
	Before, After Tree
	// Commit is nil for Look.
	Commit *Commit
	// Carried means that a commit of uncommitted changes has just those of the last Review.
	Carried bool
}

// Verdict is what a Gate makes of a Proposal.
type Verdict int

// The verdicts.
const (
	Pass Verdict = iota
	// ReviewAlone asks for a Review that holds up nobody.
	ReviewAlone
	// ReviewInTurn asks for one that other such changes to the branch would outdate. They wait for it.
	ReviewInTurn
)

func (Verdict) Error() string { return "the result is yet to be reviewed" }

// Through returns a handle for one operation, which must pass a gate.
func (r *Repo) Through(g Gate) *Repo {
	gated := *r
	gated.gate = g
	return &gated
}

// admitRef asks the gate about a ref at a commit that is created or deleted.
func (r *Repo) admitRef(ctx context.Context, tx *kv.Txn, at digest.ID) error {
	if r.gate == nil {
		return nil
	}
	c, err := r.commit(ctx, at)
	if err != nil {
		return err
	}
	return r.gate.Admit(ctx, tx, Proposal{After: r.TreeOf(c), Commit: c})
}
