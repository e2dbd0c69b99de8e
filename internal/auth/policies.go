package auth

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/policy"
)

const maxPolicy = 256 << 10 // bytes of its row

// Policy is statements under a name. Its row is
//
//	time created | statement...
//	statement: deny (1 byte) | list of actions | bytes resource | uint count | test...
//	test:      bytes operator | bytes key | list of values
type Policy struct {
	Name       string
	Created    time.Time
	Statements []policy.Statement
}

func (p Policy) encode() []byte {
	var w codec.Writer
	w.Time(p.Created)
	for _, s := range p.Statements {
		w.Bool(s.Deny)
		w.Texts(s.Actions)
		w.Text(s.Resource)
		var tests codec.Writer
		var count int64
		for operator, keys := range s.Condition {
			for key, values := range keys {
				tests.Text(operator)
				tests.Text(key)
				tests.Texts(values)
				count++
			}
		}
		w.Uint(count)
		w.Raw(tests)
	}
	return w
}

var policies decoder[Policy] = func(name string, row []byte) (Policy, error) {
	r := codec.NewReader(row)
	p := Policy{Name: name, Created: r.Time()}
	for r.More() {
		s := policy.Statement{Deny: r.Bool(), Actions: r.Texts(), Resource: r.Text(), Condition: map[string]map[string][]string{}}
		for range r.Count() {
			operator, key := r.Text(), r.Text()
			if s.Condition[operator] == nil {
				s.Condition[operator] = map[string][]string{}
			}
			s.Condition[operator][key] = r.Texts()
		}
		p.Statements = append(p.Statements, s)
	}
	return p, r.Done("the row of policy " + name)
}

// PutPolicy adds a policy, or with replace changes the statements of one.
func (d *Directory) PutPolicy(ctx context.Context, name string, statements []policy.Statement, replace bool) (Policy, error) {
	p, n := Policy{name, time.Now(), statements}, Policies.Named(name)
	if size := len(p.encode()); size > maxPolicy {
		return p, fault.New(fault.TooLarge, "invalid statement: a policy may have %d KiB, not %d", maxPolicy>>10, size>>10)
	}
	if err := policy.Check(statements); err != nil {
		return p, err
	}
	err := d.change(ctx, func(tx *kv.Txn) error {
		if !replace {
			return n.insert(ctx, tx, p.encode())
		}
		old, err := policies.get(ctx, tx, n)
		if err != nil {
			return err
		}
		p.Created = old.Created
		tx.Put(n.key(), p.encode())
		return keepAdministrator(ctx, tx)
	})
	return p, err
}

// Policy returns a policy.
func (d *Directory) Policy(ctx context.Context, name string) (Policy, error) {
	return policies.get(ctx, d.db, Policies.Named(name))
}

// Policies returns a page of the policies, and whether more follow.
func (d *Directory) Policies(ctx context.Context, p Page) ([]Policy, bool, error) {
	return policies.list(ctx, d, Policies, p)
}

// EffectivePolicies is Policies for the user p.Of, with those of the user's groups.
func (d *Directory) EffectivePolicies(ctx context.Context, p Page) (page []Policy, more bool, err error) {
	err = d.read(ctx, func(snap kv.Reader) error {
		if _, err := p.Of.row(ctx, snap); err != nil {
			return err
		}
		page, more, err = policies.collect(ctx, snap, effective(ctx, snap, p), p.Limit)
		return err
	})
	return page, more, err
}

// effective yields the policies that apply to the user p.Of, from a page's start on.
// In a transaction it leaves out links that have been removed.
func effective(ctx context.Context, from kv.Reader, p Page) iter.Seq2[Name, error] {
	return func(yield func(Name, error) bool) {
		found := map[string]bool{}
		for holders := []Name{p.Of}; len(holders) > 0; holders = holders[1:] {
			for _, kind := range []Kind{Groups, Policies} {
				for n, err := range stillLinked(ctx, from, holders[0], kind) {
					switch {
					case err != nil:
						yield(n, err)
						return
					case kind == Groups:
						holders = append(holders, n)
					case n.ID > p.After && strings.HasPrefix(n.ID, p.Prefix):
						found[n.ID] = true
					}
				}
			}
		}
		for _, id := range slices.Sorted(maps.Keys(found)) {
			if !yield(Policies.Named(id), nil) {
				return
			}
		}
	}
}

// rulesOf returns what a user may do, and about how much memory that takes.
func rulesOf(ctx context.Context, from kv.Reader, user string) (_ *policy.Set, size int, err error) {
	all, _, err := policies.collect(ctx, from, effective(ctx, from, Page{Of: Users.Named(user)}), -1)
	if err != nil {
		return nil, 0, err
	}
	var statements []policy.Statement
	for _, p := range all {
		statements, size = append(statements, p.Statements...), size+4*len(p.encode())
	}
	rules, err := policy.Compile(user, statements)
	if err != nil { // each was checked before it was stored
		return nil, 0, fault.New(fault.Damaged, "a policy of user %.300s is damaged: %w", user, err)
	}
	return rules, size, nil
}
