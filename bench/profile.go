package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// profile takes profiles of a server, a second each, until stop is called. `go tool pprof` adds up all that it is given.
func (b *bench) profile(s *server, name string) (stop func()) {
	folder := filepath.Join(b.profiles, regexp.MustCompile(`\W+`).ReplaceAllString(strings.ToLower(name), "-"))
	fetch := func(what, file string) error {
		r, err := http.NewRequestWithContext(b.ctx, http.MethodGet, "http://"+s.profiler+"/debug/pprof/"+what, nil)
		if err != nil {
			return err
		}
		return s.do(r, func(body io.Reader) error {
			data, err := io.ReadAll(body)
			return errors.Join(err, os.WriteFile(filepath.Join(folder, file), data, 0o644))
		})
	}
	if s.profiler == "" {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan error)
	go func() {
		err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o755))
		for n := 0; err == nil; n++ {
			select {
			case <-stopping:
				stopped <- fetch("heap", "heap")
				return
			default:
				err = fetch("profile?seconds=1", fmt.Sprint("cpu-", n))
			}
		}
		stopped <- err
	}()
	return func() {
		close(stopping)
		if err := <-stopped; err != nil {
			log.Printf("no profile of %s: %v", name, err)
		}
	}
}
