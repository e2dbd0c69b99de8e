package s3

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"hash"
	"io"
	"net/http"
	"strconv"
	"strings"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/checksum"
	"varve.example/varve/internal/s3/s3err"
)

// digests is what a request says that its body's sums are.
type digests struct {
	md5       []byte
	algorithm *checksum.Algorithm // to compute; nil for none
	sum       []byte              // what it must come to, if a header says
	inTrailer bool                // the trailer is to say
	trailer   http.Header         // filled once the body is read
}

// algorithmNamed returns nil for an empty name.
func algorithmNamed(name string) (*checksum.Algorithm, error) {
	a := checksum.Named(name)
	if a == nil && name != "" {
		return nil, s3err.InvalidRequest.New("The checksum algorithm %.40q is not supported; use CRC32, CRC32C, CRC64NVME, SHA1, SHA256, SHA512 or MD5.", name)
	}
	return a, nil
}

func decodeSum(a *checksum.Algorithm, text string) ([]byte, error) {
	sum, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(sum) != a.Size {
		return nil, s3err.InvalidRequest.New("The value for x-amz-checksum-%s is invalid: it must be %d bytes in base64.", strings.ToLower(a.Name), a.Size)
	}
	return sum, nil
}

var errSeveralChecksums = s3err.InvalidRequest.New("Expecting a single x-amz-checksum- header or trailer. Multiple checksum types are not allowed.")

// checksumHeader returns the one x-amz-checksum-ALGORITHM header, if there is one.
func checksumHeader(h http.Header) (a *checksum.Algorithm, value string, err error) {
	for header := range h {
		name, ok := strings.CutPrefix(header, checksum.HeaderPrefix)
		if !ok || name == "Algorithm" || name == "Type" || name == "Mode" {
			continue
		}
		if a != nil {
			return nil, "", errSeveralChecksums
		}
		if a, err = algorithmNamed(name); err != nil {
			return nil, "", err
		}
		value = h.Get(header)
	}
	return a, value, nil
}

// contentMD5 returns the digests with the Content-MD5 header alone.
func (r *request) contentMD5() (d *digests, err error) {
	d = &digests{trailer: r.payload.Trailer}
	if values := r.Header.Values("Content-MD5"); values != nil {
		if d.md5, err = base64.StdEncoding.DecodeString(values[0]); err != nil || len(d.md5) != md5.Size {
			return nil, s3err.InvalidDigest.New("Content-MD5 must be 16 bytes in base64.")
		}
	}
	return d, nil
}

func (r *request) digests() (*digests, error) {
	d, err := r.contentMD5()
	if err != nil {
		return nil, err
	}
	var value string
	if d.algorithm, value, err = checksumHeader(r.Header); err != nil {
		return nil, err
	}
	switch trailer := r.Header.Get("X-Amz-Trailer"); {
	case trailer != "" && d.algorithm != nil:
		err = errSeveralChecksums
	case trailer != "" && r.payload.Trailer == nil:
		err = s3err.InvalidRequest.New("x-amz-trailer needs an aws-chunked body.")
	case trailer != "":
		d.inTrailer = true
		d.algorithm, err = algorithmNamed(strings.TrimPrefix(http.CanonicalHeaderKey(trailer), checksum.HeaderPrefix))
	case d.algorithm != nil:
		d.sum, err = decodeSum(d.algorithm, value)
		// Some SDKs presign a URL with the checksum of the body that they do not have yet.
		if r.query.Has(strings.ToLower(checksum.HeaderPrefix+d.algorithm.Name)) && bytes.Equal(d.sum, d.algorithm.New().Sum(nil)) {
			d.sum = nil
		}
	default:
		d.algorithm, err = algorithmNamed(cmp.Or(r.Header.Get("X-Amz-Sdk-Checksum-Algorithm"), r.Header.Get("X-Amz-Checksum-Algorithm")))
	}
	return d, err
}

// body returns the bytes of in as a body that must have these digests.
func (d *digests) body(in io.Reader) repo.Body {
	var h hash.Hash
	if d.algorithm != nil {
		h = d.algorithm.New()
		in = io.TeeReader(in, h)
	}
	return repo.Body{Reader: in, Verify: func(md5 []byte) (c repo.Checksum, err error) {
		if d.md5 != nil && !bytes.Equal(d.md5, md5) {
			return c, s3err.BadDigest.New("The Content-MD5 you specified did not match what we received.")
		}
		if len(d.trailer) > 1 || len(d.trailer) == 1 && !d.inTrailer {
			return c, s3err.MalformedTrailer.New("The body has a trailer that x-amz-trailer does not name.")
		}
		if h == nil {
			return c, nil
		}
		if d.inTrailer {
			value := d.trailer.Get(checksum.HeaderPrefix + d.algorithm.Name)
			if value == "" {
				return c, s3err.MalformedTrailer.New("The body lacks the trailer that x-amz-trailer names.")
			}
			if d.sum, err = decodeSum(d.algorithm, value); err != nil {
				return c, err
			}
		}
		if c = (repo.Checksum{Algorithm: d.algorithm.Name, Sum: h.Sum(nil)}); d.sum != nil && !bytes.Equal(d.sum, c.Sum) {
			return c, errBadChecksum(d.algorithm)
		}
		return c, nil
	}}
}

// readAll returns a small body, if it has these digests.
func (d *digests) readAll(in io.Reader) ([]byte, error) {
	body := d.body(in)
	data, err := io.ReadAll(body)
	if err == nil {
		sum := md5.Sum(data)
		_, err = body.Verify(sum[:])
	}
	return data, err
}

func errBadChecksum(a *checksum.Algorithm) error {
	return s3err.BadDigest.New("The %s you specified did not match the calculated checksum.", a.Name)
}

// limitedReader fails once more than its limit has come.
type limitedReader struct {
	in   io.Reader
	left int64
	err  error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.in.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.err
	}
	return n, err
}

func encodeSum(sum []byte) string { return base64.StdEncoding.EncodeToString(sum) }

// The types of an object's checksum.
const (
	fullObject = "FULL_OBJECT"
	composite  = "COMPOSITE"
)

func checksumType(isComposite bool) string {
	if isComposite {
		return composite
	}
	return fullObject
}

// checksumValue returns an object's checksum as S3 shows it.
func checksumValue(e *repo.Entry) string {
	if e.Checksum.Composite {
		return encodeSum(e.Checksum.Sum) + "-" + strconv.Itoa(e.PartCount())
	}
	return encodeSum(e.Checksum.Sum)
}

func setChecksum(h http.Header, e *repo.Entry) {
	if c := e.Checksum; c.Algorithm != "" {
		h.Set(checksum.HeaderPrefix+c.Algorithm, checksumValue(e))
		h.Set("X-Amz-Checksum-Type", checksumType(c.Composite))
	}
}

func (d *document) checksum(e *repo.Entry) {
	if c := e.Checksum; c.Algorithm != "" {
		d.text("Checksum"+c.Algorithm, checksumValue(e))
		d.text("ChecksumType", checksumType(c.Composite))
	}
}

// partChecksum writes the checksum of a part, if it has one.
func (d *document) partChecksum(p *repo.Part) { d.optional("Checksum"+p.Algorithm, encodeSum(p.Sum)) }
