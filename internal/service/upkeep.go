package service

import (
	"context"
	"fmt"
	"strings"

	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/retention"
)

// Retention returns the repository's rules.
func (r *Reader) Retention(ctx context.Context) (retention.Rules, error) {
	if err := r.may(ctx, policy.GetRetention, r.arn(), ""); err != nil {
		return retention.Rules{}, err
	}
	return r.repo.Retention(ctx)
}

// MayEditRetention returns why the caller may not, or nil.
func (r *Reader) MayEditRetention(ctx context.Context) error {
	return r.may(ctx, policy.SetRetention, r.arn(), "")
}

// EditRetention changes the rules. The audit log has stated, which is what the caller sent.
func (w *Writer) EditRetention(ctx context.Context, stated retention.Rules, edit func(*retention.Rules) error) (retention.Rules, error) {
	i := w.intent("set-retention", "").detail(fmt.Sprintf("%.4000s", stated)).needing(policy.SetRetention, w.arn())
	return perform(ctx, i, func(ctx context.Context) (retention.Rules, error) { return w.repo.EditRetention(ctx, edit) })
}

// Collect collects all repositories, and the data of deleted ones.
func (s *Session) Collect(ctx context.Context, o gc.Options) (*gc.Report, error) {
	o.Repo = nil
	return s.collect(ctx, s.intent("collect").needing(policy.Collect, policy.Everything), o)
}

// Collect collects the repository's store.
func (w *Writer) Collect(ctx context.Context, o gc.Options) (*gc.Report, error) {
	i := w.intent("collect", "")
	if _, err := w.governing(ctx, i, func(name string) []need {
		return []need{{policy.Collect, policy.Repository(name)}, {policy.ListObjects, policy.Repository(name)}}
	}); err != nil {
		return nil, err
	}
	o.Repo, o.Sees = w.repo, w.session.lists(ctx)
	return w.session.collect(ctx, i, o)
}

func (s *Session) collect(ctx context.Context, i *intent, o gc.Options) (*gc.Report, error) {
	if o.Lake = s.mayEverywhere(ctx, policy.Collect); o.Grace != nil {
		i.detail("with a grace of " + o.Grace.String())
	}
	return perform(ctx, i, func(ctx context.Context) (*gc.Report, error) { return s.c.Collector.Collect(ctx, o) })
}

// mayEverywhere reports whether a job may go beyond the repository that it is about.
func (s *Session) mayEverywhere(ctx context.Context, action policy.Action) bool {
	return s.decide(ctx, need{action, policy.Everything}, "") == nil
}

// Purge erases paths from all history. The caller must be permitted on each that loses bytes,
// but for the copies in other forks: no fork keeps what its store's eldest repositories let the caller erase.
func (w *Writer) Purge(ctx context.Context, p gc.Purge) (*gc.Purged, error) {
	var how []string
	if p.Recursive {
		how = append(how, "all beneath it")
	}
	if p.AllCopies {
		how = append(how, "all copies")
	}
	i := w.intent("purge", "", p.Path).detail(strings.Join(how, ", and "))
	eldest, err := w.governing(ctx, i, func(name string) []need {
		return []need{{policy.Purge, policy.Object(name, p.Path)}, {policy.ListObjects, policy.Repository(name)}}
	})
	if err != nil {
		return nil, err
	}
	p.Repo, p.Sees, p.Allow = w.repo, w.session.lists(ctx), func(at gc.Place) error {
		if at.Repository != w.Name && !eldest[at.Repository] {
			return nil
		}
		return w.session.decide(ctx, need{policy.Purge, policy.Object(at.Repository, at.Path)}, "")
	}
	return perform(ctx, i, func(ctx context.Context) (*gc.Purged, error) { return w.session.c.Collector.Purge(ctx, p) })
}

// Check looks for damage.
func (r *Reader) Check(ctx context.Context, o gc.Check) (*gc.Checked, error) {
	for _, action := range []policy.Action{policy.CheckRepository, policy.ListObjects} {
		if err := r.may(ctx, action, r.arn(), ""); err != nil {
			return nil, err
		}
	}
	o.Repo, o.Lake = r.repo, r.session.mayEverywhere(ctx, policy.CheckRepository)
	return r.session.c.Collector.Check(ctx, o)
}

// Measure returns the repository's sizes.
func (r *Reader) Measure(ctx context.Context, watch func(gc.Progress)) (*gc.Stats, error) {
	for _, action := range []policy.Action{policy.ReadRepository, policy.ListBranches} {
		if err := r.may(ctx, action, r.arn(), ""); err != nil {
			return nil, err
		}
	}
	return r.session.c.Collector.Measure(ctx, r.repo, r.session.lists(ctx), watch)
}
