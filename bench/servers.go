package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The keys of the servers that are started here, on loopback.
const key, secret = "BENCHKEY", "a-secret-for-benchmarks"

const subjectName, minioName, floorName = "Varve", "MinIO", "Floor"

// server is one that is measured.
type server struct {
	*client
	name string
	// programs has its own first, and then those that it stands on. It is empty for a server that was there already.
	programs []*exec.Cmd
	profiler string // the address of its profiles, if they are wanted
	store    string // the folder in which its bucket's bytes end up, if that is known
}

func freeAddress(ctx context.Context) (string, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// launch runs a program for s, with {} in its words and variables standing for a free address, until that passes a test.
func (b *bench) launch(s *server, cmd *exec.Cmd, ready func(address string) error) (string, error) {
	address, err := freeAddress(b.ctx)
	if err != nil {
		return "", err
	}
	_, port, _ := net.SplitHostPort(address)
	fill := strings.NewReplacer("{}", address, "{port}", port)
	for _, words := range [][]string{cmd.Args, cmd.Env} {
		for i := range words {
			words[i] = fill.Replace(words[i])
		}
	}
	output, err := os.CreateTemp(b.work, "log-")
	if err != nil {
		return "", err
	}
	cmd.Stdout, cmd.Stderr, cmd.Env = output, output, append(cmd.Env, "HOME="+b.work)
	if err := errors.Join(cmd.Start(), output.Close()); err != nil {
		return "", err
	}
	s.programs = slices.Insert(s.programs, 0, cmd)
	for limit := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err = ready(address); err == nil {
			return address, nil
		}
		if time.Now().After(limit) || b.ctx.Err() != nil {
			said, _ := os.ReadFile(output.Name()) // if anything
			return "", fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, said)
		}
	}
}

func (s *server) stop() {
	s.http.CloseIdleConnections()
	for _, cmd := range s.programs {
		_ = cmd.Process.Signal(os.Interrupt) // it may have ended
		stubborn := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // by that signal, perhaps
		stubborn.Stop()
	}
}

func command(program string, variables []string, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, words...) // stop ends it, in its turn
	cmd.Env = variables
	return cmd
}

// serve starts a server's own program, which is ready once it answers a request.
func (b *bench) serve(s *server, cmd *exec.Cmd, method, target string) error {
	_, err := b.launch(s, cmd, func(address string) error {
		s.client = newClient(b.ctx, "http://"+address, key, secret)
		return s.s3(method, target, nil, nil)
	})
	return err
}

func (b *bench) startFloor(s *server) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return b.serve(s, command(self, []string{floorVariable + "={}"}), http.MethodGet, "")
}

// startMinIO makes the bucket "bench".
func (b *bench) startMinIO(s *server) (err error) {
	if s.store, err = os.MkdirTemp(b.work, "minio-"); err != nil {
		return err
	}
	variables := []string{"MINIO_ROOT_USER=" + key, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"}
	return b.serve(s, command(b.minio, variables, "server", "--quiet", "--address", "{}", s.store), http.MethodPut, "bench")
}

// startVarve leaves every setting at its default, but for those that the environment has.
func (b *bench) startVarve(s *server) error {
	if b.endpoint != "" {
		s.client = newClient(b.ctx, strings.TrimSuffix(b.endpoint, "/"), os.Getenv("VARVE_ACCESS_KEY_ID"), os.Getenv("VARVE_SECRET_ACCESS_KEY"))
		return nil
	}
	data, err := os.MkdirTemp(b.work, "varve-")
	if err != nil {
		return err
	}
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return !strings.HasPrefix(v, "VARVE_") && !strings.HasPrefix(v, "GO") || strings.HasPrefix(v, "VARVE_STORE=") || strings.HasPrefix(v, "VARVE_DATABASE=")
	})
	variables = append(variables, "VARVE_ACCESS_KEY_ID="+key, "VARVE_SECRET_ACCESS_KEY="+secret)
	if b.profiles != "" {
		if s.profiler, err = freeAddress(b.ctx); err != nil {
			return err
		}
		variables = append(variables, "VARVE_PROFILE_LISTEN="+s.profiler)
	}
	if s.store = filepath.Join(data, "store"); b.stack == "postgres" {
		if err := b.startMinIO(s); err != nil {
			return err
		}
		database, err := b.startPostgres(s)
		if err != nil {
			return err
		}
		s.store = filepath.Join(s.store, "bench")
		variables = append(variables, "VARVE_STORE=s3://bench?endpoint="+s.url, "VARVE_DATABASE="+database, "VARVE_SECRET="+secret,
			"AWS_ACCESS_KEY_ID="+key, "AWS_SECRET_ACCESS_KEY="+secret, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
	}
	return b.serve(s, command(b.varve, variables, "serve", "--data", data, "--listen", "{}", "--import-from", filepath.Join(b.dir, "files")), http.MethodGet, "")
}

// with runs fn on new servers of some names.
func (b *bench) with(names []string, fn func([]*server) error) error {
	starts := map[string]func(*server) error{subjectName: b.startVarve, minioName: b.startMinIO, floorName: b.startFloor}
	var servers []*server
	for _, name := range names {
		if name == minioName && b.minio == "" {
			continue
		}
		s := &server{name: name, client: newClient(b.ctx, "", "", "")}
		defer s.stop()
		if err := starts[name](s); err != nil {
			return err
		}
		servers = append(servers, s)
	}
	return fn(servers)
}
