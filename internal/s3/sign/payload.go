package sign

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"strconv"
	"strings"

	"varve.example/varve/internal/s3/s3err"
)

// The values of x-amz-content-sha256, beside a hash.
const (
	unsignedPayload  = "UNSIGNED-PAYLOAD"
	signedChunks     = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedTrailer    = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
	unsignedTrailer  = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	decodedLengthKey = "X-Amz-Decoded-Content-Length"
)

// Payload is what a request's body carries. Its bytes are proved only once Read
// has returned io.EOF, so nothing may rely on them before.
type Payload struct {
	io.Reader
	// Length is the number of bytes that it must have, or -1 if not stated.
	Length int64
	// Trailer is filled when Read returns io.EOF.
	Trailer http.Header
}

// Payload returns the body of a request whose signature has been verified.
func (s *Signature) Payload() (*Payload, error) {
	r, mode := s.request, s.payload
	if mode == unsignedPayload {
		// Where the signature does not cover it, the header still says how to read the body.
		mode = cmp.Or(r.Header.Get("X-Amz-Content-Sha256"), mode)
	}
	p := &Payload{Reader: r.Body, Length: r.ContentLength}
	switch {
	case mode == unsignedTrailer, (mode == signedChunks || mode == signedTrailer) && s.chain.key != nil:
		length, err := strconv.ParseUint(r.Header.Get(decodedLengthKey), 10, 63)
		if p.Length = int64(length); err != nil && r.Header.Get(decodedLengthKey) != "" {
			return nil, s3err.InvalidArgument.New("x-amz-decoded-content-length must be a number of bytes.")
		} else if err != nil {
			p.Length = -1
		}
		p.Trailer = http.Header{}
		c := &chunkReader{in: bufio.NewReader(r.Body), payload: p, signedTrailer: mode == signedTrailer}
		if p.Reader = c; mode != unsignedTrailer {
			c.chain, c.hash = &s.chain, sha256.New()
		}
	case strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") && r.Header.Get(decodedLengthKey) != "":
		// Storing it as it comes would store the framing too.
		return nil, s3err.InvalidRequest.New("An aws-chunked body needs a STREAMING-* value in x-amz-content-sha256, and signed chunks need Signature Version 4.")
	case mode != unsignedPayload:
		if want, err := hex.DecodeString(mode); err != nil || len(want) != sha256.Size {
			return nil, s3err.InvalidArgument.New("x-amz-content-sha256 must be a SHA-256 in hexadecimal, %s, %s, %s or %s.", unsignedPayload, unsignedTrailer, signedChunks, signedTrailer)
		}
		p.Reader = &hashedReader{r.Body, sha256.New(), strings.ToLower(mode)}
	}
	return p, nil
}

func hexSum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)) }

// hashedReader reads a body whose SHA-256 is signed.
type hashedReader struct {
	in   io.Reader
	hash hash.Hash
	want string
}

func (r *hashedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	r.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && hexSum(r.hash) != r.want {
		err = s3err.XAmzContentSHA256Mismatch.New("The body's SHA-256 is not the one in x-amz-content-sha256.")
	}
	return n, err
}
