package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/wire"
)

// tableName fits the usual names of tables' files. It only decides on a hint.
var tableName = regexp.MustCompile(`(?i)\.(csv|tsv|jsonl|ndjson|parquet)(\.gz)?$`)

// conflicts names the paths that stopped a commit, and returns the error to end with.
func (a *app) conflicts(e wire.Error) error {
	if a.json {
		if err := a.printJSON(e); err != nil {
			return err
		}
	} else {
		for _, path := range e.Conflicts {
			a.note("conflict  %s", quote(path))
		}
		if rest := e.ConflictCount - len(e.Conflicts); rest > 0 {
			a.note("and %d more", rest)
		}
		for _, c := range e.TableConflicts {
			a.showConflict(c)
		}
		if rest := e.TableConflictCount - len(e.TableConflicts); rest > 0 {
			a.note("\nand %d more inside tables", rest)
		}
		if i := slices.IndexFunc(e.Conflicts, tableName.MatchString); i >= 0 && e.TableConflictCount == 0 {
			a.note("note: a table merges by its cells once it has a key. To keep both sides' edits of %s, commit 'varve table key' on either, and try again", quote(e.Conflicts[i]))
		}
	}
	single := "PATH=source|dest"
	if e.TableConflictCount > 0 {
		single = "NAME=source|dest, where NAME is a path or as above"
	}
	return fmt.Errorf("%s; nothing was changed. Decide with --resolve %s, --resolutions FILE or --strategy source-wins|dest-wins", e.Message, single)
}

func (a *app) showConflict(c wire.TableConflict) {
	if a.note("\n%s: %s", quote(c.ID), escape(c.Reason)); c.Kind == wire.FileConflict {
		return
	}
	for i, cells := range []wire.Cells{c.Base, c.Ours, c.Theirs} {
		text := showCells(cells, slices.Sorted(maps.Keys(cells)))
		a.note("  %-16s %s", []string{"base", "ours (dest)", "theirs (source)"}[i], cmp.Or(text, "(none)"))
	}
}

// resolutionFlags adds the flags that decide conflicts, and returns the function
// that completes how once they are parsed.
func (a *app) resolutionFlags(cmd *cobra.Command, how *wire.Resolution) (read func() error) {
	single := map[string]string{}
	choiceFlag(cmd, &how.Strategy, "strategy", "let `SIDE` decide the other conflicts: source-wins or dest-wins", wire.SourceWins, wire.DestWins)
	cmd.Flags().Func("resolve", "decide conflicts as `PATH=source|dest`, or in a table as PATH#KEY or PATH#KEY#COLUMN; repeatable", func(text string) error { return addResolution(single, text) })
	file := cmd.Flags().String("resolutions", "", "read PATH=source|dest lines, or a JSON object, from `FILE`; - is standard input")
	return func() (err error) {
		if how.Resolutions = map[string]string{}; cmd.Flags().Changed("resolutions") {
			if how.Resolutions, err = a.readResolutions(*file); err != nil {
				return fmt.Errorf("read the resolutions in %s: %w", *file, err)
			}
		}
		maps.Copy(how.Resolutions, single)
		return nil
	}
}

func (a *app) readResolutions(file string) (map[string]string, error) {
	data, err := a.readFile(file)
	if err != nil {
		return nil, err
	}
	return parseResolutions(string(data))
}

func parseResolutions(text string) (map[string]string, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	sides := map[string]string{}
	// A path may start with a brace too, but then its line ends in a side.
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") && strings.HasSuffix(trimmed, "}") {
		if err := json.Unmarshal([]byte(text), &sides); err != nil {
			return nil, err
		}
		for path, side := range sides {
			if side != wire.Source && side != wire.Dest {
				return nil, fmt.Errorf("%q has %q: use source or dest", path, side)
			}
		}
		return sides, nil
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) != "" {
			if err := addResolution(sides, line); err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
		}
	}
	return sides, nil
}

// addResolution splits at the last equals sign, as paths such as day=1/a have their own.
func addResolution(sides map[string]string, text string) error {
	i := strings.LastIndex(text, "=")
	side := strings.TrimSpace(text[i+1:])
	if i < 1 || side != wire.Source && side != wire.Dest {
		return errors.New("write it as PATH=source or PATH=dest")
	}
	path := text[:i]
	if other, ok := sides[path]; ok && other != side {
		return fmt.Errorf("%q is given both source and dest", path)
	}
	sides[path] = side
	return nil
}
