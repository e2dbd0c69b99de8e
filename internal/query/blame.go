package query

import (
	"cmp"
	"context"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/table"
)

// edges returns a table of stepColumn, stateColumn, fileColumn and signColumn. A step leads to a version
// from one of its parents, or only from the first. The sign is 1 for a file that came with it, and -1 for one that went.
func (r *run) edges(ctx context.Context, t *timeline, rel *relation, unread map[int]bool, allParents bool) (string, error) {
	numbers, step := rel.numbers(), 0
	return r.newTable(ctx, columnsOf(strings.Join([]string{stepColumn, stateColumn, fileColumn, signColumn, own + "parents"}, " BIGINT, ")+" BIGINT"), func(add addRow) error {
		for i, v := range t.versions {
			parents := v.parents
			if !allParents {
				parents, step = parents[:1], i
			}
			for _, parent := range parents {
				if unread[i] {
					break
				}
				for parent >= 0 && unread[parent] {
					parent = t.versions[parent].parents[0]
				}
				gone, come, err := t.changes(ctx, r.work, parent, i)
				for sign, files := range map[int][]*table.File{-1: gone, 1: come} {
					for _, f := range files {
						if number, has := numbers[t.byID[f.Identity()]]; has {
							err = cmp.Or(err, add(step, i, number, sign, len(parents)))
						}
					}
				}
				if step++; err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// blame answers blame(t): for each row, the latest version that has it just so while none of its parents has.
func (r *run) blame(ctx context.Context, t *timeline, where tokens) (tokens, error) {
	rel, unread, err := r.read(ctx, t, prune(t.files, t.spec, where))
	if err != nil {
		return nil, err
	}
	now, present := t.states[digest.ID{}], map[*table.File]bool{}
	var copies tokens // of files that it has more than once
	for _, s := range t.spans {
		if s.from <= now && now < s.to {
			if present[s.File] {
				copies = append(copies, sqltext.Build("UNION ALL %s", rel.query(map[*table.File]bool{s.File: true}))...)
			}
			if present[s.File] = true; s.Problem != nil {
				return nil, s.Problem
			}
		}
	}
	columns := rel.present(present)
	if len(columns) == 0 {
		columns = rel.columns
	}
	key, err := rel.key()
	if key == nil {
		key = columns
	}
	edges, edgesErr := r.edges(ctx, t, rel, unread, true)
	versions, versionsErr := r.versionTable(ctx, t)
	all := each(columns, "@", ", ")
	fresh := sqltext.Build("SELECT %s, %s, %s FROM (%s) JOIN %s USING (%s) GROUP BY %s, %s, %s, %s HAVING sum(%s) > 0",
		stateColumn, own+"parents", all, rel.located(), edges, fileColumn, stepColumn, stateColumn, own+"parents", all, signColumn)
	made := sqltext.Build("SELECT max(%s) AS %s, %s FROM (SELECT %s, %s FROM (%s) GROUP BY %s, %s, %s HAVING count(*) = %s) GROUP BY %s",
		stateColumn, stateColumn, all, stateColumn, all, fresh, stateColumn, own+"parents", all, own+"parents", all)
	return sqltext.Build("SELECT %s, v.vnum, v.committed_at, v.committer, v.message FROM (%s) d LEFT JOIN (%s) m ON %s LEFT JOIN %s v USING (%s) ORDER BY %s",
			each(key, "d.@", ", "), append(rel.query(present), copies...), made, each(columns, "d.@ IS NOT DISTINCT FROM m.@", " AND "), versions, stateColumn, each(key, "d.@", ", ")),
		cmp.Or(err, edgesErr, versionsErr)
}

// doltDiff answers dolt_diff_t: what each version changed against its first parent.
func (r *run) doltDiff(ctx context.Context, t *timeline) (tokens, error) {
	rel, unread, err := r.read(ctx, t, t.files)
	if err != nil {
		return nil, err
	}
	edges, err := r.edges(ctx, t, rel, unread, false)
	if err != nil {
		return nil, err
	}
	steps, err := r.newTable(ctx, columnsOf(stepColumn+" BIGINT, to_commit, to_commit_date TIMESTAMP, from_commit, from_commit_date TIMESTAMP"), func(add addRow) (err error) {
		for i := 0; i < len(t.versions) && err == nil; i++ {
			c, from := t.versions[i].Commit, t.Base.Head
			if c != nil && len(c.Parents) > 0 {
				from, err = t.Repo.Resolve(ctx, c.Parents[0].String())
			} else if c != nil {
				from = nil
			}
			to, was := commitValues(c), commitValues(from)
			err = cmp.Or(err, add(i, cmp.Or[any](to[0], "WORKING"), to[1], was[0], was[1]))
		}
		return err
	})
	side := func(sign int) tokens {
		return sqltext.Build("SELECT %s, %s FROM (%s) JOIN %s USING (%s) WHERE %s = %s", stepColumn, each(rel.columns, "@", ", "), rel.located(), edges, fileColumn, signColumn, sign)
	}
	changes, changesErr := differences(rel, rel.columns, side(-1), side(1))
	return sqltext.Build("SELECT %s, s.to_commit, s.to_commit_date, %s, s.from_commit, s.from_commit_date, c.change AS diff_type FROM (%s) c JOIN %s s USING (%s) ORDER BY %s DESC",
		prefixed(rel.columns, "c.", "to_"), prefixed(rel.columns, "c.", "from_"), changes, steps, stepColumn, stepColumn), cmp.Or(err, changesErr)
}
