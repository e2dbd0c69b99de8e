package search

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
)

// numbering takes in the commits of a repository that are new to it.
type numbering struct {
	*edition
	*tx
	r    *repo.Repo
	docs *appender
}

// lookAt brings a repository's state up to date.
func (e *edition) lookAt(r *repo.Repo) error {
	now, err := readRefs(e.ctx, r)
	t := newTx(e.ctx, e.db)
	old, s := t.state(r), state{fingerprint: now.fingerprint()}
	if err != nil || t.err != nil || old.fingerprint == s.fingerprint {
		return cmp.Or(err, t.err)
	}
	n := numbering{e, t, r, t.appender(areaOf(r))}
	if s.branches, err = n.headsOf(now.branches); err == nil {
		s.tags, err = n.headsOf(now.tags)
	}
	if err != nil {
		return err
	}
	s.reach = t.reach(areaOf(r), s.heads(), old.heads(), old.reach)
	t.put(stateKey(r), s.encode())
	return n.flush()
}

func (n numbering) flush() error {
	n.docs.flush()
	return n.edition.commit(n.tx)
}

func (n numbering) key(id digest.ID) []byte {
	token := n.r.Token()
	return areaOf(n.r).key(numberRow, token[:], id[:])
}

func (n numbering) headsOf(some []repo.Ref) (heads []head, _ error) {
	for _, ref := range some {
		if err := n.walk(ref.Commit); err != nil {
			return nil, err
		}
		heads = append(heads, head{ref.Name, n.number(n.key(ref.Commit))})
	}
	return heads, n.err
}

// walk numbers a commit, after all that lead to it. It holds the ids of the line that it is on.
func (n numbering) walk(from digest.ID) error {
	for line := []digest.ID{from}; len(line) > 0 && n.err == nil; {
		id := line[len(line)-1]
		if n.number(n.key(id)) != 0 {
			line = line[:len(line)-1]
			continue
		}
		c, err := n.r.LookUp(n.tx.ctx, id)
		if c == nil {
			return cmp.Or(err, fault.New(fault.NotFound, "commit %s has gone", id))
		}
		parents := make([]int, len(c.Parents))
		for i, parent := range slices.Backward(c.Parents) {
			if parents[i] = n.number(n.key(parent)); parents[i] == 0 {
				line = append(line, parent)
			}
		}
		if !slices.Contains(parents, 0) {
			n.putNumber(n.key(id), n.add(c, parents))
		}
		if n.size > stepBytes {
			if err := n.flush(); err != nil {
				return err
			}
		}
	}
	return n.err
}

// add returns a commit's number, which it may have from a relative. An id is not enough to tell: that
// of a migrated commit is only somebody's word.
func (n numbering) add(c *repo.Commit, parents []int) int {
	var w codec.Writer
	w.Raw(fmt.Append(nil, c.ID, c.Tree, parents))
	w.Time(c.Time)
	w.Texts([]string{c.Committer, c.Message})
	w.Map(c.Metadata)
	fingerprint := digest.Of(w)
	key := areaOf(n.r).key(printRow, fingerprint[:])
	if known := n.number(key); known != 0 {
		return known
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(c.Message), "\n")
	kept := commit{id: c.ID, tree: c.Tree, time: c.Time, author: shorten(c.Committer), subject: shorten(subject), parents: parents}
	n.addCommit(areaOf(n.r), &kept)
	n.putNumber(key, kept.number)
	if len(parents) > 0 || !c.Tree.IsZero() { // or it is the one that every repository starts with
		n.docs.add(&kept, doc{kind: message, fields: clip(strings.Split(c.Message, "\n"))})
		n.docs.add(&kept, doc{kind: author, fields: []string{kept.author}})
		n.docs.add(&kept, doc{kind: commitMetadata, fields: pairs(c.Metadata)})
	}
	return kept.number
}
