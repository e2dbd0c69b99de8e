package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

const smallSize = 1 << 10

// noise returns incompressible bytes, the same for the same seed.
func noise(seed, size int) []byte {
	var state [32]byte
	binary.LittleEndian.PutUint64(state[:], uint64(seed))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(state).Read(data) // which cannot fail
	return data
}

// lake is a repository.
type lake struct {
	*server
	name    string
	objects int // that were imported
	path    func(i int) string
	serial  atomic.Int64
}

func newLake(s *server) (*lake, error) {
	l := &lake{server: s, name: fmt.Sprintf("bench-%08x", rand.Uint32()), path: partitioned}
	return l, s.rest(http.MethodPost, "", object{"name": l.name, "storage_namespace": "local://" + l.name}, nil)
}

func (l *lake) call(method string, in object, out any, format string, args ...any) error {
	return l.rest(method, "/"+l.name+fmt.Sprintf(format, args...), in, out)
}

// branch makes one with a new name.
func (l *lake) branch(from string) (string, error) {
	name := fmt.Sprintf("b%06d", l.serial.Add(1))
	return name, l.call(http.MethodPost, object{"name": name, "source": from}, nil, "/branches")
}

// change gives the object with some number bytes that no other has.
func (l *lake) change(branch string, i int) error {
	return l.put(l.name+"/"+branch+"/"+l.path(i), noise(-int(l.serial.Add(1)), smallSize))
}

// scatter changes n objects, evenly spread, from offset on.
func (l *lake) scatter(branch string, n, offset int) error {
	_, err := spread(n, func(i int) error { return l.change(branch, (i*(l.objects/n)+offset)%l.objects) })
	return err
}

func (l *lake) commit(branch string) error {
	return l.call(http.MethodPost, object{"message": "Change some objects"}, nil, "/branches/%s/commits", branch)
}

// changeAndCommit allows that another client's commit has taken the change.
func (l *lake) changeAndCommit(branch string, i int) error {
	if err := l.change(branch, i); err != nil {
		return err
	}
	err := l.commit(branch)
	if r, is := errors.AsType[*refusal](err); is && r.status == http.StatusBadRequest && strings.Contains(r.body, "no changes") {
		return nil
	}
	return err
}

// changed returns a new branch with one commit of n scattered changes.
func (l *lake) changed(from string, n, offset int) (branch string, err error) {
	err = sequence(func() error { branch, err = l.branch(from); return err }, func() error { return l.scatter(branch, n, offset) }, func() error { return l.commit(branch) })
	return branch, err
}

func (l *lake) merge(source, dest string) error {
	return l.call(http.MethodPost, object{}, nil, "/refs/%s/merge/%s", source, dest)
}

// expect reads up to limit items of a listing, page by page, and there must be want of them.
func (l *lake) expect(want, limit int, format string, args ...any) error {
	const pageSize = 1000
	var page struct {
		Results    []struct{}
		Pagination struct {
			More bool   `json:"has_more"`
			Next string `json:"next_offset"`
		}
	}
	target, got := fmt.Sprintf(format, args...), 0
	for page.Pagination.More = true; page.Pagination.More && got < limit; got += len(page.Results) {
		if err := l.call(http.MethodGet, nil, &page, "%samount=%d&after=%s", target, min(limit, pageSize), url.QueryEscape(page.Pagination.Next)); err != nil {
			return err
		}
	}
	if got != want {
		return fmt.Errorf("%s has %d items, not %d", target, got, want)
	}
	return nil
}

func (l *lake) expectDiff(want int, left, right string) error {
	return l.expect(want, endless, "/refs/%s/diff/%s?", left, right)
}

// maxFiles is the most that are made to be imported. A larger lake has the same folder several times.
const maxFiles = 1_000_000

// partitioned names objects as a table's parts, a thousand in a folder.
func partitioned(i int) string {
	return fmt.Sprintf("events%d/day=%04d/part-%05d-%08x.parquet", i/maxFiles, i%maxFiles/1000, i%1000, uint32(i%maxFiles)*2654435761)
}

// flat names them all in one folder.
func flat(i int) string {
	return fmt.Sprintf("events%d/part-%07d-%08x.parquet", i/maxFiles, i%maxFiles, uint32(i%maxFiles)*2654435761)
}

// files returns a folder with n empty files, which it makes unless an earlier run has. The system has them in its cache.
func (b *bench) files(kind string, n int, path func(int) string) (string, error) {
	folder := filepath.Join(b.dir, "files", fmt.Sprint(kind, "-", n))
	if _, err := os.Stat(folder); err == nil {
		return folder, filepath.WalkDir(folder, func(_ string, d fs.DirEntry, err error) error { // which warms the system's cache
			if err == nil {
				_, err = d.Info()
			}
			return cmp.Or(err, b.ctx.Err())
		})
	}
	log.Printf("making %d files in %s", n, folder)
	for i := range n {
		_, name, _ := strings.Cut(path(i), "/")
		if name = filepath.Join(folder+".partial", name); i%1000 == 0 {
			if err := errors.Join(b.ctx.Err(), os.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
				return "", err
			}
		}
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			return "", err
		}
	}
	return folder, os.Rename(folder+".partial", folder)
}

// fill imports a folder into main, as often as it takes to have some objects.
func (l *lake) fill(folder string, objects int) error {
	var paths []object
	for n := 0; n*maxFiles < objects; n++ {
		paths = append(paths, object{"type": "common_prefix", "path": "local://" + folder + "/", "destination": fmt.Sprintf("events%d/", n)})
	}
	var status struct {
		ID        string
		Completed bool
		Objects   int `json:"ingested_objects"`
		Error     *struct{ Message string }
	}
	err := l.call(http.MethodPost, object{"paths": paths, "commit": object{"message": "Import"}}, &status, "/branches/main/import")
	for err == nil && !status.Completed && status.Error == nil {
		time.Sleep(20 * time.Millisecond)
		err = l.call(http.MethodGet, nil, &status, "/branches/main/import?id=%s", status.ID)
	}
	switch l.objects = status.Objects; {
	case err != nil:
		return err
	case status.Error != nil:
		return fmt.Errorf("import: %s", status.Error.Message)
	case status.Objects < objects:
		return fmt.Errorf("the import has %d objects, not %d", status.Objects, objects)
	}
	return nil
}

// withLake runs fn on a new server with a repository of some objects. The import is measured as m.
func (b *bench) withLake(kind string, objects int, m measurement, fn func(*lake) error) error {
	path := map[string]func(int) string{"partitioned": partitioned, "flat": flat}[kind]
	folder, err := b.files(kind, min(objects, maxFiles), path)
	if err != nil {
		return err
	}
	return b.with([]string{subjectName}, func(servers []*server) error {
		l, err := newLake(servers[0])
		if err != nil {
			return err
		}
		fill := func() error { return l.fill(folder, objects) }
		if l.path, m.rounds = path, 1; b.only.MatchString(m.name) {
			err = b.measure(m, servers, func(*server, int) (sample, error) { return once(objects, fill) })
		} else {
			err = fill()
		}
		if err != nil {
			return err
		}
		return fn(l)
	})
}
