//go:build unix

package pipeline

import (
	"os/exec"
	"syscall"
)

// supervise has a command interrupted when its context ends. With apart it gets a process group of its own, all of
// which is interrupted, and killed by sweep. One that reads the terminal must stay in the terminal's.
func supervise(cmd *exec.Cmd, apart bool) (sweep func()) {
	signal := func(s syscall.Signal) error {
		if apart {
			return syscall.Kill(-cmd.Process.Pid, s)
		}
		return cmd.Process.Signal(s)
	}
	cmd.SysProcAttr, cmd.Cancel = &syscall.SysProcAttr{Setpgid: apart}, func() error { return signal(syscall.SIGTERM) }
	return func() {
		if cmd.Process != nil {
			_ = signal(syscall.SIGKILL) // they may all have ended
		}
	}
}
