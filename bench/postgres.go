package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// startPostgres runs the system's, with its default settings, and returns the URL of an empty database.
// Package pgtest will not do: it needs a test, and its server is no child, whose CPU time could be counted.
func (b *bench) startPostgres(s *server) (string, error) {
	initdb, err := exec.LookPath("initdb")
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && found != nil { // where Debian has it
		initdb, err = found[len(found)-1], nil
	}
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb) // to find the other programs beside it
	}
	dir, dirErr := os.MkdirTemp(b.work, "postgres-")
	if err = errors.Join(err, dirErr); err != nil {
		return "", err
	}
	as := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // which PostgreSQL refuses to be
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return "", err
		}
		uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
		if err := errors.Join(uidErr, gidErr, os.Chown(dir, int(uid), int(gid))); err != nil {
			return "", err
		}
		as.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	program := func(name string, words ...string) *exec.Cmd {
		cmd := command(filepath.Join(filepath.Dir(initdb), name), []string{"PGDATA=" + dir}, words...)
		cmd.Dir, cmd.SysProcAttr = dir, as
		return cmd
	}
	if said, err := program("initdb", "--username=varve", "--auth=trust", "--no-locale", "--encoding=UTF8").CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w: %s", err, said)
	}
	urlOf := func(address string) string { return "postgres://varve@" + address + "/postgres?sslmode=disable" }
	address, err := b.launch(s, program("postgres", "-h", "127.0.0.1", "-p", "{port}", "-k", ""), func(address string) error {
		return program("pg_isready", "--dbname", urlOf(address)).Run()
	})
	return urlOf(address), err
}
