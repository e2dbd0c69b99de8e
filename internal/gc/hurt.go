package gc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"varve.example/varve/internal/codec"
	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/store"
	"varve.example/varve/internal/tree"
)

// maxPlaces is how many commits and refs are named for each Hurt.
const maxPlaces = 20

// Hurt is a version of a file that cannot be read whole or, with no path, a part of a
// tree that cannot.
type Hurt struct {
	Path, Problem string
	// Commits has the newest first. Refs is the tags and branches, with their uncommitted
	// changes and uploads.
	Commits Listed[digest.ID]
	Refs    Listed[string]
}

// More tables of an inspection.
const (
	hurtTable    = 'H' // item, path: its place in Checked.Hurt, or MaxListed
	beneathTable = 'N' // id of a node: the places of all that is hurt beneath it
	blamedTable  = 'W' // what is wrong with some item that is hurt, or was warned of
)

// nameHurt walks the trees again, to say where the damage shows.
func (in *inspection) nameHurt(ctx context.Context) error {
	if !in.anyBad {
		return nil
	}
	in.meter.begin("finding what is hurt")
	onRef := func(name string, places []int) {
		for _, h := range in.listed(places) {
			if !slices.Contains(h.Refs.First, name) {
				h.Refs.addUpTo(maxPlaces, name)
			}
		}
	}
	err := cmp.Or(
		in.census.eachCommit(ctx, func(k *commit) error {
			places, err := in.beneath(ctx, k.tree, "", "")
			if places != nil {
				in.out.HurtCommits.add(k.id)
			}
			for _, h := range in.listed(places) {
				h.Commits.addUpTo(maxPlaces, k.id)
			}
			return err
		}),
		in.census.eachRef(ctx, func(r ref) error {
			places, err := in.beneath(ctx, r.working, "", "")
			onRef(r.Name, places)
			return err
		}),
		in.eachLoose(ctx, func(l loose) error {
			places, err := in.placesOf(l.Object)
			onRef(l.branch, places)
			return err
		}))
	if err != nil {
		return err
	}
	return forRows(ctx, in.m, badTable, func(_, v *codec.Reader) error {
		problem := v.Rest()
		fresh, err := in.m.Add(key(blamedTable, problem))
		if fresh {
			in.out.Warnings.add(fmt.Sprintf("no file needs it, and a collection will remove it: %s", problem))
		}
		return err
	})
}

func (in *inspection) listed(places []int) (all []*Hurt) {
	for _, place := range places {
		if place < MaxListed {
			all = append(all, in.out.Hurt.First[place])
		}
	}
	return all
}

// beneath returns the places of all that is hurt under a node, whose keys lie between two.
func (in *inspection) beneath(ctx context.Context, id digest.ID, after, last string) (places []int, err error) {
	known, err := in.m.Get(key(beneathTable, id[:]))
	for v := codec.NewReader(known); v.More(); {
		places = append(places, int(v.Uint()))
	}
	if known != nil || err != nil {
		return places, err
	}
	// A cache may still have a node that the bucket has lost.
	problem, err := in.m.Get(key(badTable, node(id).Key()))
	if problem != nil {
		places, err = in.place(node(id), "", fmt.Sprintf("%s cannot be listed: ", between(after, last)), problem)
	}
	entries, children, readErr := tree.Inspect(ctx, in.store, id)
	if in.meter.add(len(entries)); problem == nil || fault.KindOf(readErr) != fault.Damaged {
		err = cmp.Or(err, readErr)
	}
	var more []int
	for i := 0; i < len(entries) && err == nil; i++ {
		if e, flaw := repo.DecodeEntry(entries[i]); flaw == nil { // or else the node is bad
			more, err = in.placesOf(repo.Object{Path: entries[i].Key, Entry: e})
			places = append(places, more...)
		}
	}
	for i := 0; i < len(children) && err == nil; i++ {
		more, err = in.beneath(ctx, children[i].ID, after, children[i].Last)
		places, after = append(places, more...), children[i].Last
	}
	slices.Sort(places)
	places = slices.Compact(places)
	var w codec.Writer
	for _, place := range places {
		w.Uint(int64(place))
	}
	in.m.Set(key(beneathTable, id[:]), w)
	return places, err
}

func between(after, last string) string {
	switch {
	case last == "":
		return "a whole tree"
	case after == "":
		return fmt.Sprintf("the paths up to %q", last)
	}
	return fmt.Sprintf("the paths after %q and up to %q", after, last)
}

func (in *inspection) placesOf(o repo.Object) ([]int, error) {
	data, sums := o.Contents()
	for _, id := range []digest.ID{data, sums} {
		if problem, err := in.problemOf(id); err != nil {
			return nil, err
		} else if problem != nil {
			return in.place(content(id), o.Path, "", problem)
		}
	}
	return nil, nil
}

// problemOf returns what is wrong with a content or with a part of it, or nil.
func (in *inspection) problemOf(id digest.ID) ([]byte, error) {
	problem, err := in.m.Get(key(badTable, content(id).Key()))
	if problem != nil || err != nil {
		in.m.Set(key(blamedTable, problem), nil)
		return problem, err
	}
	children, err := in.m.Get(key(listTable, id[:]))
	for v := codec.NewReader(children); v.More() && err == nil; {
		var own []byte
		if own, err = in.problemOf(v.ID()); problem == nil {
			problem = own
		}
	}
	return problem, err
}

// place returns where the report has an item at a path, after adding it if it is new.
func (in *inspection) place(it store.Item, path, lead string, problem []byte) ([]int, error) {
	row := key(hurtTable, it.Key(), []byte(path))
	known, err := in.m.Get(row)
	if known == nil {
		known = sized(min(in.out.Hurt.Count, MaxListed))
		in.m.Set(row, known)
		in.m.Set(key(blamedTable, problem), nil)
		in.out.Hurt.add(&Hurt{Path: path, Problem: lead + string(problem)})
	}
	return []int{int(codec.NewReader(known).Int())}, err
}
