package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// maxAnswer is the most bytes of one. What is larger goes in a file.
const maxAnswer = 256 << 20

type process struct {
	cmd    *exec.Cmd
	in     io.Writer
	out    io.Reader
	stderr head
	ended  chan struct{}
}

// head keeps the start of what is written to it.
type head struct{ text []byte }

func (h *head) Write(p []byte) (int, error) {
	h.text = append(h.text, p[:min(len(p), 200-len(h.text))]...)
	return len(p), nil
}

func start(memory int64) (_ *process, err error) {
	program := "/proc/self/exe" // which is this very release, even if its file has been replaced
	if runtime.GOOS != "linux" {
		program, err = os.Executable()
	}
	p := &process{cmd: exec.Command(program, flag), ended: make(chan struct{})}
	// Go's collector runs seldom while there is room, and often once a fifth of it is used.
	p.cmd.Env, p.cmd.Stderr = []string{"GOGC=200", fmt.Sprint("GOMEMLIMIT=", memory/5)}, &p.stderr
	if err == nil {
		p.in, err = p.cmd.StdinPipe()
	}
	if err == nil {
		p.out, err = p.cmd.StdoutPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a worker: %w", err)
	}
	go func() {
		_ = p.cmd.Wait() // lastWords says how
		close(p.ended)
	}()
	return p, nil
}

func (p *process) exchange(r request, a *answer) error {
	if err := json.NewEncoder(p.in).Encode(r); err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(p.out, maxAnswer)).Decode(a)
}

func (p *process) alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may be dead already
	<-p.ended
}

// lastWords is for a process that has ended.
func (p *process) lastWords() string {
	line, _, _ := strings.Cut(string(p.stderr.text), "\n")
	return cmp.Or(line, p.cmd.ProcessState.String())
}

// memory returns the bytes that it has resident. Only Linux tells.
func (p *process) memory() int64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	var all, resident int64
	_, _ = fmt.Sscan(string(stat), &all, &resident)
	return resident * int64(os.Getpagesize())
}
