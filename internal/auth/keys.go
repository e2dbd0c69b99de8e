package auth

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// Key is a pair of credentials. It serves every protocol.
type Key struct {
	ID, Secret string // the secret is set only in a new key
	Created    time.Time
}

// NewKey returns a random key, shaped like Amazon's.
func NewKey() Key {
	secret := make([]byte, 30)
	_, _ = rand.Read(secret) // documented never to fail
	// Without "/" and "+", which break the URLs and files that people paste keys into.
	text := base64.RawURLEncoding.EncodeToString(secret)
	return Key{"VRVA" + rand.Text()[:16], strings.NewReplacer("-", "v", "_", "V").Replace(text), time.Now()}
}

// An id has none of the characters that signatures and Basic authentication
// use as separators.
var keyID = regexp.MustCompile(`^[\w.@+=-]{1,128}$`)

func (k Key) check() error {
	if !keyID.MatchString(k.ID) {
		return fault.New(fault.Invalid, "invalid access_key_id: it must have 1 to 128 letters, digits and _ . @ + = -")
	}
	if k.Secret == "" || len(k.Secret) > 1024 {
		return fault.New(fault.Invalid, "invalid secret_access_key: it must have 1 to 1,024 bytes")
	}
	return nil
}

// storedKey is a key's row. Signatures can only be checked with the secret
// itself, so that is encrypted and not hashed.
//
//	token | bytes user | time created | bytes (nonce | AES-256-GCM of the secret, bound to id and user)
type storedKey struct {
	Key
	token  digest.Token // tells it from earlier keys of its id
	user   string
	sealed []byte
}

func (k storedKey) binding() []byte { return []byte(k.ID + "\x00" + k.user) }

func (k storedKey) encode() []byte {
	var w codec.Writer
	w.Token(k.token)
	w.Text(k.user)
	w.Time(k.Created)
	w.Bytes(k.sealed)
	return w
}

var keys decoder[storedKey] = func(id string, row []byte) (k storedKey, _ error) {
	r := codec.NewReader(row)
	k.ID, k.token, k.user, k.Created, k.sealed = id, r.Token(), r.Text(), r.Time(), r.Bytes()
	return k, r.Done("the row of access key " + id)
}

func (d *Directory) putKey(ctx context.Context, tx *kv.Txn, user string, key Key) error {
	if err := key.check(); err != nil {
		return err
	}
	k := storedKey{Key: Key{ID: key.ID, Created: time.Now()}, token: digest.NewToken(), user: user}
	k.sealed = d.cipher.Seal(nil, nil, []byte(key.Secret), k.binding())
	return Keys.Named(key.ID).insert(ctx, tx, k.encode())
}

// AddKey gives a user a key.
func (d *Directory) AddKey(ctx context.Context, user string, key Key) error {
	return d.change(ctx, func(tx *kv.Txn) error {
		if err := d.putKey(ctx, tx, user, key); err != nil {
			return err
		}
		return give(ctx, tx, Users.Named(user), Keys.Named(key.ID))
	})
}

// Key returns one of a user's keys, without its secret.
func (d *Directory) Key(ctx context.Context, user, id string) (Key, error) {
	if err := mustHold(ctx, d.db, Users.Named(user), Keys.Named(id)); err != nil {
		return Key{}, err
	}
	k, err := keys.get(ctx, d.db, Keys.Named(id))
	return k.Key, err
}

// Keys returns a page of the keys of the user p.Of, without their secrets.
func (d *Directory) Keys(ctx context.Context, p Page) (page []Key, more bool, err error) {
	stored, more, err := keys.list(ctx, d, Keys, p)
	for _, k := range stored {
		page = append(page, k.Key)
	}
	return page, more, err
}
