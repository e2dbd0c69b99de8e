package repo

import (
	"context"
)

// All returns every repository, by name.
func (c *Catalog) All(ctx context.Context) (all []*Repo, err error) {
	err = eachInfo(ctx, c.db, func(info Info) { all = append(all, c.repo(info)) })
	return all, err
}
