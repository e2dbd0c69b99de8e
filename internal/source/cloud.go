package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/fault"
)

// cloud is the places in buckets.
type cloud struct {
	sites bucket.Sites
	store *bucket.Place // the server's own, if it is in a cloud
}

// storeKey fits the packs and plain objects of any Varve, in any namespace.
var storeKey = regexp.MustCompile(`(^|/)stores/[0-9a-f]{32}/(packs|data|parts)/`)

func (c *cloud) isOwn(p bucket.Place) bool {
	if c.store != nil && c.store.Holds(p) {
		if key := p.Key[len(c.store.Key):]; bucket.IsLabel(key) || strings.HasPrefix(key, "journal/") || strings.HasPrefix(key, "probes/") {
			return true
		}
	}
	return storeKey.MatchString(p.Key)
}

// find returns the place that an address names, and its bucket.
func (c *cloud) find(address string, folder bool) (bucket.Place, bucket.Bucket, error) {
	p, err := bucket.ParseAddress(address)
	if err != nil {
		return p, nil, err
	}
	if folder {
		p = p.Folder()
	}
	site, ok := c.sites.Find(p)
	switch {
	case !ok:
		err = fault.New(fault.Forbidden, "%s is outside the places that the server's --import-from allows", p)
	case c.isOwn(p):
		err = fault.New(fault.Forbidden, "%s: %w", p, errOwn)
	case p.Key == "" && !folder:
		err = fault.New(fault.Invalid, "%s is a bucket, not an object", p)
	}
	return p, site.Whole, err
}

func pinned(p bucket.Place, o bucket.Object) Object {
	return Object{Address: p.String(), Pin: o.Pin, Size: o.Size, ETag: o.Tag(p.String()), Modified: o.Modified}
}

func (c *cloud) stat(ctx context.Context, address string) (Object, error) {
	p, b, err := c.find(address, false)
	if err != nil {
		return Object{}, err
	}
	o, err := b.Stat(ctx, p.Key)
	if errors.Is(err, bucket.ErrNotFound) {
		err = fault.New(fault.NotFound, "%s does not exist", p)
	}
	return pinned(p, o), err
}

func (c *cloud) list(ctx context.Context, address string, yield func(Found) bool) error {
	folder, b, err := c.find(address, true)
	if err != nil {
		return err
	}
	found, etags := false, &etagJudge{Bucket: b}
	for o, err := range b.List(ctx, folder.Key) {
		if err == nil {
			err = etags.addMD5(ctx, &o)
		}
		if err != nil {
			return err
		}
		p := folder
		p.Key, found = o.Key, true
		f := Found{Key: o.Key[len(folder.Key):], Object: pinned(p, o)}
		switch {
		case f.Key == "": // the folder's own marker
			continue
		case c.isOwn(p):
			f.Skipped = errOwn.Error()
		case !bucket.SafeKey(o.Key):
			f.Skipped = `it has "." or ".." in its key, which services read in different ways`
		}
		if !yield(f) {
			return nil
		}
	}
	if !found { // or a mistyped prefix would empty the destination
		return fault.New(fault.NotFound, "%s has no objects", folder)
	}
	return nil
}

// etagJudge tells whether the ETags of a listing that look like MD5s are. On S3 they
// are not for objects that are encrypted with a managed key, and a listing does not
// say. It asks about the first, as buckets mostly encrypt all their objects alike.
type etagJudge struct {
	bucket.Bucket
	asked, areMD5 bool
}

func (j *etagJudge) addMD5(ctx context.Context, o *bucket.Object) error {
	sum := o.ETagAsMD5()
	if o.MD5 != nil || sum == nil {
		return nil
	}
	if !j.asked {
		first, err := j.Stat(ctx, o.Key)
		if err != nil && !errors.Is(err, bucket.ErrNotFound) {
			return err
		}
		j.asked, j.areMD5 = err == nil, first.MD5 != nil
	}
	if j.areMD5 {
		o.MD5 = sum
	}
	return nil
}

func (c *cloud) read(ctx context.Context, w io.Writer, o Object, offset, length int64) error {
	p, b, err := c.find(o.Address, false)
	if err != nil {
		return err
	}
	switch err := bucket.Copy(ctx, w, b, bucket.Object{Key: p.Key, Pin: o.Pin}, offset, length); {
	case errors.Is(err, bucket.ErrNotFound):
		return changed(o, "been removed")
	case errors.Is(err, bucket.ErrChanged):
		return changed(o, "changed")
	case err != nil:
		return fmt.Errorf("%s: %w", o.Address, err)
	}
	return nil
}
