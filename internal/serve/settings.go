package serve

import (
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

// withSettings gives cmd the flags that fill in c.Data and c.Log, and gives each
// of its flags a variable: --tls-cert has VARVE_TLS_CERT. A flag wins over it.
func withSettings(cmd *cobra.Command, c *server.Config) *cobra.Command {
	var level slog.Level
	f := cmd.Flags()
	f.StringVar(&c.Data, "data", "", "keep everything in `DIR` (default $XDG_DATA_HOME/varve or ~/.local/share/varve)")
	f.TextVar(&level, "log-level", slog.LevelInfo, "log from this `LEVEL` up: debug, info, warn or error")
	variables := map[*pflag.Flag]string{}
	f.VisitAll(func(flag *pflag.Flag) {
		variables[flag] = "VARVE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " [$" + variables[flag] + "]"
	})
	cmd.Args = cobra.NoArgs
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		for flag, name := range variables {
			if value := os.Getenv(name); value != "" && !flag.Changed {
				if err := flag.Value.Set(value); err != nil {
					return fmt.Errorf("invalid %s: %w", name, err)
				}
			}
		}
		c.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		switch {
		case c.Data == "" && f.Changed("data"): // most likely a script's unset variable
			return errors.New("--data is empty; name a folder")
		case c.Data == "":
			c.Data, err = defaultData()
		}
		return err
	}
	return cmd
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
