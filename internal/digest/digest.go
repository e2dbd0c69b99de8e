// Package digest has the two kinds of name that stored things carry: the
// SHA-256 of what is immutable, and a random token for everything else.
package digest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// Size is the length of an ID in bytes.
const Size = sha256.Size

// ID is a SHA-256. The zero ID stands for "none".
type ID [Size]byte

// Of returns the ID of data.
func Of(data []byte) ID { return sha256.Sum256(data) }

// Parse reads 64 lower-case hexadecimal digits.
func Parse(s string) (ID, bool) {
	var id ID
	ok := parseHex(id[:], s)
	return id, ok
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether id stands for "none".
func (id ID) IsZero() bool { return id == ID{} }

// Token is a random name that is never used twice.
type Token [16]byte

// NewToken returns a fresh Token.
func NewToken() Token {
	var t Token
	_, _ = rand.Read(t[:]) // documented never to fail
	return t
}

// ParseToken reads 32 lower-case hexadecimal digits.
func ParseToken(s string) (Token, bool) {
	var t Token
	ok := parseHex(t[:], s)
	return t, ok
}

func (t Token) String() string { return hex.EncodeToString(t[:]) }

// IsZero reports whether t stands for "none".
func (t Token) IsZero() bool { return t == Token{} }

// IsHex reports whether s consists of lower-case hexadecimal digits only.
func IsHex(s string) bool {
	for _, c := range []byte(s) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return true
}

func parseHex(dst []byte, s string) bool {
	if len(s) != 2*len(dst) || !IsHex(s) {
		return false
	}
	_, err := hex.Decode(dst, []byte(s))
	return err == nil
}
