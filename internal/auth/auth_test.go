package auth

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
)

func TestOnlyTheFirstKeyIsTakenAndItsSecretIsEncrypted(t *testing.T) {
	ctx, key := t.Context(), NewKey()
	db := check.Value(pebblekv.Open(vfs.NewMem(), "kv", slog.New(slog.DiscardHandler)))(t)
	defer func() { check.OK(t, db.Close()) }()
	d := check.Value(NewDirectory(db, check.Noise(1, SecretSize)))(t)

	_, err := d.Bootstrap(ctx, Key{"a/b", "secret"})
	check.Kind(t, err, fault.Invalid, "access key id")
	check.Equal(t, check.Value(d.Bootstrap(ctx, key))(t), true)
	check.Equal(t, check.Value(d.Bootstrap(ctx, Key{"late", "secret"}))(t), false)
	_, _, err = d.Lookup(ctx, "late")
	check.Is(t, err, ErrUnknownKey)
	user, secret, err := d.Lookup(ctx, key.ID)
	check.OK(t, err)
	check.Equal(t, []string{user, secret}, []string{Admin, key.Secret})

	for row, err := range db.Scan(ctx, kv.Range{}) {
		check.OK(t, err)
		check.Equal(t, bytes.Contains(row.Value, []byte(key.Secret)), false)
	}
	_, _, err = check.Value(NewDirectory(db, check.Noise(2, SecretSize)))(t).Lookup(ctx, key.ID)
	check.Kind(t, err, fault.Unauthenticated, "secret.key")
}
