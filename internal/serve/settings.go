package serve

import (
	"encoding/csv"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"varve.example/varve/internal/server"
)

// withSettings gives cmd the flags that say where the lake is and how to log, and gives each
// of its flags a variable: --tls-cert has VARVE_TLS_CERT. A flag wins over it.
func withSettings(cmd *cobra.Command, c *server.Config) *cobra.Command {
	var level slog.Level
	var format string
	f := cmd.Flags()
	f.StringVar(&c.Data, "data", "", "keep in `DIR` all that --store and --database do not (default $XDG_DATA_HOME/varve or ~/.local/share/varve)")
	f.StringVar(&c.Store, "store", "", "keep the data at this `URL`: s3://BUCKET/PREFIX, gs://…, azblob://… or a folder")
	f.StringVar(&c.Database, "database", "", "use PostgreSQL at this `URL`, which several servers may share")
	f.TextVar(&level, "log-level", slog.LevelInfo, "log from this `LEVEL` up: debug, info, warn or error")
	f.StringVar(&format, "log-format", "text", "write the log in this `FORMAT`: text or json")
	variables := map[*pflag.Flag]string{}
	f.VisitAll(func(flag *pflag.Flag) {
		variables[flag] = "VARVE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " [$" + variables[flag] + "]"
	})
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected argument %q; a data folder is named by --data", args[0])
		}
		return nil
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		for flag, name := range variables {
			if value := os.Getenv(name); value != "" && !flag.Changed {
				if err := setFromVariable(flag, value); err != nil {
					return fmt.Errorf("invalid %s: %w", name, err)
				}
			}
		}
		options := &slog.HandlerOptions{Level: level}
		if c.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)); format == "json" {
			c.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
		}
		switch {
		case format != "text" && format != "json":
			return fmt.Errorf("invalid --log-format %q: use text or json", format)
		case c.Data == "" && f.Changed("data"): // most likely a script's unset variable
			return errors.New("--data is empty; name a folder")
		case c.Store == "" && f.Changed("store"), c.Database == "" && f.Changed("database"):
			return errors.New("--store or --database is empty; give a URL, or leave the flag out")
		case c.Data == "":
			c.Data, err = defaultData()
		}
		return err
	}
	return cmd
}

// setFromVariable sets a flag. The variable of a repeatable one lists its values
// with commas, and quotes those that hold a comma as CSV does.
func setFromVariable(flag *pflag.Flag, value string) error {
	list, ok := flag.Value.(pflag.SliceValue)
	if !ok {
		return flag.Value.Set(value)
	}
	values, err := csv.NewReader(strings.NewReader(value)).Read()
	if err != nil {
		return err
	}
	return list.Replace(values)
}

func defaultData() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "varve"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a data folder with --data", err)
	}
	return filepath.Join(home, ".local", "share", "varve"), nil
}
