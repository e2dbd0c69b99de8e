package client

import (
	"crypto/md5" // an ETag is an MD5; it guards against accidents only
	"encoding/hex"
	"hash"

	"varve.example/varve/internal/fault"
)

// checksum is written an object's bytes, and compares them with its ETag.
type checksum struct{ hash.Hash }

func newChecksum() checksum { return checksum{md5.New()} }

// check accepts any ETag that is not a plain MD5, as that of a multipart upload.
func (c checksum) check(u URI, etag string) error {
	if sum, err := hex.DecodeString(etag); err == nil && len(sum) == md5.Size && string(sum) != string(c.Sum(nil)) {
		return fault.New(fault.Damaged, "%s was damaged on the way: its MD5 is %x here and %s on the server; copy it again", u, c.Sum(nil), etag)
	}
	return nil
}
