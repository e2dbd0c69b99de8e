package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cache"
	"varve.example/varve/internal/bucket/cloud"
	"varve.example/varve/internal/bucket/disk"
	"varve.example/varve/internal/keyspace"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pgkv"
	"varve.example/varve/internal/lake"
	"varve.example/varve/internal/source"
)

// The folders in the data folder. Package lake makes the first three.
const (
	kvPart, storePart, scratchPart = "kv", "store", "scratch"
	cachePart, tablesPart          = "cache", "tables"
	searchPart, hooksPart          = "search", "hooks"
)

// part returns the path of one of those.
func (c *Config) part(name string) string { return filepath.Join(c.Data, name) }

// private returns what no import may read. It names the data folder's parts too, as each may be a link or a mount from elsewhere.
func (c *Config) private() []string {
	all := []string{c.Data, c.storeFolder(), secretPath(c.Data), c.TLSKey}
	for _, name := range []string{kvPart, storePart, scratchPart, cachePart, tablesPart, searchPart, hooksPart} {
		all = append(all, c.part(name))
	}
	return append(all, c.Private...)
}

// storeFolder returns the store's folder, or nothing if it is in a cloud.
func (c *Config) storeFolder() string {
	if c.Store == "" {
		return c.part(storePart)
	}
	if dir := strings.TrimPrefix(strings.TrimPrefix(c.Store, "file://"), "local://"); !strings.Contains(dir, "://") {
		return dir
	}
	return ""
}

// lakeConfig turns the settings into a database, a bucket and the places beside them.
func (c *Config) lakeConfig(ctx context.Context) (l lake.Config, err error) {
	l = lake.Config{FS: vfs.Default, Path: c.Data, Collection: c.Collection, Log: c.Log}
	switch dir := c.storeFolder(); {
	case dir == "":
		var site bucket.Site
		if site, err = c.openSite(ctx, c.Store, nil); err == nil {
			l.Homes.Own, l.Homes.Place = bucket.Prefixed(site.Whole, site.Key), &site.Place
		}
	case c.Store != "":
		l.Homes.Own, err = disk.Open(vfs.Default, dir)
	}
	if err != nil {
		return l, fmt.Errorf("invalid --store: %w", err)
	}
	if l.Homes.Others, err = c.openSites(ctx, c.NamespaceAllow, l.Homes.Place); err != nil {
		return l, fmt.Errorf("invalid --namespace-allow: %w", err)
	}
	if c.CacheSize > 0 && (l.Homes.Place != nil || l.Homes.Others != nil) {
		if l.Homes.Cache, err = cache.Open(c.part(cachePart), c.CacheSize); err != nil {
			return l, fmt.Errorf("open the cache: %w", err)
		}
	}
	if c.Database != "" {
		l.Homes.Haste = 4 * time.Second // well below the wait for a connection
		l.Shared = func(ctx context.Context) (kv.Store, error) {
			return pgkv.Open(ctx, pgkv.Config{URL: c.Database, Unchecked: keyspace.Unchecked, Log: c.Log})
		}
	}
	l.Places, err = c.importPlaces(ctx, l.Homes.Place)
	return l, err
}

// openSite opens a folder in a cloud. Without settings of its own, it has those of
// the store if that is with the same service.
func (c *Config) openSite(ctx context.Context, text string, store *bucket.Place) (site bucket.Site, err error) {
	if site.Place, err = bucket.ParsePrefix(text); err != nil {
		return site, err
	}
	if store != nil && store.Scheme == site.Scheme && len(site.Settings) == 0 {
		site.Settings = store.Settings
	}
	if account := os.Getenv("AZURE_STORAGE_ACCOUNT"); site.Scheme == bucket.Azure && account != "" && !site.Settings.Has("account") {
		site.Settings.Set("account", account) // so that addresses which name it are found to be here
	}
	site.Whole, err = cloud.Options{Spool: c.part(scratchPart)}.Open(ctx, site.Place)
	return site, err
}

// openSites refuses one bucket's name with two sets of settings, as a stored address
// has only the name.
func (c *Config) openSites(ctx context.Context, texts []string, store *bucket.Place) (sites bucket.Sites, _ error) {
	for _, text := range texts {
		site, err := c.openSite(ctx, text, store)
		if err != nil {
			return nil, err
		}
		for _, other := range sites {
			if other.Scheme == site.Scheme && other.Bucket == site.Bucket && other.Settings.Encode() != site.Settings.Encode() {
				return nil, fmt.Errorf("%s and %s name one bucket with different settings", other.Place, site.Place)
			}
		}
		sites = append(sites, site)
	}
	return sites, nil
}

func (c *Config) importPlaces(ctx context.Context, store *bucket.Place) (*source.Places, error) {
	var folders, prefixes []string
	for _, text := range c.ImportFrom {
		if bucket.IsPlace(text) {
			prefixes = append(prefixes, text)
		} else {
			folders = append(folders, text)
		}
	}
	sites, err := c.openSites(ctx, prefixes, store)
	if err != nil {
		return nil, fmt.Errorf("invalid --import-from: %w", err)
	}
	places, err := source.NewPlaces(folders, c.private()...)
	if err == nil {
		places.AllowBuckets(sites, store)
	}
	return places, err
}
