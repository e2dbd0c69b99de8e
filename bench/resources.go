package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// cpu returns what a server's programs and their children have used. It is zero where there is no /proc.
func (s *server) cpu() (used time.Duration) {
	const tick = 10 * time.Millisecond // on every Linux
	all, _ := procfs.AllProcs()
	for _, p := range all {
		stat, err := p.Stat() // which fails if it has just ended
		for _, cmd := range s.programs {
			if err == nil && slices.Contains([]int{stat.PID, stat.PPID}, cmd.Process.Pid) {
				used += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
			}
		}
	}
	return used
}

// peakMemory returns the most bytes that the server's own process has had resident, if that is known.
func (s *server) peakMemory() (_ uint64, known bool) {
	if len(s.programs) == 0 {
		return 0, false
	}
	p, err := procfs.NewProc(s.programs[0].Process.Pid)
	if err != nil {
		return 0, false
	}
	status, err := p.NewStatus()
	return status.VmHWM, err == nil
}

// settle waits until a server has done what it has put off, which then counts
// as its own work and holds up no other's. Varve ships to its bucket once a second.
func (b *bench) settle(s *server) {
	const step, needed = 200 * time.Millisecond, 8
	for last, quiet, limit := s.cpu(), 0, time.Now().Add(10*time.Minute); quiet < min(b.scaled(10*needed), needed) && time.Now().Before(limit) && b.ctx.Err() == nil; quiet++ {
		time.Sleep(step)
		now := s.cpu()
		if now-last > step/5 {
			quiet = -1
		}
		last = now
	}
	syscall.Sync()
}

// stored returns the bytes in a server's store.
func (s *server) stored() (size int64, err error) {
	err = filepath.WalkDir(s.store, func(_ string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !d.IsDir() {
			if info, err = d.Info(); err == nil {
				size += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // it was temporary
			return nil
		}
		return err
	})
	return size, err
}

// fsync times appending a page to a file and syncing it, on the servers' disk.
func (b *bench) fsync() (_ sample, err error) {
	f, err := os.CreateTemp(b.work, "fsync-")
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	page := make([]byte, 4096)
	return each(b.scaled(200), nil, func(int) error {
		_, err := f.Write(page)
		return errors.Join(err, f.Sync())
	})
}
