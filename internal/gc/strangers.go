package gc

import (
	"context"
	"errors"
	"strings"
	"time"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/store"
)

const (
	// maxGlance is how much of the bucket a job on one repository lists to find strangers.
	maxGlance = 100_000
	// probeLifetime is the age at which a probe is known to be that of a start that was killed.
	probeLifetime = 24 * time.Hour
)

// findStrangers lists what the server's bucket has outside the stores and is not Varve's.
// With tidy it deletes old probes.
func (c *Collector) findStrangers(ctx context.Context, m *meter, all, tidy bool, strangers *Listed[string]) error {
	m.Repository = ""
	m.begin("looking for strangers' files")
	own, prefix := c.Stores.Homes().Own, ""
	if place := c.Stores.Homes().Place; place != nil {
		prefix = place.String()
	}
	var last digest.Token
	var known bool
	for o, err := range own.List(ctx, "") {
		if m.add(1); err != nil || !all && m.Done > maxGlance {
			return err
		}
		folder, rest, _ := strings.Cut(o.Key, "/")
		name, _, deeper := strings.Cut(rest, "/")
		token, isToken := digest.ParseToken(name)
		switch inStore := folder == "stores" && isToken && deeper; {
		case inStore && token != last:
			_, err = c.Stores.Find(ctx, token)
			if last, known = token, err == nil; errors.Is(err, store.ErrNoStore) {
				err = nil
			}
			fallthrough
		case inStore:
			if !known {
				strangers.add(prefix + o.Key)
			}
		case folder == "probes" && isToken && !deeper:
			if tidy && o.Modified.Add(probeLifetime).Before(c.Now()) {
				err = own.Delete(ctx, o.Key)
			}
		case !c.Lake.Owns(o.Key):
			strangers.add(prefix + o.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
