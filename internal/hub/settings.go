package hub

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

func showProtection(v *visit) (any, error) {
	v.Title = "Protection"
	p, err := v.repo.Protection(v.ctx)
	return p.Rules, err
}

// editRule removes the rule of a pattern, and adds any others.
func (v *visit) editRule(stated, pattern string, others ...repo.Rule) error {
	_, err := v.repo.EditProtection(v.ctx, stated, func(p *repo.Protection) error {
		p.Rules = append(slices.DeleteFunc(slices.Clone(p.Rules), func(r repo.Rule) bool { return r.Pattern == pattern }), others...)
		return nil
	})
	return err
}

func protect(v *visit) (string, error) {
	approvals, err := strconv.ParseInt(cmp.Or(v.field("approvals"), "0"), 10, 64)
	if err != nil {
		return "", fault.New(fault.Invalid, "invalid number of approvals %.40q", v.field("approvals"))
	}
	rule := repo.Rule{Pattern: v.field("pattern"), PullRequest: v.field("pull") != "" || approvals > 0, Approvals: approvals}
	return v.done(v.editRule(fmt.Sprintf("add %+v", rule), rule.Pattern, rule), v.Here(), "Protected %s.", rule.Pattern)
}

func unprotect(v *visit) (string, error) {
	pattern := v.text("rule")
	return v.done(v.editRule("remove "+pattern, pattern), v.Here(), "Removed the rule for %s.", pattern)
}

func showRetention(v *visit) (any, error) {
	v.Title = "Retention"
	rules, err := v.repo.Retention(v.ctx)
	data := struct {
		retention.Rules
		Days string // the default, as its field has it
	}{Rules: rules}
	if rules.Default != retention.Forever {
		data.Days = strconv.FormatInt(int64(rules.Default), 10)
	}
	return data, err
}

// editRetention works out all new rules first, so that the audit log has them whole.
func (v *visit) editRetention(edit func(r *retention.Rules, ofKind *[]retention.Rule, days retention.Days)) (string, error) {
	days := retention.Forever
	if typed := v.field("days"); typed != "" {
		n, err := strconv.ParseInt(typed, 10, 64)
		if days = retention.Days(n); err != nil || days > retention.MaxDays {
			return "", fault.New(fault.Invalid, "invalid number of days %.40q: give up to %d, or none for ever", typed, retention.MaxDays)
		}
	}
	rules, err := v.repo.Retention(v.ctx)
	if err != nil {
		return "", err
	}
	read, ofKind := rules.Encode(), cmp.Or(map[string]*[]retention.Rule{"prefix": &rules.Prefixes, "idle": &rules.Idle}[v.field("kind")], &rules.Branches)
	*ofKind = slices.DeleteFunc(slices.Clone(*ofKind), func(r retention.Rule) bool { return v.r.PostForm.Has("match") && r.Match == v.text("match") })
	edit(&rules, ofKind, days)
	_, err = v.repo.EditRetention(v.ctx, rules, func(r *retention.Rules) error {
		if !bytes.Equal(r.Encode(), read) {
			return fault.New(fault.Precondition, "someone else has just changed the rules; look at them, and try again")
		}
		*r = rules
		return nil
	})
	return v.done(err, v.Here(), "Saved the rules. The next collection applies them.")
}

func setDefaultRetention(v *visit) (string, error) {
	return v.editRetention(func(r *retention.Rules, _ *[]retention.Rule, days retention.Days) { r.Default = days })
}

func addRetention(v *visit) (string, error) {
	return v.editRetention(func(_ *retention.Rules, ofKind *[]retention.Rule, days retention.Days) {
		*ofKind = append(*ofKind, retention.Rule{Match: v.text("match"), Days: days})
	})
}

func removeRetention(v *visit) (string, error) {
	return v.editRetention(func(*retention.Rules, *[]retention.Rule, retention.Days) {})
}

func showStorage(v *visit) (any, error) {
	v.Title = "Storage"
	stats, err := v.repo.Measure(v.ctx, func(gc.Progress) {})
	if err != nil {
		return nil, err
	}
	saved := max(stats.Logical-stats.Stored, 0)
	return struct {
		*gc.Stats
		Saved   int64
		Percent int
	}{stats, saved, int(100 * float64(saved) / float64(max(stats.Logical, 1)))}, nil
}
