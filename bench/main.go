// Bench measures Varve from outside, beside its peers. It speaks only S3 and the REST API that
// Varve shares with lakeFS, and checks what it reads. docs/performance.md has its figures and method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run.
type bench struct {
	ctx context.Context
	settings
	report *report
	work   string // a folder that is removed at the end
}

type settings struct {
	varve, minio, stack, endpoint, dir, profiles string

	objects, rounds int
	scale           float64
	only            *regexp.Regexp
}

var suites = map[string]func(*bench) error{
	"objects": objectSuite, "versions": versionSuite,
	"sizes": sizeSuite, "commits": commitSuite, "branches": branchSuite, "folder": folderSuite, "clients": clientSuite,
}

const usage = `Usage: bench [flags] [SUITE...]

Suites:
  objects    PUT, GET and LIST, beside MinIO and a server that does nothing (default)
  versions   import, branch, commit, diff, merge and log (default)
  sizes      commit, diff, merge and reads at a tenth of -objects, at that, and at ten times that
  commits    a history of 100,000 commits
  branches   10,000 branches
  folder     one folder of -objects entries
  clients    256 clients, and then more than the server can take

Flags:
`

func main() {
	log.SetFlags(log.Ltime)
	if address := os.Getenv(floorVariable); address != "" {
		log.Fatal(serveFloor(address))
	}
	var s settings
	flag.StringVar(&s.varve, "varve", "bin/varve", "the `PROGRAM` to start and measure")
	flag.StringVar(&s.minio, "minio", ".tools/minio/bin/minio", "MinIO's `PROGRAM`; empty for none")
	flag.StringVar(&s.stack, "stack", "disk", "what Varve runs on: disk, or postgres for PostgreSQL and a MinIO of its own")
	flag.StringVar(&s.endpoint, "endpoint", "", "measure the Varve or lakeFS at this `URL` instead, with the keys in VARVE_ACCESS_KEY_ID and VARVE_SECRET_ACCESS_KEY.\nIt must be able to import from -dir, and keeps the repositories bench-*")
	flag.StringVar(&s.dir, "dir", filepath.Join(os.TempDir(), "varve-bench"), "the `FOLDER` for servers' data, and for the files to import, which stay for the next run")
	flag.StringVar(&s.profiles, "profiles", "", "write a CPU profile of Varve for each measurement into this `FOLDER`, which costs it a few percent")
	flag.IntVar(&s.objects, "objects", 1_000_000, "the `NUMBER` of objects under version control")
	flag.IntVar(&s.rounds, "rounds", 5, "the `NUMBER` of rounds of each measurement")
	flag.Float64Var(&s.scale, "scale", 1, "multiply all other counts, sizes and durations by this `FACTOR`, for a trial")
	only := flag.String("run", "", "take only the measurements whose names match this `REGEXP`")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, *only, flag.Args())
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, only string, names []string) (err error) {
	if names = slices.Clone(names); len(names) == 0 {
		names = []string{"objects", "versions"}
	}
	switch s.only, err = regexp.Compile("(?i)" + only); {
	case err != nil:
		return fmt.Errorf("invalid -run: %w", err)
	case slices.ContainsFunc(names, func(name string) bool { return suites[name] == nil }):
		return fmt.Errorf("there is no such suite among %s; -help lists them", strings.Join(names, ", "))
	case s.stack != "disk" && (s.stack != "postgres" || s.minio == ""):
		return errors.New("-stack must be disk, or postgres with a -minio")
	case s.objects < 1000 || s.rounds < 1 || s.scale <= 0:
		return errors.New("-objects must be 1000 at least, and -rounds and -scale above 0")
	}
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.dir, "files"), 0o755); err != nil { // which PostgreSQL's user must get through
		return err
	}
	b := &bench{ctx: ctx, settings: s, report: &report{out: os.Stdout}}
	for _, name := range names {
		if b.work, err = os.MkdirTemp(s.dir, "run-"); err != nil {
			return err
		}
		if err = os.Chmod(b.work, 0o755); err == nil {
			err = suites[name](b)
		}
		if err = errors.Join(err, b.report.flush(name), os.RemoveAll(b.work)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// scaled returns a count under -scale.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 1) }

// spell is how long one round of a load lasts.
func (b *bench) spell() time.Duration { return time.Duration(b.scaled(int(3 * time.Second))) }
