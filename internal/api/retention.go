package api

import (
	"context"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/retention"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) retentionRoutes() {
	const own, current, old = repoPath + "/settings/retention", repoPath + "/settings/gc_rules", repoPath + "/gc/rules"
	reads(a, op{"GET", own, "getRetention", "Get all retention rules", 200}, getRetention)
	writes(a, op{"PUT", own, "setRetention", "Replace all retention rules", 200}, setRetention)
	reads(a, op{"GET", current, "getGCRules", "Get the default retention and that of branches", 200}, getGCRules)
	writes(a, op{"PUT", current, "setGCRules", "Replace the default retention and that of branches", 204}, setGCRules)
	writes(a, op{"DELETE", current, "deleteGCRules", "Remove all retention rules", 204}, deleteGCRules)
	reads(a, op{"GET", old, "internalGetGarbageCollectionRules", "The older form of getGCRules", 200}, getGCRules)
	writes(a, op{"POST", old, "internalSetGarbageCollectionRules", "The older form of setGCRules", 204}, setGCRules)
	writes(a, op{"DELETE", old, "internalDeleteGarbageCollectionRules", "The older form of deleteGCRules", 204}, deleteGCRules)
	reads(a, op{"GET", old + "/set_allowed", "setGarbageCollectionRulesPreflight", "Ask whether the caller may set retention rules", 204},
		func(ctx context.Context, r *service.Reader, _ *InRepo) (*none, error) {
			return nil, r.MayEditRetention(ctx)
		})
}

func versionOf(r retention.Rules) string { return digest.Of(r.Encode()).String()[:16] }

func toDays(d retention.Days) *int64 {
	if d == retention.Forever {
		return nil
	}
	return (*int64)(&d)
}

func fromDays(d *int64) retention.Days {
	if d == nil {
		return retention.Forever
	}
	return retention.Days(*d)
}

func toRetention(r retention.Rules) wire.Retention {
	rule := func(r retention.Rule) wire.RetentionRule {
		return wire.RetentionRule{Match: r.Match, Days: toDays(r.Days)}
	}
	return wire.Retention{
		DefaultDays: toDays(r.Default), Branches: mapped(r.Branches, rule), Prefixes: mapped(r.Prefixes, rule), Idle: mapped(r.Idle, rule),
		Version: versionOf(r),
	}
}

func getRetention(ctx context.Context, r *service.Reader, _ *InRepo) (*reply[wire.Retention], error) {
	rules, err := r.Retention(ctx)
	return replyWith(toRetention(rules)), err
}

func setRetention(ctx context.Context, w *service.Writer, in *settingsInput[wire.Retention]) (*reply[wire.Retention], error) {
	rule := func(r wire.RetentionRule) retention.Rule {
		return retention.Rule{Match: r.Match, Days: fromDays(r.Days)}
	}
	b := in.Body
	stated := retention.Rules{Default: fromDays(b.DefaultDays), Branches: mapped(b.Branches, rule), Prefixes: mapped(b.Prefixes, rule), Idle: mapped(b.Idle, rule)}
	rules, err := w.EditRetention(ctx, stated, func(r *retention.Rules) error {
		if b.Version != "" && b.Version != versionOf(*r) {
			return fault.New(fault.Precondition, "the retention rules have changed since they were read; look at them, and try again")
		}
		*r = stated
		return nil
	})
	return replyWith(toRetention(rules)), err
}

func getGCRules(ctx context.Context, r *service.Reader, _ *InRepo) (*reply[wire.GCRules], error) {
	rules, err := r.Retention(ctx)
	if err == nil && rules.IsNone() {
		err = fault.New(fault.NotFound, "garbage collection rules not found: %s keeps all that its refs lead to", r.Name)
	}
	return replyWith(wire.GCRules{DefaultDays: int64(rules.Default), Branches: mapped(rules.Branches, func(r retention.Rule) wire.GCBranchRule {
		return wire.GCBranchRule{Branch: r.Match, Days: int64(r.Days)}
	})}), err
}

// setGCRules leaves the rules that lakeFS's clients cannot see.
func setGCRules(ctx context.Context, w *service.Writer, in *settingsInput[wire.GCRules]) (*none, error) {
	days := func(n int64) retention.Days { return min(retention.Days(n), retention.Forever) }
	stated := retention.Rules{Default: days(in.Body.DefaultDays), Branches: mapped(in.Body.Branches, func(r wire.GCBranchRule) retention.Rule {
		return retention.Rule{Match: r.Branch, Days: days(r.Days)}
	})}
	_, err := w.EditRetention(ctx, stated, func(r *retention.Rules) error {
		r.Default, r.Branches = stated.Default, stated.Branches
		return nil
	})
	return nil, err
}

func deleteGCRules(ctx context.Context, w *service.Writer, _ *bareSettings) (*none, error) {
	_, err := w.EditRetention(ctx, retention.None(), func(r *retention.Rules) error {
		*r = retention.None()
		return nil
	})
	return nil, err
}

// bareSettings is settingsInput without a body.
type bareSettings struct{ InRepo }

func (bareSettings) forced() bool { return true }
