package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/journal"
	"varve.example/varve/internal/localfs"
	"varve.example/varve/internal/server"
)

func backupCommand(version string) *cobra.Command {
	var c server.Config
	cmd := withSettings(&cobra.Command{
		Use:   "backup DEST",
		Short: "Save what the store lacks: users, keys, the audit log and uncommitted changes",
		Long: `Save what the store lacks to the file DEST, or to a new file in that folder.

It asks the running server, as other commands do. With --data or --database it opens
the database itself, which for a data folder needs the server to be stopped.

Committed history and all objects' bytes are in the store, not in the backup. Keys
stay encrypted, so keep the server's secret too. 'varve recover --from-backup' restores.`,
		Example: `  varve backup /mnt/backups/
  varve backup nightly.varve --data /srv/varve`,
		RunE: func(cmd *cobra.Command, args []string) error {
			produce := func(ctx context.Context, w io.Writer) error { return download(ctx, version, w) }
			if cmd.Flags().Changed("data") || cmd.Flags().Changed("database") {
				produce = func(ctx context.Context, w io.Writer) error { return server.Backup(ctx, c, w) }
			}
			path, err := saveBackup(cmd.Context(), args[0], produce)
			if err != nil {
				return fmt.Errorf("back up to %s: %w", args[0], err)
			}
			printJSON(cmd, outcome{Backup: path})
			cmd.PrintErrf("Saved %s.\n", path)
			return nil
		},
	}, &c)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name one file to save the backup in")
		}
		return nil
	}
	return cmd
}

func download(ctx context.Context, version string, w io.Writer) error {
	settings, err := config.Load()
	if err != nil {
		return err
	}
	return client.New(settings, version).Backup(ctx, w)
}

// saveBackup gives a backup its name only once it is whole, checked and durable.
func saveBackup(ctx context.Context, path string, produce func(context.Context, io.Writer) error) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, string(filepath.Separator)) {
		path = filepath.Join(path, time.Now().UTC().Format("backup-20060102T150405.000Z.varve"))
	} else if err == nil && !isBackup(path) {
		return "", errors.New("it exists and is not a backup; name another file")
	}
	if err := localfs.MakeDir(vfs.Default, filepath.Dir(path)); err != nil {
		return "", err
	}
	return path, localfs.Replace(path, ".backup-", func(f *os.File) error {
		if err := produce(ctx, f); err != nil {
			return err
		}
		return journal.ReadRows(io.NewSectionReader(f, 0, 1<<62), "what arrived", nil)
	})
}

// isBackup reports whether a file may be replaced: it is an older backup, or empty.
func isBackup(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it was only read
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular() && (info.Size() == 0 || journal.ReadRows(f, path, nil) == nil)
}
