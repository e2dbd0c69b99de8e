package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/fault"
)

// Purpose says what a token is for, so that none passes for another. It is also
// what errors call the token.
type Purpose string

// Sign returns a token that any server with the same secret accepts until it
// expires. Its holder can read the payload. In URL-safe base64 it is
//
//	HMAC-SHA-256 of the purpose and the rest | time it expires | payload
func (d *Directory) Sign(purpose Purpose, expires time.Time, payload []byte) string {
	var body codec.Writer
	body.Time(expires)
	body.Raw(payload)
	return base64.RawURLEncoding.EncodeToString(append(d.mac(purpose, body), body...))
}

func (d *Directory) mac(purpose Purpose, body []byte) []byte {
	h := hmac.New(sha256.New, d.signingKey)
	h.Write([]byte(purpose + "\x00"))
	h.Write(body)
	return h.Sum(nil)
}

// Verify returns a reader of a token's payload.
func (d *Directory) Verify(purpose Purpose, token string) (*codec.Reader, error) {
	data, err := base64.RawURLEncoding.Strict().DecodeString(token)
	if err != nil || len(data) < sha256.Size || !hmac.Equal(data[:sha256.Size], d.mac(purpose, data[sha256.Size:])) {
		return nil, fault.New(fault.Unauthenticated, "the %s is not one that this server issued", purpose)
	}
	r := codec.NewReader(data[sha256.Size:])
	if expires := r.Time(); time.Now().After(expires) {
		return nil, fault.New(fault.Unauthenticated, "the %s expired at %s", purpose, expires.Format(time.RFC3339))
	}
	return r, nil
}

// Seal returns a mark of some bytes that only a server with the same secret can make. It never expires.
func (d *Directory) Seal(purpose Purpose, body []byte) string {
	return base64.RawURLEncoding.EncodeToString(d.mac(purpose, body))
}
