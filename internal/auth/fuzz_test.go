package auth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv/kvtest"
	"varve.example/varve/internal/policy"
)

var someTime = time.UnixMicro(1772366400123456).UTC()

func (decode decoder[T]) format(encode func(T) []byte, seeds ...T) check.Format[T] {
	return check.Format[T]{Decode: func(row []byte) (T, error) { return decode("ana", row) }, Encode: encode, Seeds: seeds}
}

var somePolicy = Policy{"ana", someTime, []policy.Statement{
	{Actions: []string{"fs:*"}, Resource: "*", Condition: map[string]map[string][]string{}},
	{Deny: true, Actions: []string{"fs:WriteObject"}, Resource: "*", Condition: map[string]map[string][]string{"IpAddress": {"SourceIp": {"10.0.0.0/8"}}}},
}}

func FuzzRows(f *testing.F) {
	check.Fuzz(f,
		users.format(User.encode, User{"ana", someTime, "Ana", "ana@example.com", "subject", digest.Token{1}}),
		groups.format(Group.encode, Group{"ana", "Analysts", someTime}),
		policies.format(Policy.encode, somePolicy),
		keys.format(storedKey.encode, storedKey{Key{ID: "ana", Created: someTime}, digest.Token{1}, "ana", check.Noise(1, 40)}),
	)
}

// FuzzIdentity looks a key up in a directory with one row added or replaced. That
// follows links, decrypts the secret and compiles the policies.
func FuzzIdentity(f *testing.F) {
	sound, secret := kvtest.Rows{}, check.Noise(1, SecretSize)
	d, ctx := check.Value(NewDirectory(sound, secret))(f), context.Background()
	check.OK(f, d.SetUp(ctx, "ana", Key{ID: "key", Secret: "secret"}))
	check.Value(d.PutPolicy(ctx, "own", somePolicy.Statements, false))(f)
	check.OK(f, d.Link(ctx, Users.Named("ana"), Policies.Named("own")))
	for key, value := range sound {
		f.Add([]byte(key), value)
	}
	f.Add(linkKey(Users.Named("ana"), Groups.Named("ana")), []byte{})
	f.Fuzz(func(t *testing.T, key, value []byte) {
		db := maps.Clone(sound)
		db[string(key)] = value
		switch identity, err := check.Value(NewDirectory(db, secret))(t).ByKey(ctx, "key"); {
		case err == nil:
			check.Equal(t, []string{identity.User.Name, identity.Secret}, []string{"ana", "secret"})
		case fault.KindOf(err) != fault.Unauthenticated:
			check.Kind(t, err, fault.Damaged)
		}
	})
}

func FuzzToken(f *testing.F) {
	const purpose = "login token"
	d := check.Value(NewDirectory(nil, check.Noise(1, SecretSize)))(f)
	verify := func(token []byte) (Principal, error) {
		r, err := d.Verify(purpose, string(token))
		if err != nil {
			return Principal{}, err
		}
		p := ReadPrincipal(r)
		return p, r.Done("the payload")
	}
	sign := func(p Principal) []byte {
		var w codec.Writer
		p.Append(&w)
		return []byte(d.Sign(purpose, someTime.AddDate(1000, 0, 0), w))
	}
	seeds := []Principal{{Keys.Named("key"), digest.Token{1}}}
	check.Fuzz(f,
		check.Format[Principal]{
			Decode: verify, Encode: sign, Seeds: seeds, Kinds: []fault.Kind{fault.Unauthenticated},
			Bad: []string{"", d.Sign(purpose, time.Unix(1, 0), nil), d.Sign("other", someTime.AddDate(1000, 0, 0), nil)},
		},
		check.Format[Principal]{ // behind a signature that matches
			Decode: func(body []byte) (Principal, error) {
				return verify(base64.RawURLEncoding.AppendEncode(nil, append(d.mac(purpose, body), body...)))
			},
			Encode: func(p Principal) []byte {
				return check.Must(base64.RawURLEncoding.AppendDecode(nil, sign(p)))[sha256.Size:]
			},
			Seeds: seeds,
			Kinds: []fault.Kind{fault.Unauthenticated, fault.Damaged},
		},
	)
}
