package sign

import (
	"bufio"
	"cmp"
	"errors"
	"hash"
	"io"
	"strconv"
	"strings"

	"varve.example/varve/internal/s3/s3err"
)

// maxTrailerLines bounds what follows the last chunk. The buffer of the
// chunkReader bounds each line, at 4 KiB.
const maxTrailerLines = 16

var errIncomplete = s3err.IncompleteBody.New("The aws-chunked body is malformed or was cut short.")

// chunkReader decodes an aws-chunked body:
//
//	size in hexadecimal [";chunk-signature=" signature] CRLF data CRLF
//	...
//	"0" [";chunk-signature=" signature] CRLF
//	name ":" value CRLF ...
//	["x-amz-trailer-signature:" signature CRLF]
//	CRLF
//
// It holds no chunk in memory: a signature is checked as its chunk ends.
type chunkReader struct {
	in      *bufio.Reader
	payload *Payload
	// chain and hash are nil if the chunks are not signed.
	chain         *chain
	hash          hash.Hash
	signedTrailer bool

	open      bool  // a chunk has begun
	left      int64 // of its data
	signature string
	total     int64
	err       error
}

func (c *chunkReader) Read(p []byte) (n int, _ error) {
	if c.left == 0 && c.err == nil {
		c.err = c.nextChunk()
	}
	if c.err != nil {
		return 0, c.err
	}
	n, c.err = c.in.Read(p[:min(int64(len(p)), c.left)])
	if c.left -= int64(n); c.hash != nil {
		c.hash.Write(p[:n])
	}
	if errors.Is(c.err, io.EOF) {
		c.err = errIncomplete
	}
	return n, c.err
}

// line reads one line. At the end of the body it returns io.EOF.
func (c *chunkReader) line() (string, error) {
	line, err := c.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) || errors.Is(err, io.EOF) && len(line) > 0 {
		return "", errIncomplete
	}
	return strings.TrimRight(string(line), "\r\n"), err
}

// neededLine reads a line that the body must have.
func (c *chunkReader) neededLine() (string, error) {
	line, err := c.line()
	if errors.Is(err, io.EOF) {
		err = errIncomplete
	}
	return line, err
}

func (c *chunkReader) verifyChunk() error {
	if c.chain == nil {
		return nil
	}
	defer c.hash.Reset()
	return c.chain.next("AWS4-HMAC-SHA256-PAYLOAD", emptyHash+"\n"+hexSum(c.hash), c.signature)
}

// nextChunk ends the open chunk and begins another, or returns io.EOF.
func (c *chunkReader) nextChunk() error {
	if c.open {
		if rest, err := c.neededLine(); err != nil || rest != "" {
			return cmp.Or[error](err, errIncomplete)
		}
		if err := c.verifyChunk(); err != nil {
			return err
		}
	}
	line, err := c.neededLine()
	if err != nil {
		return err
	}
	digits, extension, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(digits, 16, 48)
	if err != nil {
		return errIncomplete
	}
	c.open, c.left, c.signature = true, int64(size), strings.TrimPrefix(extension, "chunk-signature=")
	c.total += c.left
	if want := c.payload.Length; want >= 0 && (c.total > want || size == 0 && c.total < want) {
		return s3err.IncompleteBody.New("The chunks do not add up to x-amz-decoded-content-length, %d.", want)
	}
	if size > 0 {
		return nil
	}
	if err := c.verifyChunk(); err != nil {
		return err
	}
	return c.trailer()
}

// trailer reads to the end of the body. Empty lines mean nothing in it, as some
// clients put one after each value.
func (c *chunkReader) trailer() error {
	var signature string
	for range maxTrailerLines {
		line, err := c.line()
		name, value, isField := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); {
		case errors.Is(err, io.EOF) && c.signedTrailer:
			return cmp.Or(c.chain.next("AWS4-HMAC-SHA256-TRAILER", hexSum(c.hash), signature), io.EOF)
		case err != nil:
			return err
		case line == "":
		case !isField || c.chain != nil && !c.signedTrailer:
			return s3err.MalformedTrailer.New("The body has something after its last chunk that is not a declared trailer.")
		case strings.EqualFold(name, "x-amz-trailer-signature"):
			signature = value
		default:
			if c.payload.Trailer.Add(name, value); c.hash != nil {
				c.hash.Write([]byte(name + ":" + value + "\n"))
			}
		}
	}
	return s3err.MalformedTrailer.New("The trailer has over %d lines.", maxTrailerLines)
}
