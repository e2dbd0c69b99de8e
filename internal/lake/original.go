package lake

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/fault"
)

// maxAddress bounds the object bucket.AddressKey. That has, as a line of text, where the bucket was when its lake was first allowed namespaces.
const maxAddress = 8 << 10

// address returns where the bucket is.
func (c Config) address() (string, error) {
	if c.Homes.Place != nil {
		return c.Homes.Place.String(), nil
	}
	if local, is := c.Homes.Own.(*disk.Bucket); is {
		return filepath.Abs(local.Root())
	}
	return "", errors.New("lake: a bucket is neither in a cloud nor on a disk")
}

// mustBeOriginal keeps a copy of a lake out of the storage namespaces, which were not copied with it. The journal
// fences off only those who share its bucket. A copy would take what the original has written there since for garbage.
func (c Config) mustBeOriginal(ctx context.Context) error {
	if len(c.Homes.Others) == 0 {
		return nil
	}
	here, err := c.address()
	if err != nil {
		return err
	}
	if err := bucket.Put(ctx, c.Homes.Own, bucket.AddressKey, []byte(here+"\n"), bucket.IfAbsent); !errors.Is(err, bucket.ErrExists) {
		return err
	}
	stored, err := bucket.Get(ctx, c.Homes.Own, bucket.AddressKey, maxAddress)
	if there := strings.TrimSuffix(string(stored), "\n"); err == nil && there != here {
		return fault.New(fault.Misconfigured, "its store comes from %q. If it is a copy, leave out --namespace-allow, as its collection would delete the original's data there; if it has moved, delete %s/%s and start again",
			there, strings.TrimSuffix(here, "/"), bucket.AddressKey)
	}
	return err
}
