package lake

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/gc"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/repo"
)

// actor writes to refs of its own, from what anybody has committed.
type actor struct {
	*model
	name string
	rng  *rand.Rand
	refs map[string]*ownRef
	// doubt is a write whose outcome is yet to be looked at.
	doubt  *write
	upload *openUpload

	// These are of one round.
	l     *Lake
	r     *repo.Repo
	world *world
}

type ownRef struct {
	files state
	// past is what the rules keep of the commits that were made on it.
	past []claim
}

// write is a change to one ref. After it the ref has these files, or is gone; with
// neither set, it has whatever the operation makes of it.
type write struct {
	ref    string
	files  state
	remove bool
	// old means that it makes a ref at a commit whose files may have expired.
	old bool
	run func() error
}

type openUpload struct {
	repo.UploadRef
	blob blob
	part repo.ChosenPart
}

func oneOf[T any](rng *rand.Rand, all []T) (v T) {
	if len(all) > 0 {
		v = all[rng.IntN(len(all))]
	}
	return v
}

func (a *actor) path() string {
	return oneOf(a.rng, []string{"data/", "data/", "data/", "tmp/", "tmp/", "legal/"}) + fmt.Sprint(a.rng.IntN(3))
}

// blob returns one for a path. Half of them go only to tmp/, or the rules would soon keep all.
func (a *actor) blob(path string) blob {
	if strings.HasPrefix(path, "tmp/") {
		return blob(a.rng.IntN(int(firstSecret)))
	}
	return blob(a.rng.IntN(int(firstSecret) / 2))
}

func (a *actor) recent() (id string) {
	a.locked(func() { id = oneOf(a.rng, a.commits[max(len(a.commits)-15, 0):]) })
	return id
}

// landed records a commit on a branch.
func (a *actor) landed(branch string) func(*repo.Commit, error) error {
	return func(c *repo.Commit, err error) error {
		if err != nil || a.world.off.Load() {
			return err
		}
		objects, err := listing(a.r, c.ID.String())
		kept := stateOf(objects)
		maps.DeleteFunc(kept, func(path string, _ blob) bool { return !retained(branch, path) })
		a.refs[branch].past = append(a.refs[branch].past, claim{c.ID.String(), kept})
		a.locked(func() { a.commits = append(a.commits, c.ID.String()) })
		return err
	}
}

func second[T any](_ T, err error) error { return err }

