package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// stores is servers with a place for objects on each.
type stores struct {
	*bench
	servers []*server
	lake    *lake // the first server's
}

func (b *bench) withStores(fn func(stores) error) error {
	return b.with([]string{subjectName, minioName, floorName}, func(servers []*server) error {
		l, err := newLake(servers[0])
		if err != nil {
			return err
		}
		return fn(stores{b, servers, l})
	})
}

// at returns the bucket and the key of a path.
func (x stores) at(s *server, path string) string {
	if s == x.lake.server {
		return x.lake.name + "/main/" + path
	}
	return "bench/main/" + path
}

// real leaves out the server that keeps nothing.
func (x stores) real() []*server {
	return slices.DeleteFunc(slices.Clone(x.servers), func(s *server) bool { return s.name == floorName })
}

func objectSuite(b *bench) error {
	return b.withStores(func(x stores) error {
		kept := b.scaled(20_000)
		defer b.memory("Peak memory", target{}, x.real()...)
		reads := target{value: 3.5, of: minioName, cpu: 100 * time.Microsecond}
		return sequence(
			func() error { return x.smallWrites("PUT 1 KiB", usualClients, target{value: 6, of: minioName}) },
			func() error { return x.keep(kept) },
			func() error { return x.firstReads("GET 1 KiB, each for the first time", kept, reads) },
			func() error { return x.smallReads("GET 1 KiB, again", usualClients, kept, reads) },
			func() error { return x.listings(kept) },
			x.largeObjects, x.edits)
	})
}

func (x stores) smallWrites(name string, clients int, want target) error {
	return x.measure(measurement{name: name, unit: perSecond, target: want}, x.servers, func(s *server, round int) (sample, error) {
		seed := func(i int) int { return (clients<<8+round)<<32 + i }
		key := func(i int) string { return x.at(s, fmt.Sprintf("put-%d-%d/%s", clients, round, partitioned(i))) }
		got, err := load(clients, endless, x.spell(), func(_, i int) error { return s.put(key(i), noise(seed(i), smallSize)) })
		if last := len(got.times) - 1; err == nil && s.name != floorName {
			err = s.get(key(last), noise(seed(last), smallSize))
		}
		return got, err
	})
}

// keep writes and commits the objects that are to be read.
func (x stores) keep(n int) error {
	for _, s := range x.real() {
		if _, err := spread(n, func(i int) error { return s.put(x.at(s, "kept/"+partitioned(i)), noise(i, smallSize)) }); err != nil {
			return err
		}
	}
	return x.lake.commit("main")
}

// read gets an object, or from the floor as many zeros, and checks it.
func (x stores) read(s *server, path string, want, zeros []byte) error {
	if s.name == floorName {
		return s.get(strconv.Itoa(len(want)), zeros)
	}
	return s.get(x.at(s, path), want)
}

// firstReads gives each round a share of the objects, so that no server has them in a cache of its own.
func (x stores) firstReads(name string, kept int, want target) error {
	share := max(kept/x.rounds, 1)
	return x.measure(measurement{name: name, unit: perSecond, target: want}, x.real(), func(s *server, round int) (sample, error) {
		return spread(share, func(i int) error {
			i = (round*share + i) * stride % kept
			return s.get(x.at(s, "kept/"+partitioned(i)), noise(i, smallSize))
		})
	})
}

func (x stores) smallReads(name string, clients, kept int, want target) error {
	zeros := make([]byte, smallSize)
	return x.measure(measurement{name: name, unit: perSecond, target: want}, x.servers, func(s *server, _ int) (sample, error) {
		return load(clients, endless, x.spell(), func(int, int) error {
			i := rand.N(kept)
			return x.read(s, "kept/"+partitioned(i), noise(i, smallSize), zeros)
		})
	})
}

// lister returns a function that lists a folder, which must have just n keys in the order of path.
func lister(s *server, folder, delimiter string, n int, path func(int) string) func() error {
	bucket, prefix, _ := strings.Cut(folder, "/")
	want := make([]string, n)
	for i := range want {
		want[i] = path(i)
	}
	return func() error {
		query, rest := url.Values{"prefix": {prefix}}, want
		if delimiter != "" {
			query.Set("delimiter", delimiter)
		}
		err := s.list(bucket, query, func(key []byte) error {
			if len(rest) == 0 || string(key) != rest[0] {
				return fmt.Errorf("the listing has %s as key %d", key, n-len(rest))
			}
			rest = rest[1:]
			return nil
		})
		if err == nil && len(rest) > 0 {
			return fmt.Errorf("the listing ends before %s", rest[0])
		}
		return err
	}
}

func (x stores) listings(kept int) error {
	return x.measure(measurement{name: "Keys listed", unit: perSecond, target: target{value: 20, of: minioName}}, x.real(), func(s *server, _ int) (sample, error) {
		list := lister(s, x.at(s, "kept/"), "", kept, func(i int) string { return "main/kept/" + partitioned(i) })
		got, err := load(1, endless, x.spell()/3, func(int, int) error { return list() })
		got.amount = float64(kept * len(got.times))
		return got, err
	})
}

// largeObjects gives each round new bytes, so that nothing is deduplicated.
func (x stores) largeObjects() error {
	size := x.scaled(512 << 20)
	var data []byte
	err := x.measure(measurement{name: "PUT 512 MiB", unit: megabytesSec, target: target{value: 1.3, of: minioName}}, x.servers, func(s *server, round int) (sample, error) {
		if s == x.servers[0] {
			data = noise(round+1<<30, size)
		}
		return once(size, func() error { return s.put(x.at(s, "large"), data) })
	})
	if err != nil || data == nil {
		return err
	}
	zeros := make([]byte, size)
	return x.measure(measurement{name: "GET 512 MiB", unit: megabytesSec, target: target{value: 0.9, of: minioName}}, x.servers, func(s *server, _ int) (sample, error) {
		got, err := each(3, nil, func(int) error { return x.read(s, "large", data, zeros) })
		got.amount = float64(3 * size)
		return got, err
	})
}

// edits keeps both versions: Varve's in commits, and a plain store's under two keys.
func (x stores) edits() error {
	size := x.scaled(256 << 20)
	data := noise(1<<29, size)
	edited := slices.Clone(data)
	copy(edited[size/3:], noise(1<<28, size/100))
	version := func(suffix string, data []byte) func(*server) error {
		return func(s *server) error {
			if s != x.lake.server {
				return s.put(x.at(s, "edited"+suffix), data)
			}
			return sequence(func() error { return s.put(x.at(s, "edited"), data) }, func() error { return x.lake.commit("main") }, func() error { return s.get(x.at(s, "edited"), data) })
		}
	}
	return x.growth(measurement{name: "Growth for 1% of 256 MiB changed", unit: percent, target: target{value: 2}}, x.real(), float64(size)/100, 0, version("1", data), version("2", edited))
}
