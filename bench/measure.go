package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// sample is one round of a measurement.
type sample struct {
	times []time.Duration // of each operation
	took  time.Duration   // by all together
	// amount is how much they have done, if that is not their number: keys, or bytes.
	amount float64
	// prepared means that the server had other work in between, so its CPU time says nothing.
	prepared bool
}

func (s *sample) add(other sample) {
	s.times, s.took = append(s.times, other.times...), s.took+other.took
}

// load runs op from some clients, for 0 to n-1 or until limit has passed.
func load(clients, n int, limit time.Duration, op func(client, i int) error) (sample, error) {
	var (
		next  atomic.Int64
		group errgroup.Group
	)
	times, start := make([][]time.Duration, clients), time.Now()
	for client := range clients {
		group.Go(func() error {
			for began := time.Now(); began.Sub(start) < limit; began = time.Now() {
				i := int(next.Add(1) - 1)
				if i >= n {
					break
				}
				if err := op(client, i); err != nil {
					next.Store(int64(n))
					return err
				}
				times[client] = append(times[client], time.Since(began))
			}
			return nil
		})
	}
	err := group.Wait()
	return sample{times: slices.Concat(times...), took: time.Since(start)}, err
}

const (
	usualClients = 16
	endless      = math.MaxInt32
)

// spread runs op n times from the usual number of clients.
func spread(n int, op func(i int) error) (sample, error) {
	return load(usualClients, n, math.MaxInt64, func(_, i int) error { return op(i) })
}

// each times op n times, each after prepare, if there is one.
func each(n int, prepare, op func(i int) error) (s sample, _ error) {
	s.prepared = prepare != nil
	for i := range n {
		if s.prepared {
			if err := prepare(i); err != nil {
				return s, err
			}
		}
		start := time.Now()
		if err := op(i); err != nil {
			return s, err
		}
		took := time.Since(start)
		s.add(sample{times: []time.Duration{took}, took: took})
	}
	return s, nil
}

// once times op, which does some amount of work.
func once(amount int, op func() error) (sample, error) {
	s, err := each(1, nil, func(int) error { return op() })
	s.amount = float64(amount)
	return s, err
}

// measure takes a figure of each server. Their rounds alternate, so that a slow spell of the machine falls on all.
func (b *bench) measure(m measurement, servers []*server, round func(s *server, n int) (sample, error)) error {
	if !b.only.MatchString(m.name) {
		return nil
	}
	log.Print(m.name)
	if m.rounds == 0 {
		m.rounds = b.rounds
	}
	figures := make([]figure, len(servers))
	for _, s := range servers {
		b.settle(s)
	}
	defer b.profile(servers[0], m.name)()
	for n := range m.rounds {
		for i, s := range servers {
			before := s.cpu()
			got, err := round(s, n)
			if err == nil && len(got.times) == 0 {
				err = errors.New("no operation has ended")
			}
			if err != nil {
				return fmt.Errorf("%s, on %s: %w", m.name, s.name, err)
			}
			log.Printf("round %d on %s: %d in %s", n+1, s.name, len(got.times), got.took.Round(time.Millisecond))
			if len(servers) > 1 || n == m.rounds-1 {
				b.settle(s)
			}
			figures[i].server, figures[i].rounds, figures[i].cpu = s.name, append(figures[i].rounds, got), figures[i].cpu+s.cpu()-before
		}
	}
	b.report.add(m, figures)
	return nil
}

// growth reports by how much op makes each server's store grow beyond some bytes, in units of per bytes.
func (b *bench) growth(m measurement, servers []*server, per, beyond float64, prepare, op func(*server) error) error {
	if !b.only.MatchString(m.name) {
		return nil
	}
	log.Print(m.name)
	var figures []figure
	for _, s := range slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.store == "" }) {
		var sizes [2]int64
		for i, step := range []func(*server) error{prepare, op} {
			err := step(s)
			if b.settle(s); err == nil {
				sizes[i], err = s.stored()
			}
			if err != nil {
				return fmt.Errorf("%s, on %s: %w", m.name, s.name, err)
			}
		}
		figures = append(figures, figure{server: s.name, given: (float64(sizes[1]-sizes[0]) - beyond) / per})
	}
	b.report.add(m, figures)
	return nil
}

// memory reports each server's peak so far.
func (b *bench) memory(name string, want target, servers ...*server) {
	var figures []figure
	for _, s := range servers {
		if peak, known := s.peakMemory(); known {
			figures = append(figures, figure{server: s.name, given: float64(peak) / (1 << 20)})
		}
	}
	b.report.add(measurement{name: name, unit: mebibytes, target: want}, figures)
}

// sequence runs steps up to the first that fails.
func sequence(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
