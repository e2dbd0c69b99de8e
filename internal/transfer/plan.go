package transfer

import (
	"context"
	"fmt"
	"iter"
	"os"
	"strings"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/fault"
)

const useRecursive = "add -r for all that is in it"

// planSingles returns an item for each source. It looks at all of them before
// any is copied.
func (t *Transfer) planSingles(ctx context.Context) (items []item, err error) {
	into := t.Dest.isFolder()
	if !into && len(t.Sources) > 1 {
		return nil, fmt.Errorf("%s is not a folder; end it with a slash to copy several files into it", t.Dest)
	}
	taken := map[Place]Place{}
	for _, from := range t.Sources {
		it := item{from: from, to: t.Dest}
		if err := t.describe(ctx, &it); err != nil {
			return nil, err
		}
		if into {
			if it.to = t.Dest.join(from.base()); !it.to.IsRemote() {
				_, it.err = localName(from.base())
			}
		}
		if other, ok := taken[it.to]; ok {
			return nil, fmt.Errorf("both %s and %s would become %s; give them different destinations", other, from, it.to)
		}
		if err := t.checkNotOntoItself(from, it.to); err != nil {
			return nil, err
		}
		taken[it.to], items = from, append(items, it)
		t.plan(from, it.to)
	}
	return items, nil
}

func (t *Transfer) describe(ctx context.Context, it *item) (err error) {
	switch u := it.from.URI; {
	case it.from.Local == Stream:
		return nil
	case it.from.IsRemote() && u.IsFolder():
		return fmt.Errorf("%s is a folder; %s", u, useRecursive)
	case it.from.IsRemote():
		it.stats, err = t.Client.Stat(ctx, u)
		return t.Client.ExplainMissing(ctx, u, err, useRecursive)
	}
	info, err := os.Stat(it.from.Local)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder; %s", it.from, useRecursive)
	case t.Move && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; use cp", it.from)
	}
	it.stats.SizeBytes = info.Size()
	return nil
}

func (t *Transfer) checkNotOntoItself(from, to Place) error {
	if sameRef(from, to) && from.URI.Path == to.URI.Path && (t.Move || !t.overrides()) {
		return fmt.Errorf("%s is both the source and the destination; nothing was done", to)
	}
	return nil
}

// planFolder yields the contents of the source. It returns no sequence if the
// source is a single file.
func (t *Transfer) planFolder(ctx context.Context) (iter.Seq2[item, error], error) {
	from := t.Sources[0]
	if !from.IsRemote() {
		if info, err := os.Stat(from.Local); err != nil || !info.IsDir() {
			return nil, err
		}
		return t.walk(from), nil
	}
	folder := from.URI.Folder()
	if err := t.checkOverlap(ctx, folder); err != nil {
		return nil, err
	}
	pinned, err := t.Client.PinIfClean(ctx, folder)
	if err != nil {
		return nil, err
	}
	switch found, err := t.Client.HasFolder(ctx, pinned); {
	case err != nil, !found && !from.URI.IsFolder():
		return nil, err
	case !found && folder.Path != "":
		return nil, fault.New(fault.NotFound, "nothing is in %s; 'varve ls' shows what there is", folder)
	}
	if !t.Dest.IsRemote() {
		if err := os.MkdirAll(t.Dest.Local, folderMode); err != nil {
			return nil, err
		}
		if t.root, err = os.OpenRoot(t.Dest.Local); err != nil {
			return nil, err
		}
	}
	t.plan(Place{URI: folder}, Place{URI: t.Dest.URI.Folder(), Local: t.Dest.Local})
	return t.list(ctx, folder, pinned.Ref), nil
}

// checkOverlap refuses a transfer that would write among its own sources: it
// might never end, or replace an object before that is read.
func (t *Transfer) checkOverlap(ctx context.Context, from client.URI) error {
	to := t.Dest.URI.Folder()
	if !sameRef(Place{URI: from}, t.Dest) {
		return nil
	}
	if from.Path == to.Path {
		return t.checkNotOntoItself(Place{URI: from}, Place{URI: to})
	}
	if strings.HasPrefix(to.Path, from.Path) {
		return fmt.Errorf("%s is inside %s; choose a destination outside it, or copy from the ref %s@", to, from, to.Ref)
	}
	// On the way up, from a/b/ to a/, only what is in a/b/b/ lands in a/b/.
	if step, up := strings.CutPrefix(from.Path, to.Path); up {
		inner := from.WithPath(from.Path + step)
		if found, err := t.Client.HasFolder(ctx, inner); err != nil || !found {
			return err
		}
		return fmt.Errorf("the objects in %s would land among the sources in %s; go by way of another folder", inner, from)
	}
	return nil
}

// list yields the objects in a folder, as they are at ref.
func (t *Transfer) list(ctx context.Context, folder client.URI, ref string) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		var names NameChecker
		for o, err := range t.Client.List(ctx, folder.At(ref), client.ListQuery{}) {
			name := strings.TrimPrefix(o.Path, folder.Path)
			it := item{from: Place{URI: folder.WithPath(o.Path)}, readAt: ref, to: t.Dest.join(name), stats: o}
			if !it.to.IsRemote() {
				it.name, it.err = names.Check(name)
			} else if err == nil && it.to.URI.Path == "" {
				t.Observer.Skipped(it.from, "a branch's root can have no folder marker")
				continue
			}
			if !yield(it, err) {
				return
			}
		}
	}
}
