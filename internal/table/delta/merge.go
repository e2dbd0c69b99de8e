package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/table/sheet"
)

// Merge asks for one more commit on the destination's log that does what the source has done
// since the base. It goes by the files that each has and not by their commits, so a log may
// be merged again and again, though its versions have other numbers on each branch.
type Merge struct {
	// Logs is by rows.Base, rows.Theirs and rows.Ours.
	Logs [3]Log
	// Keyed asks for Merged.Files.
	Keyed bool
}

// Merged is the outcome of a Merge. Its paths are relative.
type Merged struct {
	// Commit is the local path of the new commit, or empty if none is needed.
	Commit string
	// Needed is the data files of the merged table.
	Needed []string
	// Files is, by side, those that not all three have.
	Files [][]rows.Source
}

// Run returns an error of the kind fault.Invalid for a conflict.
func (m Merge) Run(_ context.Context, temp string) (*Merged, error) {
	states, err := readAll(true, m.Logs[:]...)
	if err != nil {
		return nil, err
	}
	c := &commit{base: states[rows.Base], theirs: states[rows.Theirs], ours: states[rows.Ours], now: time.Now().UnixMilli()}
	out := &Merged{}
	if m.Keyed {
		if out.Files, err = sources(states...); err != nil {
			return nil, err
		}
	}
	for _, step := range []func() error{c.mergeDefinition, c.mergeFiles, c.mergeTxns} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for written := range c.ours.files {
		if path, ok := relative(written); ok {
			out.Needed = append(out.Needed, path)
		}
	}
	if c.lines.Len() == 0 {
		return out, nil
	}
	actions := bytes.Clone(c.lines.Bytes())
	c.lines.Reset()
	c.add("commitInfo", map[string]any{
		"timestamp": c.now, "operation": "MERGE BRANCH", "engineInfo": "Varve", "readVersion": c.ours.Version,
		"operationParameters": map[string]string{"sourceVersion": CommitName(c.theirs.Version)[:20]},
	})
	out.Commit = filepath.Join(temp, "commit.json")
	return out, os.WriteFile(out.Commit, append(c.lines.Bytes(), actions...), 0o600)
}

// commit gathers the new commit, and makes ours what the table is after it.
type commit struct {
	base, theirs, ours *state
	now                int64
	lines              bytes.Buffer
}

func (c *commit) add(kind string, action any) {
	_ = json.NewEncoder(&c.lines).Encode(map[string]any{kind: action}) // it came from JSON
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// differs returns what two versions define differently, or nothing.
func (s *state) differs(o *state) string {
	switch a, b := s.meta, o.meta; {
	case a.ID != b.ID:
		return "id, as a table has been created anew"
	case tidy([]byte(a.SchemaString)) != tidy([]byte(b.SchemaString)):
		return "schema"
	case !slices.Equal(a.PartitionColumns, b.PartitionColumns):
		return "partitioning"
	case !maps.Equal(a.Configuration, b.Configuration) || a.Name != b.Name || a.Description != b.Description:
		return "properties"
	case s.MinReaderVersion != o.MinReaderVersion || s.MinWriterVersion != o.MinWriterVersion || !sameSet(s.WriterFeatures, o.WriterFeatures):
		return "protocol"
	}
	return ""
}

// idle reports whether a side has done nothing but tidy its log.
func (c *commit) idle(s *state) bool {
	return s.differs(c.base) == "" && maps.EqualFunc(s.files, c.base.files, func(_, _ *dataFile) bool { return true })
}

func (c *commit) mergeDefinition() error {
	switch what := c.theirs.differs(c.ours); {
	case what == "" || c.idle(c.theirs):
	case c.idle(c.ours) && c.theirs.meta.ID == c.ours.meta.ID:
		if c.theirs.MinWriterVersion >= c.ours.MinWriterVersion { // which must never go down
			c.add("protocol", c.theirs.protocol)
		}
		c.add("metaData", c.theirs.meta)
	default:
		return sheet.Bad("both sides have changed the Delta table, and they differ in its %s", what)
	}
	return nil
}

// only returns the paths of the files that one version has and another lacks.
func only(s, lacking *state) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(path string) bool { return lacking.files[path] != nil })
}

func (c *commit) mergeFiles() error {
	added, removed := only(c.theirs, c.base), only(c.base, c.theirs)
	there := func(path string) bool { return c.ours.files[path] != nil }
	if !slices.ContainsFunc(added, func(path string) bool { return !there(path) }) && !slices.ContainsFunc(removed, there) &&
		(len(added) > 0 || len(only(c.ours, c.base)) == 0) {
		return nil // the destination has done the very same
	}
	for _, path := range removed {
		if !there(path) {
			return sheet.Bad("both sides have rewritten or removed the Delta table's file %.300s", path)
		}
		old := c.ours.files[path].fields
		c.add("remove", map[string]any{
			"path": path, "deletionTimestamp": c.now, "dataChange": true, "extendedFileMetadata": true, "partitionValues": old["partitionValues"], "size": old["size"],
		})
		delete(c.ours.files, path)
	}
	for _, path := range added {
		if there(path) {
			continue
		}
		if c.ours.removed[path] && !c.base.removed[path] {
			return sheet.Bad("the source adds the Delta table's file %.300s, which the destination has had and removed", path)
		}
		add := fields{"dataChange": []byte("true")}
		for _, name := range []string{"path", "partitionValues", "size", "modificationTime", "stats", "tags"} {
			if value := c.theirs.files[path].fields[name]; value != nil && string(value) != "null" {
				add[name] = value
			}
		}
		c.add("add", add)
		c.ours.files[path] = c.theirs.files[path]
	}
	return nil
}

// mergeTxns refuses two runs of one stream, which would have written the same rows.
func (c *commit) mergeTxns() error {
	wrote := c.lines.Len() > 0
	for _, app := range slices.Sorted(maps.Keys(c.theirs.txns)) {
		if c.theirs.txns[app] == c.base.txns[app] || !wrote && c.theirs.txns[app] == c.ours.txns[app] {
			continue
		}
		if c.ours.txns[app].Version != c.base.txns[app].Version || (c.ours.txns[app].AppID == "") != (c.base.txns[app].AppID == "") {
			return sheet.Bad("the application %.200s has written to the Delta table on both sides, perhaps the same rows", app)
		}
		c.add("txn", c.theirs.txns[app])
	}
	return nil
}
