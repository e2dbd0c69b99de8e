package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"sync"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/remote"
)

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

// unsigned spares both ends a SHA-256 of the body also without TLS. Its Content-MD5 is signed.
var unsigned = s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)

func ifNoneMatch(mode bucket.Mode) *string {
	if mode.IfAbsent {
		return new("*")
	}
	return nil
}

// written explains the error of a request that makes an object.
func (s *service) written(err error) error {
	switch r := s.Reply(err); {
	case r == nil:
	case r.Status == http.StatusPreconditionFailed:
		return bucket.ErrExists
	case r.Code == "NoSuchKey": // a delete came between
		return &remote.Reply{Status: r.Status, Code: r.Code, Again: true}
	}
	return err
}

func (s *service) Put(ctx context.Context, key string, data []byte, mode bucket.Mode) error {
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: s.bucket, Key: &key, Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
		ContentType: optional(mode.ContentType), IfNoneMatch: ifNoneMatch(mode), Metadata: remote.Metadata(mode),
	}, s.inRegion, unsigned)
	return s.written(err)
}

func (s *service) Join(ctx context.Context, try remote.Retrier, key string, parts []bucket.Object) error {
	return remote.JoinByUpload(ctx, try, key, parts)
}

// upload is a multipart upload.
type upload struct {
	*service
	key, id *string
	mode    bucket.Mode
	etags   sync.Map // from a part's index to a *string
}

func (s *service) Begin(ctx context.Context, key string, mode bucket.Mode) (remote.Upload, error) {
	out, err := s.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: s.bucket, Key: &key, ContentType: optional(mode.ContentType), Metadata: remote.Metadata(mode),
	}, s.inRegion)
	if err != nil {
		return nil, err
	}
	return &upload{service: s, key: &key, id: out.UploadId, mode: mode}, nil
}

func number(index int) *int32 { return new(int32(index + 1)) }

func (u *upload) Send(ctx context.Context, p remote.Part) error {
	out, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: u.bucket, Key: u.key, UploadId: u.id, PartNumber: number(p.Index),
		Body: bytes.NewReader(p.Data), ContentMD5: contentMD5(p.Data),
	}, u.inRegion, unsigned)
	if err == nil {
		u.etags.Store(p.Index, out.ETag)
	}
	return err
}

func (u *upload) Copy(ctx context.Context, p remote.Piece) error {
	in := &s3.UploadPartCopyInput{
		Bucket: u.bucket, Key: u.key, UploadId: u.id, PartNumber: number(p.Index),
		CopySource: new(httpbinding.EscapePath(*u.bucket+"/"+p.From.Key, false)), CopySourceIfMatch: ifMatch(p.From.Pin),
	}
	if p.Length < p.From.Size { // S3 takes no range of a small object
		in.CopySourceRange = new(remote.Range(p.Offset, p.Length))
	}
	out, err := u.client.UploadPartCopy(ctx, in, u.inRegion)
	if err != nil {
		return err
	}
	if out.CopyPartResult == nil {
		return errors.New("the service did not say what it copied")
	}
	u.etags.Store(p.Index, out.CopyPartResult.ETag)
	return nil
}

func (u *upload) Complete(ctx context.Context, count int) error {
	parts := make([]types.CompletedPart, count)
	for i := range parts {
		etag, _ := u.etags.Load(i)
		parts[i] = types.CompletedPart{PartNumber: number(i), ETag: etag.(*string)}
	}
	out, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: u.bucket, Key: u.key, UploadId: u.id, IfNoneMatch: ifNoneMatch(u.mode),
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}, u.inRegion)
	if err == nil && out.ETag == nil { // the status comes before the work is done
		return errors.New("the service did not say that the upload is complete")
	}
	if r := u.Reply(err); r != nil && r.Code == "NoSuchUpload" { // perhaps an earlier try got through
		if o, err := u.Stat(ctx, *u.key); err == nil && o.ETag == multipartETag(parts) {
			return nil
		}
	}
	return u.written(err)
}

func multipartETag(parts []types.CompletedPart) string {
	sum := md5.New()
	for _, p := range parts {
		raw, _ := hex.DecodeString(unquoted(p.ETag)) // or else the result matches nothing
		sum.Write(raw)
	}
	return fmt.Sprintf("%x-%d", sum.Sum(nil), len(parts))
}

func (u *upload) Abort(ctx context.Context) error {
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.bucket, Key: u.key, UploadId: u.id}, u.inRegion)
	return err
}