func (a *actor) choose() (kind string, _ write) {
	r := a.r
	branch := oneOf(a.rng, []string{"keep-" + a.name, "one-" + a.name, "one-" + a.name, "two-" + a.name})
	path, from, theirs := a.path(), a.recent(), repo.Resolution{Default: repo.SourceSide}
	own := a.refs[branch]
	if own == nil {
		return "branch", write{ref: branch, old: true, run: func() error { return second(r.CreateBranch(ctx, branch, from, false)) }}
	}
	w, b := write{ref: branch}, a.blob(path)
	// Most other writes need a clean branch.
	afterCommit := func(then func() (*repo.Commit, error)) func() error {
		return func() error {
			if err := a.landed(branch)(r.Commit(ctx, branch, repo.Note{})); err != nil && !errors.Is(err, repo.ErrNoChanges) {
				return err
			}
			return a.landed(branch)(then())
		}
	}
	switch kind = oneOf(a.rng, strings.Fields("put put put put put remove remove commit commit commit copy copy multipart multipart merge revert revert restore reset tag delete verify secret repository")); kind {
	case "put":
		w.files, w.run = own.files.with(path, b), func() error { return second(r.Put(ctx, branch, path, b.body(), b.attributes(), repo.Condition{})) }
	case "remove":
		w.files, w.run = own.files.without(path), func() error { return r.Remove(ctx, branch, []string{path}, repo.Condition{}) }
	case "commit":
		w.files, w.run = own.files, func() error { return a.landed(branch)(r.Commit(ctx, branch, repo.Note{})) }
	case "copy":
		w.run = func() error {
			return second(r.Copy(ctx, repo.Source{Ref: from, Path: path}, branch, path+"c", nil, repo.Condition{}))
		}
	case "multipart":
		return kind, a.multipart(branch, path, b)
	case "merge":
		w.run = afterCommit(func() (*repo.Commit, error) {
			return r.Merge(ctx, repo.Merge{Source: from, Dest: branch, Resolution: theirs})
		})
	case "revert":
		w.run = afterCommit(func() (*repo.Commit, error) {
			return r.Revert(ctx, branch, repo.Pick{Ref: branch, Parent: 1}, theirs, repo.Note{})
		})
	case "restore":
		w.run = afterCommit(func() (*repo.Commit, error) { return r.Restore(ctx, branch, from, "", repo.Note{}) })
	case "reset":
		w.run = func() error { return r.Reset(ctx, branch, "") }
	case "tag":
		tag := "tag-" + a.name
		if w = (write{ref: tag, old: true, run: func() error { return second(r.CreateTag(ctx, tag, from)) }}); a.refs[tag] != nil {
			w = write{ref: tag, remove: true, run: func() error { return r.DeleteTag(ctx, tag) }}
		}
	case "delete":
		w.remove, w.run = true, func() error { return r.DeleteBranch(ctx, branch) }
	case "verify":
		w.files, w.run = own.files, func() error { return a.verifyRef(oneOf(a.rng, slices.Sorted(maps.Keys(a.refs)))) }
	case "secret":
		return a.secret(branch)
	case "repository":
		w.files, w.run = own.files, func() error { return a.passingRepository(b) }
	}
	return kind, w
}

// multipart sends a part, or completes the upload that an earlier step did that for.
func (a *actor) multipart(branch, path string, b blob) write {
	u := a.upload
	if a.upload = nil; u != nil && a.refs[u.Branch] != nil {
		return write{ref: u.Branch, files: a.refs[u.Branch].files.with(u.Path, u.blob), run: func() error {
			return second(a.r.CompleteUpload(ctx, u.UploadRef, repo.Completion{Parts: []repo.ChosenPart{u.part}}))
		}}
	}
	return write{ref: branch, files: a.refs[branch].files, run: func() error {
		u := &repo.Upload{UploadRef: repo.UploadRef{Branch: branch, Path: path}, Attributes: b.attributes()}
		if err := a.r.StartUpload(ctx, u); err != nil {
			return err
		}
		p, err := a.r.PutPart(ctx, u, 1, b.body(), nil, 0)
		if err == nil && !a.world.off.Load() {
			a.upload = &openUpload{u.UploadRef, b, repo.ChosenPart{Number: 1, ETag: p.ETag()}}
		}
		return err
	}}
}

// secret uploads one, or purges the one that the branch has.
func (a *actor) secret(branch string) (string, write) {
	files := a.refs[branch].files
	for _, path := range slices.Sorted(maps.Keys(files)) {
		var done bool
		b := files[path]
		if a.locked(func() { done = a.purged[b] }); b < firstSecret || done || a.rng.IntN(3) > 0 {
			continue
		}
		return "purge", write{ref: branch, files: files, run: func() error {
			a.locked(func() { a.purged[b] = a.purged[b] || false })
			_, err := a.l.Collector.Purge(ctx, gc.Purge{Repo: a.r, Path: path, AllCopies: true})
			a.locked(func() { a.purged[b] = a.purged[b] || err == nil && !a.world.off.Load() })
			return err
		}}
	}
	var b blob
	a.locked(func() { b, a.secrets = firstSecret+a.secrets, a.secrets+1 })
	path := fmt.Sprint("secret/", b)
	return "secret", write{ref: branch, files: files.with(path, b), run: func() error {
		return second(a.r.Put(ctx, branch, path, b.body(), b.attributes(), repo.Condition{}))
	}}
}

