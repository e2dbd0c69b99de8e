package hub

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/hook"
	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/wire"
)

func showPulls(v *visit) (any, error) {
	v.Title = "Pull requests"
	q := pull.Query{Status: pull.Status(cmp.Or(v.Param("status"), "open")), After: v.Param("after"), Limit: pageSize}
	if q.Status == "all" {
		q.Status = ""
	}
	found, more, err := v.repo.Pulls(v.ctx, q)
	paged(v, found, more, (*pull.Pull).ID)
	return found, err
}

// sourceOf returns the ref by which a pull request's source is compared.
func sourceOf(p *pull.Pull) string { return "pr:" + p.ID() }

// review is a pull request, with what one of its pages shows.
type review struct {
	*pull.Pull
	Thread  []pull.Comment
	Changes *changeList

	Checks    *wire.CheckReport
	Conflicts int // of files
	Unchecked *failure
	Runs      []*hook.Run
}

// Valid counts the approvals of the source as it is now.
func (r *review) Valid() (n int64) {
	for _, a := range r.Approvals {
		n += int64(rank(a.Commit == r.Head))
	}
	return n
}

// ApprovedBy reports whether a user is among those.
func (r *review) ApprovedBy(user string) bool {
	return slices.ContainsFunc(r.Approvals, func(a pull.Approval) bool { return a.User == user && a.Commit == r.Head })
}

func (v *visit) pullID() string { return v.r.PathValue("pull") }

func (v *visit) review() (*review, error) {
	p, err := v.repo.Pull(v.ctx, v.pullID())
	if err != nil {
		return nil, err
	}
	v.Title = fmt.Sprintf("%s #%d", p.Title, p.Number)
	return &review{Pull: p}, nil
}

func showPull(v *visit) (any, error) {
	r, err := v.review()
	if err != nil {
		return nil, err
	}
	var more bool
	r.Thread, more, err = v.repo.Comments(v.ctx, r.ID(), v.Param("after"), pageSize)
	paged(v, r.Thread, more, func(c pull.Comment) string { return strconv.FormatInt(c.Number, 10) })
	return r, err
}

func showPullChanges(v *visit) (any, error) {
	r, err := v.review()
	if err != nil {
		return nil, err
	}
	s := sides{Left: r.Dest, Right: sourceOf(r.Pull), ThreeDot: true}
	if r.Status == pull.IsMerged {
		s = sides{Left: r.Made + "^", Right: r.Made}
	}
	r.Changes, err = v.changesBetween(s)
	return r, err
}

func showPullChecks(v *visit) (any, error) {
	r, err := v.review()
	if err != nil {
		return nil, err
	}
	r.Checks, err = v.repo.CheckPull(v.ctx, r.ID())
	if conflict, is := errors.AsType[*repo.ConflictError](err); is {
		r.Conflicts = conflict.Total
	} else {
		r.Unchecked = v.describe(err)
	}
	if v.isPart() {
		return r, nil
	}
	r.Runs, err = v.runsOf(r.Pull)
	return r, unlessDenied(err)
}

// runsOf returns the hooks' runs for a pull request's last commit and for its merge. One that has
// refused a merge does not name it, so until it is merged all those of its destination are shown.
func (v *visit) runsOf(p *pull.Pull) ([]*hook.Run, error) {
	q := hook.Query{Branch: p.Dest, Limit: pageSize}
	if p.Status == pull.IsMerged {
		q = hook.Query{Commit: p.Made, Limit: pageSize}
	}
	runs, _, mergeErr := v.repo.Runs(v.ctx, q)
	runs = slices.DeleteFunc(runs, func(r *hook.Run) bool {
		return p.Status != pull.IsMerged && (r.Passed || r.Start.Before(p.Created) || r.Event != "pre-merge")
	})
	if p.Head == "" {
		return runs, mergeErr
	}
	own, _, err := v.repo.Runs(v.ctx, hook.Query{Commit: p.Head, Limit: pageSize})
	return append(runs, own...), cmp.Or(mergeErr, err)
}

func commentOnPull(v *visit) (string, error) {
	if v.field("text") == "" {
		return "", fault.New(fault.Invalid, "the comment is empty")
	}
	c, err := v.repo.Comment(v.ctx, v.pullID(), v.field("text"))
	after := ""
	if before := (c.Number - 1) / pageSize * pageSize; before > 0 {
		after = strconv.FormatInt(before, 10)
	}
	return fmt.Sprintf("%s#comment-%d", v.Here("after", after), c.Number), err
}

func approvePull(v *visit) (string, error) {
	_, err := v.repo.Approve(v.ctx, v.pullID(), v.field("seen"))
	return v.done(err, v.Here(), "You have approved this pull request.")
}

func unapprovePull(v *visit) (string, error) {
	_, err := v.repo.Unapprove(v.ctx, v.pullID())
	return v.done(err, v.Here(), "You have taken your approval back.")
}

func (v *visit) changePull(e pull.Edit, offer bool) (string, error) {
	_, err := v.repo.EditPull(v.ctx, v.pullID(), e, offer)
	return v.Here(), err
}

func editPull(v *visit) (string, error) {
	return v.changePull(pull.Edit{Title: new(v.field("title")), Description: new(v.field("description"))}, false)
}

func closePull(v *visit) (string, error) {
	return v.changePull(pull.Edit{Status: pull.IsClosed}, false)
}
func reopenPull(v *visit) (string, error) { return v.changePull(pull.Edit{Status: pull.IsOpen}, false) }
func offerAgain(v *visit) (string, error) { return v.changePull(pull.Edit{}, true) }
