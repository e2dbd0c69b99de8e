//go:build clients

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/cloudtest"
	"varve.example/varve/internal/check"
	"varve.example/varve/internal/kv/pgtest"
)

const (
	adminKey, adminSecret = "VRVATESTKEY", "test-secret"
	sharedSecret          = "the secret that all the servers share"
	// patience bounds every wait. It is far above anything that a busy machine explains.
	patience = 90 * time.Second
)

var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "build varve:", err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "varve-cluster")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // a leftover fails no test
	binary = filepath.Join(dir, "varve")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../../cmd/varve").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	m.Run() // whose status is the process's, once TestMain returns
	return nil
}

// site is where a lake lives. Its zero value is a new data folder.
type site struct {
	data, store, database string
	env                   []string
}

// services is a PostgreSQL and a MinIO.
type services struct {
	pg    *pgtest.Server
	minio cloudtest.Service
}

func startServices(t *testing.T) services {
	return services{pgtest.Start(t), cloudtest.Start(t, bucket.S3)}
}

// newSite returns an empty database and an empty bucket.
func (s services) newSite(t *testing.T) site {
	return site{store: s.minio.NewBucket(t).URL, database: s.pg.NewDatabase(), env: s.minio.Env}
}

// with returns the site with more variables, which override the usual ones.
func (s site) with(env ...string) site {
	s.env = slices.Concat(s.env, env)
	return s
}

// command returns the binary with no settings but the site's.
func (s site) command(ctx context.Context, t *testing.T, args ...string) *exec.Cmd {
	for flag, value := range map[string]string{"--data": s.data, "--store": s.store, "--database": s.database} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append([]string{
		"HOME=" + t.TempDir(), "VARVE_SECRET=" + sharedSecret, "VARVE_ACCESS_KEY_ID=" + adminKey, "VARVE_SECRET_ACCESS_KEY=" + adminSecret,
	}, s.env...)
	dieWithParent(cmd)
	return cmd
}

// run runs a command that must exit with status, and returns what it printed.
func (s site) run(t *testing.T, status int, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := s.command(ctx, t, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("varve %s: %v, want status %d: %s", args, err, status, out)
	}
	return string(out)
}

// server is a running process.
type server struct {
	client
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

func (s site) start(t *testing.T, flags ...string) *server { return s.startMany(t, 1, flags...)[0] }

var listening = regexp.MustCompile(`listening on (\S+)\n`)

// startMany starts servers all at once, which run until the test ends.
func (s site) startMany(t *testing.T, n int, flags ...string) []*server {
	t.Helper()
	servers := make([]*server, n)
	for i := range servers {
		servers[i] = s.launch(t, flags)
	}
	for _, p := range servers {
		eventually(t, "a server listens", func() bool {
			select {
			case <-p.exited:
				t.Fatal("a server did not start")
			default:
			}
			found := listening.FindStringSubmatch(p.log())
			if found != nil {
				p.client = client{t, found[1], adminKey, adminSecret}
			}
			return found != nil
		})
	}
	return servers
}

func (s site) launch(t *testing.T, flags []string) *server {
	log := check.Value(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	cmd := s.command(t.Context(), t, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	p := &server{client: client{t: t}, cmd: cmd, logFile: log.Name(), exited: make(chan struct{})}
	cmd.Stderr = log
	check.OK(t, cmd.Start())
	check.OK(t, log.Close())
	go func() {
		_ = cmd.Wait() // most end by a kill
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() || strings.Contains(p.log(), "panic") {
			t.Errorf("the server at %s said:\n%.4000s", p.url, p.log())
		}
	})
	return p
}

func (p *server) log() string { return string(check.Value(os.ReadFile(p.logFile))(p.t)) }

// kill sends SIGKILL.
func (p *server) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// eventually waits until something holds.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// leaderOf waits until just one of the servers leads, and returns it.
func leaderOf(t *testing.T, servers []*server) *server {
	t.Helper()
	var leaders []*server
	eventually(t, "one server leads", func() bool {
		leaders = slices.DeleteFunc(slices.Clone(servers), func(p *server) bool { return p.metric("varve_leader") == 0 })
		return len(leaders) == 1
	})
	return leaders[0]
}

// awaitShipped waits until the bucket has all that was written through a lake's only server.
func (p *server) awaitShipped() {
	p.t.Helper()
	eventually(p.t, "all is shipped", func() bool {
		return p.metric("varve_leader") == 1 && p.metric("varve_journal_failing") == 0 && p.metric("varve_journal_backlog_bytes") == 0
	})
}
