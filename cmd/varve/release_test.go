package main

// What users stored with a release opens, whole, in every later one. Each testdata/release* has a data folder that
// was made by the commands in made.sh, and the answers that its release gave to the commands in asked.sh. Once that
// is released, nothing in it changes again. Package lake has folders with what only a crash leaves.

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/kv"
	"varve.example/varve/internal/kv/pebblekv"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

var rewrite = flag.String("rewrite", "", "write the data folder and the answers in this folder anew, such as testdata/release2")

// request is the command 'request METHOD PATH [BODY]', for what varve has none for. It prints the reply's body.
func request() {
	r := check.Must(http.NewRequest(os.Args[1], os.Getenv(config.EndpointVariable)+os.Args[2], strings.NewReader(strings.Join(os.Args[3:], " "))))
	r.SetBasicAuth(os.Getenv(config.KeyIDVariable), os.Getenv(config.SecretVariable))
	r.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(r)
	if err == nil {
		_, err = io.Copy(os.Stdout, reply.Body)
		err = cmp.Or(err, reply.Body.Close())
	}
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		fmt.Fprintln(os.Stderr, "the request failed:", err)
		os.Exit(1)
	}
}

// shell runs a script in a folder, as the server's administrator, and returns what it prints.
func shell(t *testing.T, s servertest.Server, dir, script string, variables ...string) string {
	t.Helper()
	cmd, complaints := exec.CommandContext(t.Context(), "sh", "-ec", script), &strings.Builder{}
	cmd.Dir, cmd.Stderr = dir, complaints
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GORACE=atexit_sleep_ms=0", config.EndpointVariable + "=" + s.URL,
		config.KeyIDVariable + "=" + servertest.KeyID, config.SecretVariable + "=" + servertest.Secret}, variables...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%.200s: %v\n%s%s", script, err, out, complaints)
	}
	return strings.ReplaceAll(string(out), s.URL, "URL")
}

type answer struct {
	Asked string `json:"asked"`
	Value any    `json:"value"` // JSON, or else text
}

func ask(t *testing.T, s servertest.Server, dir, command string) answer {
	t.Helper()
	a, printed := answer{Asked: command}, shell(t, s, dir, command)
	if json.Unmarshal([]byte(printed), &a.Value) != nil {
		a.Value = printed
	}
	return a
}

func writeRelease(t *testing.T, folder string) {
	work, data := check.Value(os.MkdirTemp("", "made"))(t), filepath.Join(folder, "data")
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer silent.Close()
	defer func() { check.OK(t, os.RemoveAll(work)) }()
	check.OK(t, os.RemoveAll(data))
	c := server.Config{Data: data, ImportFrom: []string{work}}
	c.Hooks.Allow = []string{silent.Listener.Addr().String()}
	s := servertest.StartWith(t, c)
	shell(t, s, work, text(t, filepath.Join(folder, "made.sh")), "DOWN="+silent.URL)
	shell(t, s, work, `varve backup "$TO"`, "TO="+check.Value(filepath.Abs(filepath.Join(folder, "backup.varve")))(t))
	var answers []answer
	for line := range strings.Lines(text(t, filepath.Join(folder, "asked.sh"))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			answers = append(answers, ask(t, s, work, line))
		}
	}
	s.Stop()
	for _, derived := range []string{"search", "tables", "hooks", "scratch", "cache"} {
		check.OK(t, os.RemoveAll(filepath.Join(data, derived)))
	}
	check.OK(t, os.WriteFile(filepath.Join(folder, "answers.json"), append(check.Value(json.MarshalIndent(answers, "", " "))(t), '\n'), 0o644))
}

// lacks returns the first thing in old that is not in now, which may have more fields.
func lacks(now, old any, at string) (found string) {
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for name, value := range old {
			found = cmp.Or(found, lacks(now[name], value, at+"."+name))
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			return fmt.Sprintf("%s has %d items, and had %d", at, len(now), len(old))
		}
		for i := range old {
			found = cmp.Or(found, lacks(now[i], old[i], fmt.Sprint(at, ".", i)))
		}
	default:
		if now != old {
			return fmt.Sprintf("%s is %v, and was %v", at, now, old)
		}
	}
	return found
}

func copyOf(t *testing.T, folder string) string {
	dir := t.TempDir()
	check.OK(t, os.CopyFS(dir, os.DirFS(folder)))
	return dir
}

// holdToAnswers serves a copy of a release's data, asks what that release was asked, and goes on to work with it.
func holdToAnswers(t *testing.T, folder string, c server.Config) {
	var answers []answer
	check.OK(t, json.Unmarshal(check.Value(os.ReadFile(filepath.Join(folder, "answers.json")))(t), &answers))
	check.Equal(t, len(answers) > 0, true)
	c.Log = slog.New(slog.DiscardHandler)        // a hook that was due fails, as its host is not allowed
	c.Hooks.KeepRuns = 50 * 365 * 24 * time.Hour // or they would go a month after the release
	s, work := servertest.StartWith(t, c), t.TempDir()
	for _, old := range answers {
		if found := lacks(ask(t, s, work, old.Asked).Value, old.Value, "the answer"); found != "" {
			t.Errorf("%s: %s", old.Asked, found)
		}
	}
	shell(t, s, work, text(t, filepath.Join(folder, "afterwards.sh")))
}

// recoverInto fills the database that flags name from the store and the backup of a release.
func recoverInto(t *testing.T, folder string, flags ...string) server.Config {
	old := copyOf(t, folder)
	c := server.Config{Data: t.TempDir(), Store: filepath.Join(old, "data", "store"), Secret: text(t, filepath.Join(old, "data", "secret.key"))}
	cmd := exec.Command("varve", append([]string{"recover", "--data", c.Data, "--store", c.Store, "--from-backup", filepath.Join(old, "backup.varve")}, flags...)...)
	cmd.Env = append(os.Environ(), "VARVE_SECRET="+c.Secret)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return c
}

func releases(t *testing.T) []string {
	folders := check.Value(filepath.Glob("testdata/release*"))(t)
	check.Equal(t, len(folders) > 0, true)
	return folders
}

func TestTheDataOfEveryReleaseOpensWhole(t *testing.T) {
	if *rewrite != "" {
		writeRelease(t, *rewrite)
	}
	for _, folder := range releases(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			holdToAnswers(t, folder, server.Config{Data: copyOf(t, filepath.Join(folder, "data"))})
		})
		t.Run(filepath.Base(folder)+" from its backup", func(t *testing.T) {
			t.Parallel()
			holdToAnswers(t, folder, recoverInto(t, folder))
		})
	}
}

func TestEveryTableIsInSomeStoredFolder(t *testing.T) {
	var stored [256]bool
	for _, pattern := range []string{"testdata/release*/data/kv", root + "internal/lake/testdata/*/kv"} {
		for _, folder := range check.Value(filepath.Glob(pattern))(t) {
			db := check.Value(pebblekv.Open(vfs.Default, copyOf(t, folder), slog.New(slog.DiscardHandler)))(t)
			for _, row := range check.Value(check.Collect(db.Scan(t.Context(), kv.Range{})))(t) {
				stored[row.Key[0]] = true
			}
			check.OK(t, db.Close())
		}
	}
	tables := regexp.MustCompile(`(\w+) +Table = '(.)'`).FindAllStringSubmatch(text(t, root+"internal/keyspace/keyspace.go"), -1)
	check.Equal(t, len(tables) > 40, true)
	for _, table := range tables {
		if !stored[table[2][0]] {
			t.Errorf("no stored folder has a row of %s; CONTRIBUTING.md says how to add one", table[1])
		}
	}
}
