package search

import (
	"cmp"
	"slices"
	"strings"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table"
)

const (
	// A step reads about so many bytes, of which each file counts for some at least.
	stepReading, fileReading = 64 << 20, 256 << 10
	// maxSources is how many files with other columns count for a folder's in one commit.
	maxSources = 8
	// maxLeftovers is how many other files are passed over to learn whether a folder still has a table.
	maxLeftovers = 100
	// maxUndone is how many writes to a table are looked back over for columns whose files are still there.
	maxUndone = 100
	ownFolder = "_varve/"
)

// reading is a step of the lane of contents.
type reading struct {
	*step
	e *edition
	// latest has the step's own events of columns, by table.
	latest map[string][]dated
}

// takeContents adds the columns and the sketches of some commits' files.
func (e *edition) takeContents(s *step) error {
	if s.cursor == (cursor{}) {
		last, err := s.r.LastErasure(s.ctx)
		if err != nil {
			return err
		}
		s.put(s.key(erasureRow), last)
	}
	room, x := int64(stepReading), reading{s, e, map[string][]dated{}}
	var arrivals []*arrival
	var files []*file
	for room > 0 && s.done < s.last {
		c, changes, err := e.advance(s, room, func(c repo.Change) int64 {
			weight := fileReading + cmp.Or(c.Right, &repo.Entry{}).Size
			room -= weight
			return weight
		})
		a := &arrival{commit: c, changes: changes}
		if err == nil {
			err = x.sort(a)
		}
		if err != nil {
			return err
		}
		arrivals, files, room = append(arrivals, a), append(files, a.files...), room-fileReading/16
	}
	err := x.summarize(files) // all at once, as a worker's job costs more than a small file
	for i := 0; i < len(arrivals) && err == nil; i++ {
		err = x.take(arrivals[i])
	}
	return err
}

// arrival is what a step takes of one commit.
type arrival struct {
	commit
	changes []change
	view    *table.View
	files   []*file
	emptied []string // tables that may have lost a file
}

// sort works out an arrival's files and tables from its changes.
func (x reading) sort(a *arrival) error {
	a.view = x.e.tables.NewView(x.r, repo.Snapshot{Tree: x.tree(a.commit)})
	seen := map[string]bool{}
	for _, change := range a.changes {
		switch {
		case strings.HasPrefix(change.Path, ownFolder):
		case change.Right == nil:
			a.emptied = appendHolders(a.emptied, change.Path)
		case change.Left == nil || identity(change.Left) != identity(change.Right):
			s, err := a.view.Subject(x.ctx, repo.Object{Path: change.Path, Entry: change.Right})
			if err != nil && !x.givesUp(err, false) {
				return err
			}
			f := x.e.fileOf(x.r, s, !seen[s.Table])
			f.isMerged, seen[s.Table] = change.isMerged, seen[s.Table] || f.isParsed
			if a.files = append(a.files, f); change.Left != nil && s.Table != change.Path {
				a.emptied = append(a.emptied, change.Path) // which may have been a table by itself
			}
		}
	}
	return nil
}

// take adds an arrival whose files have their sketches.
func (x reading) take(a *arrival) error {
	c, changes := &a.commit, a.changes
	for _, f := range a.files {
		x.addVersion(c, f)
	}
	written := x.addColumns(c, a.files)
	slices.Sort(a.emptied)
	for _, at := range slices.Compact(a.emptied) {
		if _, wasTable := x.lastColumns(at); written[at] || !wasTable {
			continue
		}
		remains, err := x.hasTable(a.view, at)
		if remains {
			err = x.restoreColumns(c, at, x.isMergedAway(changes, at))
		}
		if err != nil && !x.givesUp(err, false) {
			return err
		}
		if !remains {
			x.setColumns(c, at, event{isMerged: x.isMergedAway(changes, at)})
		}
	}
	return nil
}

// appendHolders appends the tables that a file may have been of: itself, and each folder above it.
// Today's declarations cannot tell, as they may not be those that it was written under.
func appendHolders(to []string, path string) []string {
	for i := range len(path) {
		if path[i] == '/' {
			to = append(to, path[:i+1])
		}
	}
	return append(to, path)
}

func (x reading) isMergedAway(changes []change, at string) bool {
	return !slices.ContainsFunc(changes, func(c change) bool { return !c.isMerged && strings.HasPrefix(c.Path, at) })
}

// hasTable reports whether a table that has lost a file has any other.
func (x reading) hasTable(v *table.View, at string) (has bool, _ error) {
	if !strings.HasSuffix(at, "/") {
		return false, nil
	}
	passed := 0
	err := loop.Over(v.Tree().Scan(x.ctx, at), func(o repo.Object) error {
		s, err := v.Subject(x.ctx, o)
		if passed++; err == nil && (s.Table == at || passed > maxLeftovers) {
			has, err = true, loop.ErrEnough
		}
		return err
	})
	return has, loop.Outcome(err)
}
