package main

import (
	"math/rand/v2"
	"path"
	"sync"
	"sync/atomic"
)

// history measures version control in one repository.
type history struct {
	*bench
	*lake
}

func (h history) measure(m measurement, round func() (sample, error)) error {
	return h.bench.measure(m, []*server{h.server}, func(*server, int) (sample, error) { return round() })
}

func timed(name string, most float64) measurement {
	return measurement{name: name, unit: milliseconds, target: target{value: most}}
}

func rate(name string, least float64) measurement {
	return measurement{name: name, unit: perSecond, target: target{value: least}}
}

func (h history) any() int { return rand.N(h.objects) }

// many is the size of a large commit.
func (h history) many() int { return min(h.scaled(1000), h.objects/2) }

func versionSuite(b *bench) error {
	const disk = "an fsync"
	return b.withLake("partitioned", b.objects, timed("Import in place", 10_000), func(l *lake) error {
		h := history{b, l}
		defer b.memory("Peak memory", target{value: 512}, l.server)
		return sequence(
			func() error {
				return b.measure(timed(disk, 0), []*server{{name: "Disk"}}, func(*server, int) (sample, error) { return b.fsync() })
			},
			func() error {
				return h.branching(measurement{name: "Create a branch", unit: milliseconds, target: target{of: disk}})
			},
			func() error { return h.commits(timed("Commit 1 change", 2), 1) },
			func() error { return h.commitSize("Stored for it", 1, 32) },
			func() error { return h.commits(timed("Commit 1,000 scattered changes", 100), h.many()) },
			func() error { return h.commitSize("Stored for them", h.many(), 10_000) },
			func() error { return h.diffs(timed("Diff 1,000", 50), h.many()) },
			func() error { return h.merges(timed("Merge 1,000 against 1,000", 150), h.many()) },
			func() error { return h.committers(rate("PUT + commit, 16 branches", 1500), usualClients, usualClients) },
			func() error {
				return h.committers(rate("PUT + commit, 16 clients on one branch", 1000), usualClients, 1)
			},
			func() error { return h.mergers(rate("16 merges at once into one branch", 1000)) },
			func() error { return h.logs(timed("Log of one prefix over 1,000 commits", 50), b.scaled(1000)) })
	})
}

func (h history) branching(m measurement) error {
	return h.measure(m, func() (sample, error) {
		return each(h.scaled(200), nil, func(int) error { _, err := h.branch("main"); return err })
	})
}

// repeats is how often a round does something with n changes.
func (h history) repeats(n int) int { return max(h.scaled(100)/n, 2) }

// commitOnto makes commits of n changes each on a new branch, and checks the last.
func (h history) commitOnto(n int) (sample, error) {
	branch, err := h.branch("main")
	if err != nil {
		return sample{}, err
	}
	got, err := each(h.repeats(n), func(int) error { return h.scatter(branch, n, h.any()) }, func(int) error { return h.commit(branch) })
	if err != nil {
		return got, err
	}
	return got, h.expectDiff(n, branch+"~1", branch)
}

func (h history) commits(m measurement, n int) error {
	return h.measure(m, func() (sample, error) { return h.commitOnto(n) })
}

// commitSize leaves out the objects' own bytes.
func (h history) commitSize(name string, n int, most float64) error {
	made := float64(h.repeats(n))
	return h.growth(measurement{name: name, unit: kilobytes, target: target{value: most}}, []*server{h.server}, made*1000, made*float64(n*smallSize),
		func(*server) error { return nil }, func(*server) error { _, err := h.commitOnto(n); return err })
}

func (h history) diffs(m measurement, n int) error {
	return h.measure(m, func() (sample, error) {
		var branch string
		return each(h.repeats(n), func(int) (err error) { branch, err = h.changed("main", n, h.any()); return err },
			func(int) error { return h.expectDiff(n, "main", branch) })
	})
}

// merges has the two sides change neighbouring objects, so that neither's part of the tree can be taken whole.
func (h history) merges(m measurement, n int) error {
	return h.measure(m, func() (sample, error) {
		var source, dest string
		got, err := each(h.repeats(n), func(int) (err error) {
			offset := h.any()
			if source, err = h.changed("main", n, offset); err == nil {
				dest, err = h.changed("main", n, offset+1)
			}
			return err
		}, func(int) error { return h.merge(source, dest) })
		if err != nil {
			return got, err
		}
		return got, h.expectDiff(2*n, "main", dest)
	})
}

// stride visits objects far apart, and none twice before all, as it is a prime.
const stride = 1_000_003

// committers checks at the end that every change is committed.
func (h history) committers(m measurement, clients, branchCount int) error {
	return h.measure(m, func() (_ sample, err error) {
		branches, written, first := make([]string, branchCount), make([]atomic.Int64, branchCount), h.any()
		for i := range branches {
			if branches[i], err = h.branch("main"); err != nil {
				return sample{}, err
			}
		}
		got, err := load(clients, h.objects, h.spell(), func(client, i int) error {
			written[client%branchCount].Add(1)
			return h.changeAndCommit(branches[client%branchCount], (first+i*stride)%h.objects)
		})
		for i := 0; i < min(branchCount, 2) && err == nil; i++ {
			err = h.expectDiff(int(written[i].Load()), "main", branches[i]+"~0")
		}
		return got, err
	})
}

// mergers go in waves, each from the destination as the last has left it.
func (h history) mergers(m measurement) error {
	return h.measure(m, func() (all sample, _ error) {
		dest, err := h.branch("main")
		sources, first, waves := make([]string, usualClients), h.any(), min(h.scaled(40), h.objects/usualClients)
		for wave := 0; wave < waves && err == nil; wave++ {
			_, err = spread(len(sources), func(i int) (err error) {
				sources[i], err = h.changed(dest, 1, first+(wave*len(sources)+i)*stride)
				return err
			})
			if err == nil {
				var got sample
				got, err = spread(len(sources), func(i int) error { return h.merge(sources[i], dest) })
				all.add(got)
			}
		}
		if all.prepared = true; err != nil {
			return all, err
		}
		return all, h.expectDiff(waves*len(sources), "main", dest)
	})
}

// logs has every hundredth commit change the folder that is asked about.
func (h history) logs(m measurement, commits int) error {
	const inFolder = 1000
	var branch string
	write := sync.OnceValue(func() (err error) {
		branch, err = h.branch("main")
		for i := 0; i < commits && err == nil; i++ {
			if others := h.objects - inFolder; i%100 == 0 {
				err = h.changeAndCommit(branch, rand.N(inFolder))
			} else if others > 0 {
				err = h.changeAndCommit(branch, inFolder+rand.N(others))
			}
		}
		return err
	})
	return h.measure(m, func() (sample, error) {
		return each(h.scaled(5), func(int) error { return write() }, func(int) error {
			return h.expect((commits+99)/100+1, endless, "/refs/%s/commits?prefixes=%s&", branch, path.Dir(h.path(0))+"/")
		})
	})
}
