package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/oidc/oidctest"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

func TestMain(m *testing.M) {
	server.WorkerMain()
	testscript.Main(m, map[string]func(){"varve": main, "request": request})
}

// root is the top of the source tree.
const root = "../../"

func text(t *testing.T, file string) string { return string(check.Value(os.ReadFile(file))(t)) }

func TestClient(t *testing.T) {
	t.Parallel()
	runClientScripts(t, func(testing.TB) server.Config { return server.Config{} })
}

// runClientScripts gives each script a server of its own, on the stores that it is told.
func runClientScripts(t *testing.T, stores func(testing.TB) server.Config) {
	runScripts(t, "client", func(env *testscript.Env) {
		t := env.T().(testing.TB)
		env.Setenv(config.EndpointVariable, startServer(t, env.WorkDir, stores(t)).URL)
		env.Setenv(config.KeyIDVariable, servertest.KeyID)
		env.Setenv(config.SecretVariable, servertest.Secret)
	})
}

// startServer lets imports read a script's folder "place". If the script has a
// claims.json, a login through a browser gives that user.
func startServer(t testing.TB, work string, c server.Config) servertest.Server {
	c.Data = t.TempDir()
	if _, err := os.Stat(filepath.Join(work, "place")); err == nil {
		c.ImportFrom = []string{filepath.Join(work, "place")}
	}
	if data, err := os.ReadFile(filepath.Join(work, "claims.json")); err == nil {
		var claims map[string]any
		check.OK(t, json.Unmarshal(data, &claims))
		provider := oidctest.Start(t)
		provider.As(claims)
		c.OIDC = provider.Config("*=Viewers")
	}
	return servertest.StartWith(t, c)
}

// TestServe runs the scripts that start servers themselves.
func TestServe(t *testing.T) {
	t.Parallel()
	runScripts(t, "serve", func(env *testscript.Env) { env.Setenv("VARVE_LISTEN", "127.0.0.1:0") })
}

func runScripts(t *testing.T, folder string, setup func(*testscript.Env)) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", folder),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GORACE", "atexit_sleep_ms=0") // else each command takes a second under -race
			setup(env)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "capture": capture, "json": jsonIs, "fill": fill, "unescape": unescape, "browse": browse,
		},
		RequireUniqueNames: true,
	})
}

// exits CODE COMMAND... runs a command that must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("ended with %v, want exit status %s", err, args[0])
	}
}

// capture VARIABLE FILE PATTERN waits until a file, or stdout, matches a pattern,
// and sets a variable to the pattern's group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[2])
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		text := ts.ReadFile(args[1])
		if match := pattern.FindStringSubmatch(text); match != nil {
			ts.Setenv(args[0], match[1])
			return
		}
		if args[1] == "stdout" || time.Now().After(giveUp) {
			ts.Fatalf("no match for %s in:\n%s", args[2], text)
		}
	}
}

// json PATH=VALUE... checks that stdout is one JSON value, with those values in
// it. A path is keys and indexes joined by dots; "#" is an array's length.
func jsonIs(ts *testscript.TestScript, _ bool, args []string) {
	var root any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &root))
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		got := root
		for step := range strings.SplitSeq(path, ".") {
			if items, ok := got.([]any); !ok {
				got = got.(map[string]any)[step]
			} else if i, err := strconv.Atoi(step); err == nil {
				got = items[i]
			} else {
				got = len(items)
			}
		}
		if fmt.Sprint(got) != want {
			ts.Fatalf("%s is %v, want %s", path, got, want)
		}
	}
}

// fill FOLDER N TEXT makes N numbered files that hold the text.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(errors.Join(err, os.MkdirAll(ts.MkAbs(args[0]), 0o700)))
	for i := range n {
		ts.Check(os.WriteFile(ts.MkAbs(fmt.Sprintf("%s/%04d", args[0], i)), []byte(args[2]), 0o600))
	}
}

// unescape VARIABLE TEXT sets a variable to text that has Go's escapes.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Setenv(args[0], text)
}

// browse URL opens a page as a browser would, and prints its status and text.
func browse(ts *testscript.TestScript, _ bool, args []string) {
	jar, err := cookiejar.New(nil)
	ts.Check(err)
	page, err := (&http.Client{Jar: jar}).Get(args[0])
	ts.Check(err)
	defer page.Body.Close()
	_, err = io.Copy(ts.Stdout(), io.MultiReader(strings.NewReader(page.Status+"\n"), page.Body))
	ts.Check(err)
}
