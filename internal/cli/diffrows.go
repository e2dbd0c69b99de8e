package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// rowsAtOnce is the size of a page of rows.
const rowsAtOnce = 5000

// rowFlags is what 'diff --rows' is asked for.
type rowFlags struct {
	on, summary bool
	key         []string
	format      string
}

func (f *rowFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "rows", false, "show the rows and cells that differ in tables, and the lines in text files")
	cmd.Flags().BoolVar(&f.summary, "summary", false, "with --rows: show only the changes of columns, and the counts")
	cmd.Flags().Func("key", "with --rows: match rows by these `COLUMNS`, in place of the declared key", func(text string) (err error) {
		f.key, err = parseKey(text)
		return err
	})
	choiceFlag(cmd, &f.format, "format", "with --rows: print this `FORMAT`: text, json or csv", "text", "json", "csv")
}

func (f *rowFlags) check() error {
	if !f.on && (f.summary || f.key != nil || f.format != "") {
		return usagef("--key, --format and --summary need --rows")
	}
	return nil
}

// rowPrinter writes a diff in one format.
type rowPrinter interface {
	begin(wire.RowSummary)
	row(wire.RowChange)
	end()
	lines(wire.LineDiff)
	close()
}

// diffRows goes on past a table that cannot be compared, and fails at the end.
func (a *app) diffRows(ctx context.Context, c *client.Client, of client.Comparison, f rowFlags) error {
	var items []wire.ChangedTable
	for item, err := range c.ChangedTables(ctx, of) {
		if err != nil {
			return err
		}
		if f.format != "csv" || item.Kind == wire.KindTable {
			items = append(items, item)
		}
	}
	var out rowPrinter = &textRows{app: a}
	switch {
	case f.format == "csv":
		out = &csvRows{app: a}
	case a.json || f.format == "json":
		out = &jsonRows{app: a}
	}
	// A folder that was asked for is one table, unless the server finds that it is not.
	if folder := of.Left.Folder().Path; of.Left.Path != "" && looseFiles(items) && (len(items) > 1 || items[0].Path != of.Left.Path && items[0].Path != folder) {
		switch err := a.diffTable(ctx, c, of, folder, f, out); {
		case err == nil:
			items = slices.DeleteFunc(items, func(t wire.ChangedTable) bool { return t.Kind == wire.KindTable })
			f.format = cmp.Or(f.format, "text") // so that nothing is said of there being no differences
		case fault.KindOf(err) != fault.Conflict:
			return err
		}
	}
	if f.format == "csv" && len(items) > 1 {
		return fmt.Errorf("CSV holds one table, and %d differ, such as %s; choose one with --path", len(items), quote(items[0].Path))
	}
	failed := 0
	for _, item := range items {
		err := a.diffItem(ctx, c, of, item, f, out)
		if kind := fault.KindOf(err); err != nil && (len(items) == 1 || kind == fault.Internal || kind == fault.Unavailable) {
			return err
		} else if err != nil {
			a.complain(err)
			failed++
		}
	}
	if out.close(); failed > 0 {
		return errors.New(count(failed, "table") + " could not be compared")
	}
	if len(items) == 0 && f.format == "" && !a.json {
		a.note("No differences.")
	}
	return nil
}

// looseFiles reports whether some are tables, and none of those is declared.
func looseFiles(items []wire.ChangedTable) bool {
	return slices.ContainsFunc(items, func(t wire.ChangedTable) bool { return t.Kind == wire.KindTable }) &&
		!slices.ContainsFunc(items, func(t wire.ChangedTable) bool {
			return t.Declared || t.Kind == wire.KindTable && strings.HasSuffix(t.Path, "/")
		})
}

func (a *app) diffItem(ctx context.Context, c *client.Client, of client.Comparison, item wire.ChangedTable, f rowFlags, out rowPrinter) error {
	if item.Kind == wire.KindTable {
		return a.diffTable(ctx, c, of, item.Path, f, out)
	}
	lines, err := wire.LineDiff{Path: item.Path, Skipped: "it is no table"}, error(nil)
	if !f.summary {
		lines, err = c.DiffLines(ctx, of, item.Path)
	}
	if err == nil {
		out.lines(lines)
	}
	return err
}

func (a *app) diffTable(ctx context.Context, c *client.Client, of client.Comparison, path string, f rowFlags, out rowPrinter) error {
	amount := rowsAtOnce
	if f.summary {
		amount = 0
	}
	for after := ""; ; {
		page, err := c.DiffRows(ctx, of, path, f.key, after, amount)
		if err != nil && after != "" {
			return fault.New(fault.Internal, "%w", err) // nothing may follow half a table
		}
		if err != nil {
			return err
		}
		if after == "" {
			out.begin(page.RowSummary)
			a.advise(of, page.RowSummary)
		}
		for _, change := range page.Results {
			out.row(change)
		}
		if after = page.Pagination.NextOffset; f.summary || !page.Pagination.HasMore {
			out.end()
			return nil
		}
	}
}

func (a *app) advise(of client.Comparison, s wire.RowSummary) {
	for _, note := range s.Notes {
		a.note("note: %s", escape(note))
	}
	if len(s.Key) == 0 && s.SuggestedKey != nil && s.Added+s.Removed > 0 {
		at := of.Left.At(strings.TrimSuffix(of.Right, "$")).WithPath(s.Path)
		a.note("note: with no key, whole rows are compared; %s could be one: add --key, or run 'varve table key' on %s", quoteAll(s.SuggestedKey), quote(at.String()))
	}
}
