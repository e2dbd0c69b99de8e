package lake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/retention"
)

// This file is what the simulation knows without asking the collector.

// simRules keep heads and tags, all under legal/, and the history of keep-* but for tmp/.
var simRules = retention.Rules{
	Branches: []retention.Rule{{Match: "keep-*", Days: retention.Forever}},
	Prefixes: []retention.Rule{{Match: "legal/", Days: retention.Forever}, {Match: "tmp/", Days: 0}},
}

func retained(branch, path string) bool {
	return strings.HasPrefix(path, "legal/") || strings.HasPrefix(branch, "keep-") && !strings.HasPrefix(path, "tmp/")
}

// blob names some bytes. Every object says in its metadata which it has.
type blob int

// The blobs below this are few, so that they are uploaded again and again, and the long
// ones among them have chunks in common. Each from it on is uploaded once, to be purged.
const firstSecret blob = 60

var commonBlobs = sync.OnceValue(func() (all [][]byte) {
	for b := range firstSecret {
		all = append(all, b.make())
	}
	return all
})

func (b blob) bytes() []byte {
	if b < firstSecret {
		return commonBlobs()[b]
	}
	return b.make()
}

// mark is bytes that no other blob has.
func (b blob) mark() []byte { return b.bytes()[min(int(b)*3500, len(b.bytes())-100):][:32] }

func (b blob) make() []byte {
	fill := func(data []byte, seed blob) []byte {
		var key [32]byte
		copy(key[:], fmt.Sprint(seed))
		_, _ = rand.NewChaCha8(key).Read(data)
		return data
	}
	switch {
	case b%2 == 0:
		return fill(make([]byte, 300), b)
	case b >= firstSecret || b%4 == 1:
		return fill(make([]byte, 70_000), b)
	}
	data := fill(make([]byte, 260_000), -b%3-1)
	fill(data[b*3500:][:10_000], b)
	return data
}

func (b blob) attributes() repo.Attributes {
	return repo.Attributes{Metadata: map[string]string{"blob": strconv.Itoa(int(b))}}
}

func (b blob) body() repo.Body { return repo.Body{Reader: bytes.NewReader(b.bytes())} }

func blobOf(e *repo.Entry) blob {
	n, _ := strconv.Atoi(e.Metadata["blob"])
	return blob(n)
}

// state is the files at a ref.
type state map[string]blob

func (s state) with(path string, b blob) state {
	s = maps.Clone(s)
	s[path] = b
	return s
}

func (s state) without(path string) state {
	s = maps.Clone(s)
	delete(s, path)
	return s
}

// claim is a ref, and files there that must read whole for as long as its owner lasts.
type claim struct {
	ref   string
	files state
}

// model is shared by the actors. Each of those has claims of its own too.
type model struct {
	mu      sync.Mutex
	commits []string      // any that were made, whether or not they are still there
	purged  map[blob]bool // false until the purge is acknowledged
	secrets blob
	counts  map[string]int
}

func (m *model) locked(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
}

func (m *model) count(what string, n int64) { m.locked(func() { m.counts[what] += int(n) }) }

// patiently tries again what failed by an injected fault.
func patiently[T any](try func() (T, error)) (v T, err error) {
	for range 100 {
		if v, err = try(); !injected(err) || errors.Is(err, errPowerOff) {
			break
		}
	}
	return v, err
}

func listing(r *repo.Repo, ref string) ([]repo.Object, error) {
	return patiently(func() ([]repo.Object, error) {
		objects, _, err := r.List(ctx, ref, all)
		return objects, err
	})
}

func stateOf(objects []repo.Object) state {
	s := state{}
	for _, o := range objects {
		s[o.Path] = blobOf(o.Entry)
	}
	return s
}

// readable reports whether an object has its bytes. Anything but those or an epitaph is an error.
func readable(r *repo.Repo, o repo.Object) (bool, error) {
	ok, err := patiently(func() (bool, error) {
		var data bytes.Buffer
		err := r.Read(ctx, &data, o, 0, o.Size)
		if err == nil && !bytes.Equal(data.Bytes(), blobOf(o.Entry).bytes()) {
			err = fmt.Errorf("%s has other bytes than blob %d", o.Path, blobOf(o.Entry))
		}
		return err == nil, err
	})
	if fault.KindOf(err) == fault.Gone {
		err = nil
	}
	return ok, err
}

func (m *model) verify(r *repo.Repo, c claim) error {
	objects, err := listing(r, c.ref)
	if err != nil {
		return fmt.Errorf("list %s: %w", c.ref, err)
	}
	found := stateOf(objects)
	for path, b := range c.files {
		if got, ok := found[path]; !ok || got != b {
			return fmt.Errorf("%s has %v, and should have %v", c.ref, found, c.files)
		}
	}
	for _, o := range objects {
		b, claimed := c.files[o.Path]
		if !claimed {
			continue
		}
		var begun, done bool
		m.locked(func() { done = m.purged[b] })
		there, err := readable(r, o)
		m.locked(func() { _, begun = m.purged[b] })
		if err != nil || there && done || !there && !begun {
			return fmt.Errorf("%s/%s (blob %d) is there: %v, and purged: %v: %w", c.ref, o.Path, b, there, done, cmp.Or(err, errors.New("it should not be so")))
		}
	}
	return nil
}

// census returns the blobs that the rules keep, the objects of reachable commits that have
// others, and those commits.
func census(r *repo.Repo) (live map[blob]bool, dead []repo.Object, reachable map[string]bool, _ error) {
	branches, _, err := r.Branches(ctx, all, false)
	tags, _, tagsErr := r.Tags(ctx, all)
	live, reachable = map[blob]bool{}, map[string]bool{}
	visit := func(ref string, keeps func(path string) bool) {
		objects, listErr := listing(r, ref)
		for _, o := range objects {
			if keeps(o.Path) {
				live[blobOf(o.Entry)] = true
			} else {
				dead = append(dead, o)
			}
		}
		err = cmp.Or(err, listErr)
	}
	for _, ref := range slices.Concat(branches, tags) {
		visit(ref.Name, func(string) bool { return true })
		log, _, logErr := r.Log(ctx, ref.Name, repo.LogQuery{Limit: 1 << 20})
		for _, c := range log {
			reachable[c.ID.String()] = true
			visit(c.ID.String(), func(path string) bool { return c.ID == ref.Commit || retained(ref.Name, path) })
		}
		err = cmp.Or(err, logErr)
	}
	dead = slices.DeleteFunc(dead, func(o repo.Object) bool { return live[blobOf(o.Entry)] })
	return live, dead, reachable, cmp.Or(err, tagsErr)
}
