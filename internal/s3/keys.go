package s3

import (
	"slices"
	"strings"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
)

// listKeys returns a page of a bucket's keys, and whether more follow. An
// object's Path is its whole key. A prefix with a slash names one ref of any
// kind, to which pin applies; a shorter one covers the branches that match it.
func (r *request) listKeys(p repo.Page, pin *digest.ID) (keys []repo.Object, more bool, err error) {
	reader, err := r.reader()
	if err != nil {
		return nil, false, err
	}
	if p.Limit == 0 {
		return nil, false, reader.Exists(r.ctx)
	}
	ref, _, oneRef := strings.Cut(p.Prefix, "/")
	roots := []string{ref + "/"}
	if !oneRef {
		if roots, err = r.branchRoots(reader, p.Prefix); err != nil {
			return nil, false, err
		}
		pin = nil
	}
	for i := 0; i < len(roots) && !more; i++ {
		// A branch is a folder even while it is empty.
		if group, ok := p.Group(roots[i]); ok {
			if fresh := group > p.After && (len(keys) == 0 || keys[len(keys)-1].Path != group); fresh && len(keys) == p.Limit {
				more = true
			} else if fresh {
				keys = append(keys, repo.Object{Path: group})
			}
			continue
		}
		var objects []repo.Object
		if objects, more, err = r.listRoot(reader, roots[i], p, p.Limit-len(keys), pin); err != nil {
			return nil, false, err
		}
		keys = joined(keys, objects)
	}
	return keys, more, nil
}

// joined is append, but for the usual case of one page, which it does not copy.
func joined(keys, page []repo.Object) []repo.Object {
	if len(keys) == 0 {
		return page
	}
	return append(keys, page...)
}

// branchRoots returns "name/" for each branch that starts with prefix, in the
// order of keys, where "a-b/" comes before "a/".
func (r *request) branchRoots(reader *service.Reader, prefix string) (roots []string, _ error) {
	for p, more := (repo.Page{Prefix: prefix, Limit: maxKeys}), true; more; {
		branches, hasMore, err := reader.Branches(r.ctx, p, false)
		if err != nil {
			return nil, err
		}
		for _, b := range branches {
			roots, p.After = append(roots, b.Name+"/"), b.Name
		}
		more = hasMore
	}
	slices.Sort(roots)
	return roots, nil
}

// listRoot returns up to limit of the page's keys that start with root.
func (r *request) listRoot(reader *service.Reader, root string, p repo.Page, limit int, pin *digest.ID) (keys []repo.Object, more bool, err error) {
	for {
		if group, ok := p.Group(p.After); ok {
			p.After = group + "\xff" // past all of it, as no key has this byte
		}
		after, inside := strings.CutPrefix(p.After, root)
		if !inside && root < p.After {
			return keys, false, nil
		} else if !inside {
			after = ""
		}
		inner := repo.Page{Prefix: p.Prefix[min(len(root), len(p.Prefix)):], After: after, Delimiter: p.Delimiter, Limit: limit - len(keys)}
		objects, more, err := reader.List(r.ctx, strings.TrimSuffix(root, "/"), inner, pin)
		if noSuchRef(err) && (pin == nil || pin.IsZero()) {
			return nil, false, nil // as for any prefix that no key has
		}
		regrouped := false
		var all strings.Builder // of which each key is a part
		if len(objects) > 0 {
			all.Grow(len(objects) * (len(root) + len(objects[0].Path)))
		}
		for i := 0; i < len(objects) && !regrouped; i++ {
			o, start := &objects[i], all.Len()
			all.WriteString(root)
			all.WriteString(o.Path)
			o.Path = all.String()[start:]
			// The repository cannot see a delimiter that starts in root and ends in a path.
			if group, ok := p.Group(o.Path); ok && (o.Entry != nil || group != o.Path) {
				*o, p.After, regrouped = repo.Object{Path: group}, group, true
				objects = objects[:i+1]
			}
		}
		if keys = joined(keys, objects); !regrouped {
			return keys, more, err
		}
	}
}
