package auth

import (
	"context"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/policy"
)

var (
	// ErrUnknownKey means that no user has the access key.
	ErrUnknownKey = fault.New(fault.Unauthenticated, "the access key id is not known")
	errRevoked    = fault.New(fault.Unauthenticated, "the user or the access key that this was issued for has been deleted")
)

// Principal is the key or the user that someone logged in as. A token holds one,
// and so lasts no longer than that very key or user.
type Principal struct {
	Name
	token digest.Token
}

// Append adds the principal to a token's payload.
func (p Principal) Append(w *codec.Writer) {
	w.Byte(byte(p.Kind))
	w.Text(p.ID)
	w.Token(p.token)
}

// ReadPrincipal undoes Append.
func ReadPrincipal(r *codec.Reader) Principal {
	return Principal{Name{Kind(r.Byte()), r.Text()}, r.Token()}
}

// Identity is a caller as the directory has them now. It is shared, and must not
// be modified.
type Identity struct {
	Principal
	User   User
	Rules  *policy.Set
	Secret string // if the principal is a key
}

type identityKey struct {
	version string
	name    Name
}

// ByKey returns the holder of an access key. The caller must still check the secret.
func (d *Directory) ByKey(ctx context.Context, id string) (*Identity, error) {
	identity, err := d.identify(ctx, Keys.Named(id))
	if fault.KindOf(err) == fault.NotFound {
		return nil, ErrUnknownKey
	}
	return identity, err
}

// ByUser returns a user's identity. It proves nothing about who asks.
func (d *Directory) ByUser(ctx context.Context, name string) (*Identity, error) {
	return d.identify(ctx, Users.Named(name))
}

// Resume returns the identity of someone who logged in earlier.
func (d *Directory) Resume(ctx context.Context, p Principal) (*Identity, error) {
	identity, err := d.identify(ctx, p.Name)
	if fault.KindOf(err) == fault.NotFound || err == nil && (identity.Principal != p || p.Kind != Users && p.Kind != Keys) {
		return nil, errRevoked
	}
	return identity, err
}

// identify costs one read while the directory stays the same.
func (d *Directory) identify(ctx context.Context, n Name) (identity *Identity, _ error) {
	version, err := d.db.Get(ctx, keyspace.Access.Key())
	if err != nil {
		return nil, err
	}
	key := identityKey{string(version), n}
	if identity, ok := d.identities.Get(key); ok {
		return identity, nil
	}
	// The snapshot may be newer than the version, which then is never asked for again.
	err = d.read(ctx, func(snap kv.Reader) (err error) {
		identity = &Identity{Principal: Principal{Name: n}}
		user := n.ID
		if n.Kind == Keys {
			if user, err = d.openKey(ctx, snap, identity); err != nil {
				return err
			}
		}
		if identity.User, err = users.get(ctx, snap, Users.Named(user)); err != nil {
			return err
		}
		if n.Kind == Users {
			identity.token = identity.User.token
		}
		var size int
		if identity.Rules, size, err = rulesOf(ctx, snap, user); err == nil {
			d.identities.Add(key, identity, 1024+size)
		}
		return err
	})
	return identity, err
}

// openKey fills in what an identity has from its key, and returns the key's user.
func (d *Directory) openKey(ctx context.Context, from kv.Reader, identity *Identity) (string, error) {
	k, err := keys.get(ctx, from, identity.Name)
	if err != nil {
		return "", err
	}
	secret, err := d.cipher.Open(nil, nil, k.sealed, k.binding())
	if err != nil {
		return "", fault.New(fault.Unauthenticated, "the access key was stored under another server secret; ask for a new key")
	}
	identity.token, identity.Secret = k.token, string(secret)
	return k.user, nil
}