func (a *actor) passingRepository(b blob) error {
	r, err := a.l.Catalog.Open(ctx, "own-"+a.name)
	if err == nil {
		return r.Delete(ctx)
	}
	if r, err = a.l.Catalog.Create(ctx, repo.Info{Name: "own-" + a.name, Layout: a.r.Layout}, "", false); err != nil {
		return err
	}
	return second(r.Put(ctx, "main", "a", b.body(), b.attributes(), repo.Condition{}))
}

func (a *actor) verifyRef(name string) error {
	own := a.refs[name]
	for _, c := range append([]claim{{name, own.files}}, own.past...) {
		if err := a.verify(a.r, c); err != nil {
			return fmt.Errorf("verify: %w", fault.New(fault.Damaged, "%w", err))
		}
	}
	return nil
}

// refusal reports whether an error is one that a sound server gives.
func refusal(err error) bool {
	kinds := []fault.Kind{fault.Gone, fault.NotFound, fault.Conflict, fault.Invalid, fault.Unavailable}
	return injected(err) || slices.Contains(kinds, fault.KindOf(err))
}

func (a *actor) step() error {
	kind, w := a.choose()
	a.doubt = &w
	err := w.run()
	if a.world.off.Load() {
		return nil
	}
	if err != nil && !refusal(err) {
		return fmt.Errorf("%s on %s: %w", kind, w.ref, err)
	}
	if err == nil {
		a.count(kind, 1)
	}
	if err := a.settle(err == nil); err != nil && !a.world.off.Load() {
		return fmt.Errorf("after %s on %s: %w", kind, w.ref, err)
	}
	return nil
}

// settle looks at what the last write has left: all of it if that was acknowledged, and
// else all or none. Every new file must read whole.
func (a *actor) settle(acknowledged bool) error {
	w := a.doubt
	if w == nil {
		return nil
	}
	if err := second(patiently(func() (any, error) { return nil, a.l.DB.Apply(ctx, &kv.Batch{}) })); err != nil { // so that what is seen is durable
		return err
	}
	objects, err := listing(a.r, w.ref)
	own, found, absent := a.refs[w.ref], stateOf(objects), fault.KindOf(err) == fault.NotFound
	switch {
	case a.world.off.Load():
		return errPowerOff
	case absent && (w.remove || own == nil && !acknowledged):
		delete(a.refs, w.ref)
		a.doubt = nil
		return nil
	case err != nil:
		return err
	case own != nil && !acknowledged && maps.Equal(found, own.files):
	case w.remove || w.files != nil && !maps.Equal(found, w.files):
		return fmt.Errorf("it has %v, and should have %v", found, w.files)
	}
	if w.old { // what it has now is safe from here on; one that lacks something is of no more use
		for _, o := range objects {
			there, err := readable(a.r, o)
			if err != nil {
				return err
			}
			var purged bool
			if a.locked(func() { _, purged = a.purged[blobOf(o.Entry)] }); !there && !purged {
				a.doubt = &write{ref: w.ref, old: true}
				return a.discard(w.ref)
			}
		}
	}
	if own == nil {
		own = &ownRef{}
	}
	fresh := maps.Clone(found)
	maps.DeleteFunc(fresh, func(path string, b blob) bool { old, had := own.files[path]; return had && old == b })
	if err := a.verify(a.r, claim{w.ref, fresh}); err != nil {
		return err
	}
	own.files, a.refs[w.ref], a.doubt = found, own, nil
	return nil
}

func (a *actor) discard(ref string) error {
	remove := a.r.DeleteBranch
	if strings.HasPrefix(ref, "tag-") {
		remove = a.r.DeleteTag
	}
	_, err := patiently(func() (any, error) { return nil, remove(ctx, ref) })
	if err != nil && fault.KindOf(err) != fault.NotFound {
		return err
	}
	return a.settle(false)
}
