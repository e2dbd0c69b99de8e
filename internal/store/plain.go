package store

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/kv"
)

// Plain is an ordinary object of a store. No name is used twice.
type Plain struct {
	Name, Pin string
	Size      int64
	// Sum, if it is known, lets the object be found sound when it has lost its pin, as
	// all do in a bucket that is copied. See sum.go.
	Sum string
}

// PlainID stands for a plain object wherever a content's id would.
func PlainID(name string) digest.ID { return digest.Of(append([]byte{formGone}, name...)) }

// PlainOf describes an object of Objects.
func PlainOf(o bucket.Object) Plain {
	if o.MD5 == nil { // if this is none, the object is only as safe as without it
		o.MD5 = o.ETagAsMD5()
	}
	return Plain{o.Key, o.Pin, o.Size, string(o.MD5)}
}

func (s Store) prefix() string { return "stores/" + s.id.String() + "/" }

// Objects returns the store's part of its bucket, for plain objects.
func (s Store) Objects() bucket.Bucket { return bucket.Prefixed(s.home.Bucket, s.prefix()) }

// Address returns the address of Objects, or nothing if it is not in a cloud.
func (s Store) Address() string {
	if s.home.address == "" {
		return ""
	}
	return s.home.address + s.prefix()
}

// Presign returns a URL at which a client can use a plain object, or ErrNoPresign.
func (s Store) Presign(ctx context.Context, name, method string, lifetime time.Duration) (string, error) {
	// Azure needs a header that clients send only if the server says that it is there.
	if own := s.homes.Place; method == http.MethodPut && strings.HasPrefix(s.home.address, bucket.Azure) && (own == nil || own.Scheme != bucket.Azure) {
		return "", bucket.ErrNoPresign
	}
	return s.Objects().Presign(ctx, name, method, lifetime)
}

// WritePlain stores all of r as one object. Close removes it again, unless Publish
// has been called.
func (d *Draft) WritePlain(ctx context.Context, name, contentType string, r io.Reader) (Plain, error) {
	objects := d.s.Objects()
	w, err := objects.Create(ctx, name, bucket.Mode{ContentType: contentType})
	if err != nil {
		return Plain{}, err
	}
	defer w.Abort()
	buf, sum, size := getBuffer(256<<10), md5.New(), int64(0)
	defer putBuffer(buf)
	for n := len(buf); n == len(buf); size += int64(n) {
		if n, err = fill(r, buf); err == nil && size+int64(n) > MaxContent {
			err = errTooLarge
		}
		if sum.Write(buf[:n]); err == nil {
			_, err = w.Write(buf[:n])
		}
		if err != nil {
			return Plain{}, err
		}
	}
	if err := d.addObject(ctx, name); err != nil {
		return Plain{}, err
	}
	if err := w.Commit(); err != nil {
		return Plain{}, err
	}
	o, err := objects.Stat(ctx, name)
	return Plain{name, o.Pin, size, string(sum.Sum(nil))}, err
}

// addObject announces a plain object before it can be seen in the bucket.
func (d *Draft) addObject(ctx context.Context, name string) error {
	if d.objects = append(d.objects, name); d.lease.since != 0 {
		return d.keepLease(ctx)
	}
	return d.shielded(ctx, func(*kv.Txn) error { return nil })
}

// JoinPlain makes one object of others, like WritePlain.
func (d *Draft) JoinPlain(ctx context.Context, name string, parts []Plain) (Plain, error) {
	objects, size := make([]bucket.Object, len(parts)), int64(0)
	for i, p := range parts {
		objects[i], size = bucket.Object{Key: p.Name, Pin: p.Pin, Size: p.Size}, size+p.Size
	}
	if size > MaxContent {
		return Plain{}, errTooLarge
	}
	if err := d.addObject(ctx, name); err != nil {
		return Plain{}, err
	}
	o, err := d.s.Objects().Join(ctx, name, objects)
	if err == nil && o.Size != size {
		err = fault.New(fault.Damaged, "the bucket joined %d bytes of parts into %d", size, o.Size)
	}
	return Plain{name, o.Pin, size, cmp.Or(string(o.MD5), sumOfParts(parts))}, err
}

// RemoveObjects deletes plain objects that nothing refers to. What it cannot
// delete now is left for collection.
func (s Store) RemoveObjects(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}
	group, ctx := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(32)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		group.Go(func() error { return s.Objects().Delete(ctx, names[i]) })
	}
	if err := group.Wait(); err != nil {
		s.log.Warn("could not remove plain objects that are not needed", "store", s.id, "error", err)
	}
}

// ReadPlain writes length bytes of an object, from offset on, to w.
func (s Store) ReadPlain(ctx context.Context, w io.Writer, p Plain, offset, length int64) error {
	o, key, out := bucket.Object{Key: p.Name, Pin: p.Pin}, s.prefix()+p.Name, &counted{Writer: w}
	known, _ := s.repinned.Get(key)
	if known.sound {
		o.Pin = known.pin
	}
	err := bucket.Copy(ctx, out, s.Objects(), o, offset, length)
	if errors.Is(err, bucket.ErrChanged) && p.Sum != "" && out.n == 0 {
		if o, err = s.repin(ctx, p, known); err == nil {
			err = bucket.Copy(ctx, out, s.Objects(), o, offset, length)
		}
	}
	switch {
	case errors.Is(err, bucket.ErrChanged):
		return fault.New(fault.Damaged, "%s is damaged: it has been replaced in the bucket", key)
	case errors.Is(err, bucket.ErrNotFound):
		return fault.New(fault.Damaged, "%s is damaged: it is missing from the bucket", key)
	}
	return err
}

// CheckPlain returns what a read of an object would fail with. With data it reads the
// object, and checks that against its Sum.
func (s Store) CheckPlain(ctx context.Context, p Plain, data bool) error {
	o, err := s.Objects().Stat(ctx, p.Name)
	sound := err == nil && o.Size == p.Size && (o.Pin == p.Pin || p.Sum != "")
	switch {
	case !sound:
	case p.Sum != "" && (data || o.Pin != p.Pin):
		if data {
			o.MD5 = nil // which says what the bytes were when they were written
		}
		sound, err = hasSum(ctx, s.Objects(), o, p.Sum)
	case data:
		err = bucket.Copy(ctx, io.Discard, s.Objects(), o, 0, o.Size)
	}
	switch key := s.prefix() + p.Name; {
	case errors.Is(err, bucket.ErrNotFound):
		return fault.New(fault.Damaged, "%s is damaged: it is missing from the bucket", key)
	case errors.Is(err, bucket.ErrChanged), err == nil && !sound:
		return fault.New(fault.Damaged, "%s is damaged: its bytes are not those that were written", key)
	}
	return err
}

// HealPlain puts the bytes of fresh in the place of old, if that is damaged and its
// Sum is theirs.
func (s Store) HealPlain(ctx context.Context, old, fresh Plain) error {
	if old.Size != fresh.Size || old.Sum != fresh.Sum || old.Sum == "" {
		return nil
	}
	err := s.CheckPlain(ctx, old, s.home.address == "") // a cloud checks its own disks
	if fault.KindOf(err) == fault.Damaged {
		_, err = bucket.JoinByCopy(ctx, s.Objects(), old.Name, []bucket.Object{{Key: fresh.Name, Pin: fresh.Pin, Size: fresh.Size}})
	}
	return err
}
