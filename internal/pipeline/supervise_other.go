//go:build !unix

package pipeline

import "os/exec"

// supervise leaves a command to be killed when its context ends.
func supervise(*exec.Cmd, bool) (sweep func()) { return func() {} }
