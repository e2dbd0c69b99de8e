// Package cloud opens the bucket that a URL names, in S3, Google Cloud Storage or
// Azure Blob Storage. docs/buckets.md has the settings and the credentials.
package cloud

import (
	"cmp"
	"context"
	"os"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/azure"
	"varve.example/varve/internal/bucket/gcs"
	"varve.example/varve/internal/bucket/remote"
	"varve.example/varve/internal/bucket/s3"
	"varve.example/varve/internal/fault"
)

var services = map[string]func(context.Context, bucket.Place) (remote.Service, error){
	bucket.S3:    s3.Open,
	bucket.GCS:   gcs.Open,
	bucket.Azure: azure.Open,
}

// Open returns the whole bucket that p names, whatever its key. It makes no
// request. Each bucket has connections and credentials of its own, so keep it.
func Open(ctx context.Context, p bucket.Place) (bucket.Bucket, error) {
	return Options{}.Open(ctx, p)
}

// Options are for Open.
type Options struct {
	// Patience replaces bucket.Patience, for tests of faults.
	Patience time.Duration
	// Spool is where parts of uploads wait if memory is short: by default the system's temporary folder.
	Spool string
}

// Open is the package's Open, with these options.
func (o Options) Open(ctx context.Context, p bucket.Place) (bucket.Bucket, error) {
	open, ok := services[p.Scheme]
	if !ok {
		return nil, fault.New(fault.Invalid, "%s is not in S3, Google Cloud Storage or Azure", p)
	}
	s, err := open(ctx, p)
	if err != nil {
		return nil, err
	}
	return remote.New(s, p, cmp.Or(o.Patience, bucket.Patience), cmp.Or(o.Spool, os.TempDir())), nil
}
