package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

// screen is a pseudo-terminal with a shell in it.
type screen struct {
	*testing.T
	pty    *os.File
	cmd    *exec.Cmd
	unread string
}

func openShell(t *testing.T, env []string) *screen {
	pty := check.Value(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(t)
	t.Cleanup(func() { _ = pty.Close() })
	var number int
	check.OK(t, check.Value(pty.SyscallConn())(t).Control(func(fd uintptr) {
		check.OK(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		check.OK(t, unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 200}))
		number = check.Value(unix.IoctlGetInt(int(fd), unix.TIOCGPTN))(t)
	}))
	tty := check.Value(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))(t)
	cmd := exec.CommandContext(t.Context(), "varve", "sql", "varve://lake/main")
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check.OK(t, cmd.Start())
	check.OK(t, tty.Close())
	s := &screen{T: t, pty: pty, cmd: cmd}
	s.press("", "lake/main> ")
	return s
}

// press types keys, and waits for each of some texts to appear in turn.
func (s *screen) press(keys string, texts ...string) {
	s.Helper()
	check.Value(s.pty.WriteString(keys))(s)
	check.OK(s, s.pty.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for _, text := range texts {
		for buffer := make([]byte, 4096); !strings.Contains(s.unread, text); {
			n, err := s.pty.Read(buffer)
			if s.unread += string(buffer[:n]); err != nil {
				s.Fatalf("after %.100q, no %q in %q: %v", keys, text, s.unread, err)
			}
		}
		_, s.unread, _ = strings.Cut(s.unread, text)
	}
}

func TestShell(t *testing.T) {
	t.Parallel()
	// The proxy tells when the endless query is sent, and can make the server miss a session.
	var lose atomic.Int32
	sent := make(chan struct{}, 1)
	forward := httputil.NewSingleHostReverseProxy(check.Value(url.Parse(startServer(t, t.TempDir(), server.Config{}).URL))(t))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("endless")) {
			sent <- struct{}{}
		}
		if bytes.Contains(body, []byte(`"session":"`)) && lose.Add(-1) >= 0 {
			body = bytes.Replace(body, []byte(`"session":"`), []byte(`"session":"0`), 1)
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	home := t.TempDir()
	env := []string{"HOME=" + home, "TERM=xterm", "NO_COLOR=1", config.EndpointVariable + "=" + proxy.URL,
		config.KeyIDVariable + "=" + servertest.KeyID, config.SecretVariable + "=" + servertest.Secret}
	create := exec.Command("varve", "repo", "create", "lake")
	create.Env = env
	check.OK(t, create.Run())

	const main, more, dev, inTransaction = "lake/main> ", "...> ", "lake/dev> ", "lake/dev*> "
	s := openShell(t, env)
	s.press("\\?\r", "Ctrl-C", main)
	s.press("CREATE TABLE people (id INT PRIMARY KEY,\r", more)
	s.press("  nickname TEXT, \"Full name\" TEXT);\r", "OK", main)
	s.press("INSERT INTO people VALUES (1, 'a;\r", more)
	s.press("\\q', 'Ada');\r", "1 row affected", main)
	s.press("SELEC 1;\r", "varve: ", "^", main)

	// Completion, also from a table that comes after the cursor.
	s.press("sel\t  fro\t peo\t;", "select  from people;")
	s.press("\x01"+strings.Repeat("\x06", len("select "))+"nick\t, \"F\t\r", `a;\n\q`, "Ada", "1 row", main)
	s.press("CALL varve_c\t", "varve_checkout(  varve_commit(")
	s.press("o\t'-m', 'People');\r", "1 row", main)
	s.press("CALL varve_checkout('-b', 'dev');\r", dev)

	// Ctrl-C drops a statement or ends a query, and the transaction goes on.
	s.press("BEGIN; INSERT INTO people (id) VALUES (2);\r", "1 row affected", inTransaction)
	s.press("DELETE FROM people\r", more)
	s.press(";\x03", "^C", inTransaction)
	s.press("SELECT sum(hash(range)) AS endless FROM range(1000000000000000);\r")
	<-sent
	s.press("\x03", "cancelled", inTransaction)
	s.press("\\format csv\r", inTransaction)
	s.press("\x1b[200~SELECT\tcount(*) AS n\rFROM people;\x1b[201~\r", "n\r\n2\r\n", inTransaction)

	// A lost session is begun again, but a statement never leaves its transaction unawares.
	lose.Store(2)
	s.press("DELETE FROM people;\r", "rolled back", dev)
	s.press("SELECT 1;\r", "1 row", dev)
	lose.Store(2)
	s.press("SELECT count(*) AS n FROM people;\r", "This is a new one", "n\r\n1\r\n", dev)
	s.press(" SELECT 'unsaved'; BEGIN;\r", inTransaction)
	s.press("\x04", "rolled back")
	check.OK(t, s.cmd.Wait())

	history := text(t, filepath.Join(home, ".config", "varve", "sql_history"))
	check.Equal(t, strings.Split(history, "\n")[:5], []string{
		`CREATE TABLE people (id INT PRIMARY KEY, nickname TEXT, "Full name" TEXT);`,
		"INSERT INTO people VALUES (1, 'a;", `\q', 'Ada');`, "SELEC 1;", `select nickname, "Full name" from people;`,
	})
	s = openShell(t, env)
	s.press("\x1b[A\r", "SELECT count(*) AS n FROM people;", "1 row", main)
	s.press("exit\r")
	check.OK(t, s.cmd.Wait())
}
