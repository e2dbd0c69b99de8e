package crash

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/wire"
)

// server is a running process.
type server struct {
	cmd *exec.Cmd
	url string
}

func start(t *testing.T, binary, data string) server {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--data", data, "--listen", "127.0.0.1:0")
	cmd.Env = []string{"HOME=" + t.TempDir(), "VARVE_ACCESS_KEY_ID=key", "VARVE_SECRET_ACCESS_KEY=secret"}
	stderr := bufio.NewReader(check.Value(cmd.StderrPipe())(t))
	check.OK(t, cmd.Start())
	for said := ""; ; {
		line, err := stderr.ReadString('\n')
		if said += line; err != nil {
			t.Fatalf("the server did not start: %s", said)
		}
		if _, url, ok := strings.Cut(line, "listening on "); ok {
			go io.Copy(os.Stderr, stderr) //nolint:errcheck // ends with the process
			return server{cmd, strings.TrimSpace(url) + wire.Base + "/repositories"}
		}
	}
}

var errRefused = errors.New("the server refused")

func (s server) call(method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth("key", "secret")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= 300 {
		err = fmt.Errorf("%w %s %s: %s", errRefused, method, path, reply)
	}
	return reply, err
}

// contentOf makes a file's bytes follow from its path. Some go through the
// database, and some straight to packs.
func contentOf(path string) []byte {
	if strings.HasSuffix(path, "2/b") {
		return append([]byte(path), check.Noise(path[0], 400_000)...)
	}
	return []byte(path)
}

// publish writes a pair of files to a branch, commits and merges, and reports
// each "ref path" as it is acknowledged.
func (s server) publish(branch, dir string, acknowledged func(string)) error {
	for _, step := range []struct{ route, body, fact string }{
		{"/branches/" + branch + "/objects?path=" + dir + "/a", string(contentOf(dir + "/a")), branch + " " + dir + "/a"},
		{"/branches/" + branch + "/objects?path=" + dir + "/b", string(contentOf(dir + "/b")), branch + " " + dir + "/b"},
		{"/branches/" + branch + "/commits", `{"prefixes": ["` + dir + `/"]}`, branch + "@ " + dir + "/a"},
		{"/refs/" + branch + "/merge/main", "", "main " + dir + "/b"},
	} {
		if _, err := s.call("POST", "/lake"+step.route, []byte(step.body)); err != nil {
			return err
		}
		acknowledged(step.fact)
	}
	return nil
}

// files returns "ref path" for every object at a ref.
func (s server) files(t *testing.T, ref string, into map[string]bool) {
	for page := (wire.List[wire.ObjectStats]{Pagination: wire.Pagination{HasMore: true}}); page.Pagination.HasMore; {
		reply := check.Value(s.call("GET", "/lake/refs/"+ref+"/objects/ls?amount=1000&after="+page.Pagination.NextOffset, nil))(t)
		check.OK(t, json.Unmarshal(reply, &page))
		for _, o := range page.Results {
			into[ref+" "+o.Path] = true
		}
	}
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	binary, data := filepath.Join(t.TempDir(), "varve"), t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/varve").CombinedOutput(); err != nil {
		t.Fatalf("build: %v: %s", err, out)
	}
	s, branches := start(t, binary, data), []string{"w0", "w1", "w2", "w3"}
	check.Value(s.call("POST", "", []byte(`{"name": "lake"}`)))(t)
	for _, b := range branches {
		check.Value(s.call("POST", "/lake/branches", []byte(`{"name": "`+b+`", "source": "main"}`)))(t)
	}
	var facts sync.Map
	rng, found := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for round := range 15 {
		var left atomic.Int64
		left.Store(1 + rng.Int64N([]int64{50, 50, 2000}[round%3])) // the long rounds meet the shipper
		var writers sync.WaitGroup
		for _, branch := range branches {
			writers.Go(func() {
				var err error
				for i := 0; err == nil; i++ {
					err = s.publish(branch, fmt.Sprintf("%d/%s/%d", round, branch, i), func(fact string) {
						if facts.Store(fact, true); left.Add(-1) == 0 {
							_ = s.cmd.Process.Kill() // SIGKILL; Wait tells whether it worked
						}
					})
				}
				if errors.Is(err, errRefused) || left.Load() > 0 {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		_ = s.cmd.Process.Kill() // in case the writers failed first
		check.Equal(t, fmt.Sprint(s.cmd.Wait()), "signal: killed")

		s = start(t, binary, data)
		clear(found)
		s.files(t, "main", found)
		for _, b := range branches {
			s.files(t, b, found)
			s.files(t, b+"@", found)
		}
		for fact := range facts.Range {
			if !found[fact.(string)] {
				t.Fatalf("round %d lost %s", round, fact)
			}
		}
	}
	for fact := range found {
		ref, path, _ := strings.Cut(fact, " ")
		if dir := fact[:len(fact)-1]; (ref == "main" || strings.HasSuffix(ref, "@")) && (!found[dir+"a"] || !found[dir+"b"]) {
			t.Errorf("%s was committed without its twin", fact)
		}
		if got := check.Value(s.call("GET", "/lake/refs/"+ref+"/objects?path="+path, nil))(t); !bytes.Equal(got, contentOf(path)) {
			t.Errorf("%s has the wrong bytes", fact)
		}
	}
	check.OK(t, s.cmd.Process.Signal(os.Interrupt))
	check.OK(t, s.cmd.Wait())
}
