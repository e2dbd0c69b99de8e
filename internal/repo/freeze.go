package repo

import (
	"context"
	"errors"
	"strings"
	"time"

	"varve.example/varve/internal/tree"
)

// Freeze stores a branch's uncommitted changes as a draft on its head, and leaves them as they are. Without any it returns the head.
func (r *Repo) Freeze(ctx context.Context, branch string) (c *Commit, frozen bool, _ error) {
	p := r.newPassage(branch, func(ctx context.Context, l *landing, _ *passage) (*move, error) {
		c = l.head
		return l.record(ctx, Note{Message: frozenMessage + branch}, []tree.Range{{}})
	})
	defer p.close(ctx)
	made, err := p.rehearse(ctx, time.Time{})
	if errors.Is(err, ErrNoChanges) {
		return c, false, nil
	}
	return made.Commit, true, err
}

// The messages of drafts.
const draftMessage, frozenMessage = "Draft", "Uncommitted changes of "

// IsDraft reports whether a commit looks like one.
func (c *Commit) IsDraft() bool {
	return len(c.Parents) == 1 && (c.Message == draftMessage || strings.HasPrefix(c.Message, frozenMessage))
}
