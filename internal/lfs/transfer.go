package lfs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
)

func download(q *request) error {
	p := pointer{OID: q.PathValue("oid")}
	if err := p.check(); err != nil {
		return err
	}
	f, err := q.repo.OpenShelved(q.Context(), repo.LFS, p.OID)
	if err != nil {
		return err
	}
	return httpio.Serve(q.out, q.Request, q.log, f)
}

func upload(q *request) error {
	size, err := strconv.ParseInt(q.URL.Query().Get("size"), 10, 64)
	if err != nil {
		return fault.New(fault.Invalid, "an upload must state the object's bytes as ?size=, as the batch's href does")
	}
	p := pointer{q.PathValue("oid"), size}
	if err := p.check(); err != nil {
		return err
	}
	if q.ContentLength >= 0 && q.ContentLength != size {
		return p.mustHaveSize(q.ContentLength)
	}
	hash, rest := sha256.New(), &io.LimitedReader{R: q.Body, N: size + 1}
	return q.repo.Shelve(q.Context(), repo.LFS, p.OID, repo.Body{
		Reader: io.TeeReader(rest, hash),
		Verify: func([]byte) (repo.Checksum, error) {
			sum := repo.Checksum{Algorithm: "SHA256", Sum: hash.Sum(nil)}
			if rest.N == 0 {
				return sum, fault.New(fault.Invalid, "object %s has more than %d bytes", p.OID, size)
			}
			var wrong error
			if got := hex.EncodeToString(sum.Sum); got != p.OID {
				wrong = fault.New(fault.Invalid, "the oid is %s, but the bytes that arrived have the SHA-256 %s", p.OID, got)
			}
			return sum, cmp.Or(p.mustHaveSize(size+1-rest.N), wrong)
		},
	})
}

func verify(q *request) error {
	var p pointer
	if err := q.read(&p); err != nil {
		return err
	}
	if err := p.check(); err != nil {
		return err
	}
	if p.OID != q.PathValue("oid") {
		return fault.New(fault.Invalid, "the oid %s is not the one in the URL", p.OID)
	}
	sizes, err := q.repo.ShelvedSizes(q.Context(), repo.LFS, []string{p.OID})
	switch {
	case err != nil:
		return err
	case sizes[0] < 0:
		return fault.New(fault.NotFound, "object %s is not stored; push it again", p.OID)
	case sizes[0] != p.Size:
		return p.mustHaveSize(sizes[0])
	}
	q.reply(http.StatusOK, p)
	return nil
}
