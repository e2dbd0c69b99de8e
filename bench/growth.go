package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// sizeSuite gives each size a server of its own, so that each has its own peak of memory.
func sizeSuite(b *bench) error {
	for _, objects := range []int{max(b.objects/10, 1000), b.objects, b.objects * 10} {
		at := func(objects int, name string) string { return name + ", at " + humanize.Comma(int64(objects)) }
		named := func(name string, u unit, most float64) measurement {
			m := measurement{name: at(objects, name), unit: u}
			if objects > b.objects {
				m.target = target{value: most, of: at(b.objects, name)}
			}
			return m
		}
		err := b.withLake("partitioned", objects, named("Objects imported", perSecond, 0), func(l *lake) error {
			h := history{b, l}
			defer b.memory(at(objects, "Peak memory"), target{value: 512}, l.server)
			return sequence(
				func() error { return h.commits(named("Commit 1", milliseconds, 1.5), 1) },
				func() error { return h.diffs(named("Diff 1", milliseconds, 1.5), 1) },
				func() error { return h.merges(named("Merge 1", milliseconds, 1.5), 1) },
				func() error { return h.commits(named("Commit 1,000", milliseconds, 0), h.many()) },
				func() error { return h.diffs(named("Diff 1,000", milliseconds, 0), h.many()) },
				func() error { return h.merges(named("Merge 1,000", milliseconds, 0), h.many()) },
				func() error { return h.lookups(named("HEAD", perSecond, 0)) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (h history) lookups(m measurement) error {
	return h.measure(m, func() (sample, error) {
		return load(usualClients, endless, h.spell()/3, func(int, int) error { return h.s3(http.MethodHead, h.name+"/main/"+h.path(h.any()), nil, nil) })
	})
}

// growing takes the same measurements when a repository has a hundredth of some things, and when it has all.
func (b *bench) growing(things string, n int, grow func(h history, from, to int) error, take func(h history, have int, named func(string) measurement) error) error {
	return b.withLake("partitioned", max(b.objects/10, 1000), timed("Import in place", 0), func(l *lake) error {
		defer b.memory("Peak memory", target{value: 512}, l.server)
		few, had := max(n/100, 1), 0
		for _, have := range []int{few, n} {
			at := func(have int, name string) string {
				return fmt.Sprintf("%s, at %s %s", name, humanize.Comma(int64(have)), things)
			}
			log.Printf("making %d %s", have-had, things)
			if err := grow(history{b, l}, had, have); err != nil {
				return err
			}
			err := take(history{b, l}, have, func(name string) measurement {
				m := measurement{name: at(have, name), unit: milliseconds}
				if have > few {
					m.target.of = at(few, name)
				}
				return m
			})
			if had = have; err != nil {
				return err
			}
		}
		return nil
	})
}

// request measures one that needs nothing prepared.
func (h history) request(m measurement, times int, op func() error) error {
	return h.measure(m, func() (sample, error) { return each(h.scaled(times), nil, func(int) error { return op() }) })
}

func commitSuite(b *bench) error {
	const before = 2 // commits: the repository's first, and the import
	grow := func(h history, from, to int) error {
		_, err := spread(to-from, func(int) error {
			return sequence(func() error { return h.change("main", h.any()) }, func() error {
				return h.call(http.MethodPost, object{"message": "Add to the history", "allow_empty": true}, nil, "/branches/main/commits")
			})
		})
		return err
	}
	return b.growing("commits", b.scaled(100_000), grow, func(h history, have int, named func(string) measurement) error {
		oldest, page := fmt.Sprint("main~", have), min(have, 100)
		return sequence(
			func() error { return h.commits(named("Commit 1"), 1) },
			func() error { return h.merges(named("Merge 1"), 1) },
			func() error {
				return h.request(named("First page of the log"), 20, func() error { return h.expect(page, page, "/refs/main/commits?") })
			},
			func() error {
				return h.request(named("The whole log"), 1, func() error { return h.expect(have+before, endless, "/refs/main/commits?") })
			},
			func() error {
				var old string
				return h.measure(named("Diff of a branch from the start"), func() (sample, error) {
					return each(2, func(int) (err error) { old, err = h.changed(oldest, 1, h.any()); return err }, func(int) error { return h.expectDiff(1, "main", old) })
				})
			})
	})
}

func branchSuite(b *bench) error {
	grow := func(h history, from, to int) error {
		_, err := spread(to-from, func(int) error { _, err := h.changed("main", 1, h.any()); return err })
		return err
	}
	return b.growing("branches", b.scaled(10_000), grow, func(h history, have int, named func(string) measurement) error {
		page := min(have, 100)
		return sequence(
			func() error {
				return h.request(named("First page of the branches"), 20, func() error { return h.expect(page, page, "/branches?") })
			},
			func() error { return h.commits(named("Commit 1"), 1) },
			func() error { return h.merges(named("Merge 1"), 1) },
			func() error {
				return h.request(named("Create and delete a branch"), 100, func() error {
					name, err := h.branch("main")
					return errors.Join(err, h.call(http.MethodDelete, nil, nil, "/branches/%s", name))
				})
			})
	})
}

func folderSuite(b *bench) error {
	objects := min(b.objects, maxFiles)
	return b.withLake("flat", objects, timed("Import in place", 0), func(l *lake) error {
		h, folder := history{b, l}, path.Dir(flat(0))+"/"
		defer b.memory("Peak memory", target{value: 512}, l.server)
		list := lister(l.server, l.name+"/main/"+folder, "/", objects, func(i int) string { return "main/" + flat(i) })
		return sequence(
			func() error {
				return h.measure(rate("Keys listed", 0), func() (sample, error) { return once(objects, list) })
			},
			func() error {
				return h.request(timed("List the folder above", 0), 100, func() error { return h.expect(1, endless, "/refs/main/objects/ls?delimiter=/&") })
			},
			func() error { return h.commits(timed("Commit 1 change", 2), 1) },
			func() error { return h.lookups(rate("HEAD", 0)) })
	})
}

func clientSuite(b *bench) error {
	const clients = 256
	return b.withStores(func(x stores) error {
		kept := b.scaled(20_000)
		x.lake.objects = kept
		return sequence(
			func() error { return x.smallWrites("PUT 1 KiB, 256 clients", clients, target{of: minioName}) },
			func() error { return x.keep(kept) },
			func() error { return x.smallReads("GET 1 KiB, 256 clients", clients, kept, target{of: minioName}) },
			func() error {
				return history{b, x.lake}.committers(rate("PUT + commit, 256 branches", 0), clients, clients)
			},
			func() error { b.memory("Peak memory", target{value: 512}, x.real()...); return nil },
			x.overload)
	})
}

// overload has thousands of clients move large objects at once. The server may only serve them, or tell them to try again.
func (x stores) overload() error {
	s, data := x.lake.server, noise(1<<27, x.scaled(16<<20))
	if err := s.put(x.at(s, "heavy"), data); err != nil {
		return err
	}
	var served, shed atomic.Int64
	name := "PUT and GET of 16 MiB, 2,000 clients"
	err := x.measure(measurement{name: name, unit: megabytesSec, rounds: 1}, x.servers[:1], func(*server, int) (sample, error) {
		got, err := load(x.scaled(2000), endless, 5*x.spell(), func(client, i int) (err error) {
			if client%2 == 0 {
				err = s.get(x.at(s, "heavy"), data)
			} else {
				err = s.putVariant(x.at(s, fmt.Sprint("heavy-", i)), data, i)
			}
			if r, is := errors.AsType[*refusal](err); is && r.status == http.StatusServiceUnavailable {
				shed.Add(1)
				time.Sleep(time.Second) // as it asks
				return nil
			}
			served.Add(1)
			return err
		})
		got.amount, got.prepared = float64(served.Load())*float64(len(data)), true
		return got, err
	})
	if all := served.Load() + shed.Load(); err == nil && all > 0 {
		x.report.add(measurement{name: "Told to try again", unit: percent}, []figure{{server: s.name, given: 100 * float64(shed.Load()) / float64(all)}})
		x.memory("Peak memory after that", target{}, s)
	}
	return err
}
