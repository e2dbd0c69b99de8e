package repo

import (
	"encoding/binary"
	"time"

	"varve.example/varve/internal/digest"
)

// slotMark is the byte of a dated token that is zero only in the name of a plain object
// that the server writes, and which no client can therefore be about to link.
const slotMark = 8

// datedToken returns a token that starts with a time.
func datedToken(at time.Time) digest.Token {
	t := digest.NewToken()
	binary.BigEndian.PutUint64(t[:], uint64(at.UnixMicro()))
	t[slotMark] |= 1
	return t
}

func tokenTime(token []byte) time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(token))) }
