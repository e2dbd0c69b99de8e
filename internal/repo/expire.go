package repo

import (
	"context"
	"errors"
	"time"

	"varve.example/varve/internal/audit"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/tree"
)

// IdleBranch is a branch whose lifetime has passed.
type IdleBranch struct {
	Ref
	Since time.Time
	Rule  string
}

// ExpireBranches deletes the branches whose lifetime has passed, unless it is a dry run,
// and tells deleted of each. A hidden or protected branch never expires, nor does one
// with an upload or one of a read-only repository.
func (r *Repo) ExpireBranches(ctx context.Context, now time.Time, dryRun bool, deleted func(IdleBranch)) error {
	rules, err := r.Retention(ctx)
	if err != nil || len(rules.Idle) == 0 || r.ReadOnly {
		return err
	}
	rows := keyspace.Branches.Prefix(r.id[:])
	for row, err := range kv.Paged(ctx, r.c.db, rows) {
		if err != nil {
			return err
		}
		name := string(row.Key[len(rows.Lo):])
		b, err := decodeBranch(name, row.Value)
		if err == nil && !b.hidden && name != r.DefaultBranch && r.Protection.Of(name) == nil && rules.ForIdle(name).Days != retention.Forever {
			var idle *IdleBranch
			if idle, err = r.expireBranch(ctx, name, now, dryRun); idle != nil && err == nil {
				deleted(*idle)
			}
		}
		if err != nil && !errors.Is(err, ErrBranchNotFound) && !errors.Is(err, ErrProtected) {
			return err
		}
	}
	return nil
}

var errDryRun = errors.New("a dry run writes nothing")

// expireBranch goes by the branch's last move, and by when a collection first found
// its uncommitted changes as they are: writes are too frequent to record each one's
// time, and an object's own may be a client's. That is in a row:
//
//	id of the working tree, with all staging rows folded in | time
func (r *Repo) expireBranch(ctx context.Context, name string, now time.Time, dryRun bool) (idle *IdleBranch, err error) {
	staged := func(from kv.Reader, s stage) (bool, error) {
		row, err := first(from.Scan(ctx, r.stagedRange(s.open, tree.Range{})))
		return row != nil || !s.sealed.IsZero(), err
	}
	s, err := r.readStage(ctx, r.c.db, name)
	if err != nil {
		return nil, err
	}
	if unsettled, err := staged(r.c.db, s); err != nil {
		return nil, err
	} else if unsettled && !dryRun {
		if err := r.settleInQueue(ctx, name); err != nil {
			return nil, err
		}
	}
	err = kv.Update(ctx, r.c.db, func(tx *kv.Txn) error {
		idle = nil
		if err := r.mustBeOpen(ctx, tx, name, Deleting); err != nil {
			return err
		}
		s, err := r.readState(ctx, tx, name)
		rules, rulesErr := r.readRetention(ctx, tx)
		row, rowErr := tx.Get(ctx, r.key(keyspace.Idle, s.id[:]))
		written, stagedErr := staged(tx, s.stage)
		uploads := kv.Count{Range: keyspace.Uploads.Prefix(r.id[:], []byte(name+"/"))}
		upload, uploadErr := first(tx.Scan(ctx, uploads.Range))
		if err := errors.Join(err, rulesErr, rowErr, stagedErr, uploadErr); err != nil || written || upload != nil {
			return err
		}
		seen := codec.NewReader(row)
		work, since := seen.ID(), seen.Time()
		if row != nil && seen.Failed() || work != s.work {
			var w codec.Writer
			w.ID(s.work)
			w.Time(now)
			since = now
			tx.Put(r.key(keyspace.Idle, s.id[:]), w)
		}
		if s.moved.After(since) {
			since = s.moved
		}
		if term := rules.ForIdle(name); !term.Days.Covers(since, now) {
			idle = &IdleBranch{Ref{name, s.head}, since, term.Rule}
			r.dropBranch(tx, name, s)
			tx.Batch.Counts = []kv.Count{uploads, {Range: r.stagedRange(s.open, tree.Range{})}}
			event := audit.Event{Operation: "delete-branch", Repository: r.Name, Ref: name, Detail: "by " + term.Rule + "; its head was " + s.head.String()}
			audit.Record(audit.With(ctx, event), tx, digest.ID{})
		}
		if dryRun {
			return errDryRun
		}
		return nil
	})
	if errors.Is(err, errDryRun) {
		err = nil
	}
	return idle, err
}

// ExpireUploads aborts the multipart uploads that have had no part since a time, unless it
// is a dry run, and returns how many there were.
func (r *Repo) ExpireUploads(ctx context.Context, before time.Time, dryRun bool) (n int64, _ error) {
	rows := keyspace.Uploads.Prefix(r.id[:])
	for row, err := range kv.Paged(ctx, r.c.db, rows) {
		var u *Upload
		if err == nil {
			u, err = decodeUpload(uploadAt(row.Key[len(rows.Lo):]), row.Value)
		}
		if err != nil {
			return n, err
		}
		if u.Started.After(before) {
			continue
		}
		err = kv.Update(ctx, r.c.db, func(tx *kv.Txn) error {
			_, err := r.readUpload(ctx, tx, u.UploadRef)
			parts, endErr := r.endUpload(ctx, tx, u.UploadRef)
			for _, p := range parts {
				if p.Modified.After(before) {
					return ErrUploadNotFound // among the abandoned
				}
			}
			if err = errors.Join(err, endErr); err == nil && dryRun {
				return errDryRun
			}
			event := audit.Event{Operation: "abort-upload", Repository: r.Name, Ref: u.Branch, Targets: []string{u.Path}, Detail: "it was abandoned"}
			audit.Record(audit.With(ctx, event), tx, digest.ID{})
			return err
		})
		if err == nil || errors.Is(err, errDryRun) {
			n++
		} else if !errors.Is(err, ErrUploadNotFound) {
			return n, err
		}
	}
	return n, nil
}
