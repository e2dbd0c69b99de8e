package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Recover rebuilds a database from its store and, if it is not nil, a backup. It
// returns the branches that it made for uncommitted changes that no longer fit.
func Recover(ctx context.Context, c Config, backup io.ReadSeeker) ([]string, error) {
	if dir := c.storeFolder(); dir != "" && c.Store != "" {
		if _, err := os.Stat(dir); err != nil { // or a mistyped folder would be set up
			return nil, fmt.Errorf("invalid --store: %w", err)
		}
	}
	config, err := c.lakeConfig(ctx)
	if err != nil {
		return nil, err
	}
	return config.Recover(ctx, backup)
}

// Backup writes a backup of a lake that no server in this process is serving.
func Backup(ctx context.Context, c Config, w io.Writer) error {
	if _, err := os.Stat(c.part(kvPart)); err != nil && c.Database == "" {
		return fmt.Errorf("%s has no database: %w", c.Data, err)
	}
	config, err := c.lakeConfig(ctx)
	if err != nil {
		return err
	}
	config.MustExist = true
	l, err := config.Open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(l.Backup(ctx, w), l.Close())
}
