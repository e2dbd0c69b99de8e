package store

import (
	"context"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// Spare makes tx keep a running collection from removing anything more. Unlike Interrupt it lets
// the run end well, so that one repository of a store cannot break off another's purge.
func (s Store) Spare(ctx context.Context, tx *kv.Txn) error {
	return s.Keep(ctx, tx, Item{Kind: StoreKind})
}

// Stay is a lease under which no sentence is carried out, for a writer who relies on more than it
// could leave roots for. A collection that begins while it stands removes nothing, even after its
// end, and nor does the one that is running when it begins. Like any lease, Sweep may end it.
type Stay struct {
	s  Store
	id digest.Token
}

// Stay names one, whether or not it stands.
func (s Store) Stay(id digest.Token) Stay { return Stay{s, id} }

func (y Stay) key() []byte { return y.s.leaseKey(&lease{id: y.id}, nil) }

func (y Stay) put(tx *kv.Txn) {
	y.s.renew(tx, &lease{id: y.id, packs: map[digest.Token]bool{}, since: 1}) // no sentence is older
}

// Begin makes it stand once tx commits.
func (y Stay) Begin(ctx context.Context, tx *kv.Txn) error {
	y.put(tx)
	return y.s.Spare(ctx, tx)
}

// Stands reports whether it does, and makes tx depend on that.
func (y Stay) Stands(ctx context.Context, tx *kv.Txn) (bool, error) {
	row, err := tx.Get(ctx, y.key())
	return row != nil, err
}

// Renew extends it in tx, which commits only if it has stood all along.
func (y Stay) Renew(ctx context.Context, tx *kv.Txn) error {
	stands, err := y.Stands(ctx, tx)
	if y.put(tx); !stands && err == nil {
		return fault.New(fault.Unavailable, "it stood still for so long that it was given up; try again")
	}
	return err
}

// End lifts it in tx.
func (y Stay) End(tx *kv.Txn) { tx.Delete(y.key()) }
