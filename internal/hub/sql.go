package hub

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query"
	"varve.example/varve/internal/sqltext"
)

const (
	maxLinkedQuery = 6000 // bytes in a URL, which proxies commonly allow 8 KiB for
	maxTables      = 200
	maxResults     = 20 // of a script, the last ones
)

type outcome struct {
	Statement string
	Rows      *grid
	Affected  *int64
}

type example struct{ Title, SQL string }

type console struct {
	Query string
	// Linked means that the URL has the query, so it can be paged, charted and exported.
	Linked   bool
	Outcomes []outcome
	Took     time.Duration
	Failure  *failure

	Tables     []string
	MoreTables bool
	Examples   []example
}

// CanChart reports whether the result has enough rows for a chart.
func (c *console) CanChart() bool {
	return c.Linked && len(c.Outcomes[0].Rows.Rows) > 1 && c.Outcomes[0].Rows.Skipped == 0
}

// showSQL runs the query of its URL, but only if that reads: anyone can send a link.
func showSQL(v *visit) (_ any, err error) {
	v.Title = "SQL"
	c, ran := v.Data.(*console)
	if !ran {
		c = &console{Query: v.Typed("sql", v.Param("q"))}
	}
	if start := time.Now(); !ran && c.Query != "" && v.Failure == nil {
		g := &grid{Skipped: v.skipped(), skip: v.skipped()}
		if c.Failure = v.describe(v.fill(g, c.Query)); c.Failure == nil {
			c.Linked, c.Outcomes, c.Took = true, []outcome{{Rows: g}}, time.Since(start).Round(time.Millisecond)
			v.pagedByCount(pageSize, g.More)
		}
	}
	if c.Tables, c.MoreTables, err = v.repo.Tables(v.ctx, v.Ref, maxTables); fault.KindOf(err) == fault.NotFound {
		return nil, err
	}
	if c.Failure == nil { // a broken declaration must not keep the page from being used
		c.Failure = v.describe(unlessDenied(err))
	}
	c.Examples = examples(c.Tables)
	return c, nil
}

func examples(tables []string) (all []example) {
	if len(tables) > 0 {
		on := func(title, format string) example {
			return example{title, fmt.Sprintf(format, sqltext.Literal(tables[0]))}
		}
		all = []example{
			on("Look at a table", "SELECT * FROM %s LIMIT 100"),
			on("Summarize its columns", "SUMMARIZE SELECT * FROM %s"),
			on("Its versions", "SELECT committed_at, committer, message, row_count\nFROM versions(%s)\nORDER BY committed_at DESC"),
			on("Its uncommitted rows", "SELECT * FROM %s\nEXCEPT\nSELECT * FROM %[1]s AS OF 'HEAD'"),
		}
	}
	return append(all,
		example{"Commits by day", "SELECT committed_at::DATE AS day, count(*) AS commits\nFROM log()\nGROUP BY day\nORDER BY day"},
		example{"The largest files", "SELECT path, size_bytes\nFROM objects()\nORDER BY size_bytes DESC\nLIMIT 20"})
}

// runSQL gives a single query its own URL, and runs any other script up to the first statement that fails.
func runSQL(v *visit) (string, error) {
	script := v.field("sql")
	if s, err := sqltext.Only(script, sqltext.Dialect{}); script == "" || err == nil && query.OnlyReads(s) && len(url.QueryEscape(script)) <= maxLinkedQuery {
		return v.To("sql", "q", script), nil
	}
	c, start := &console{Query: script}, time.Now()
	c.Failure = v.describe(v.runScript(c))
	c.Took, v.Data = time.Since(start).Round(time.Millisecond), c
	return "", nil
}

func (v *visit) runScript(c *console) error {
	conn := v.session.SQL(sqltext.Dialect{}, false)
	defer conn.Close()
	if err := conn.Use(v.ctx, v.Repo.Name+"/"+v.Ref); err != nil {
		return err
	}
	for rest := c.Query; strings.TrimSpace(rest) != ""; {
		s, after, err := conn.Next(rest)
		if rest = after; err != nil {
			return err
		} else if len(s.Tokens) == 0 {
			break
		}
		g := &grid{drain: true}
		done, err := conn.Exec(v.ctx, s, g)
		if err != nil {
			return err
		}
		g.Warnings = done.Warnings
		c.Outcomes = append(c.Outcomes[max(len(c.Outcomes)+1-maxResults, 0):], outcome{strings.TrimSpace(s.Text), g, done.Affected})
	}
	if conn.State().InTransaction {
		return fault.New(fault.Invalid, "the script has left a transaction open, which was rolled back; end it with COMMIT")
	}
	return nil
}
