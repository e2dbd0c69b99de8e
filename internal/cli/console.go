package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// console is the three standard streams. A write to a closed stdout needs no
// code: Go ends the program with SIGPIPE, as quietly as any other tool.
type console struct {
	json bool // --json
	// in returns stdin as a reader that gives up when the run is interrupted.
	in    func() io.Reader
	stdin *os.File // for the modes of its terminal
	// out keeps its first error, so printing need not check; Run does.
	out               *bufio.Writer
	rawOut, messages  io.Writer
	inTerm, outTerm   bool
	errTerm, coloured bool
}

func newConsole(ctx context.Context, stdin, stdout, stderr *os.File) *console {
	c := &console{out: bufio.NewWriterSize(stdout, 32<<10), rawOut: stdout, messages: stderr, stdin: stdin, inTerm: isTerminal(stdin)}
	capable := os.Getenv("TERM") != "dumb"
	c.outTerm, c.errTerm = isTerminal(stdout), isTerminal(stderr) && capable
	c.coloured = capable && os.Getenv("NO_COLOR") == ""
	c.in = sync.OnceValue(func() io.Reader {
		r, w := io.Pipe()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		go func() {
			_, err := io.Copy(w, stdin)
			w.CloseWithError(err)
		}()
		return r
	})
	return c
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// line prints a line of the result. Users' text in it must be quoted or escaped.
func (c *console) line(format string, args ...any) {
	if _, _ = fmt.Fprintf(c.out, format+"\n", args...); c.outTerm {
		_ = c.out.Flush()
	}
}

// note prints a message, under the same rule as line.
func (c *console) note(format string, args ...any) {
	_ = c.out.Flush() // keeps the order where both streams go to one place
	_, _ = fmt.Fprintf(c.messages, format+"\n", args...)
}

// ticker shows text on a terminal, in place of the last it showed. No text clears it.
func (c *console) ticker(text string) {
	if c.errTerm {
		_, _ = fmt.Fprint(c.messages, "\r\x1b[K", text)
	}
}

// complain prints an error, whatever text it holds.
func (c *console) complain(err error) {
	label := "varve:"
	if c.coloured && c.errTerm {
		label = red.around(label)
	}
	lines := []string{err.Error()}
	if _, ok := errors.AsType[multiline](err); ok {
		lines = strings.Split(lines[0], "\n")
	}
	c.note("%s %s", label, escape(lines[0]))
	for _, line := range lines[1:] {
		c.note("  %s", escape(strings.ReplaceAll(line, "\t", "  ")))
	}
}

// multiline is an error whose line breaks are meant. Its later lines are indented,
// so that none can pass for another message.
type multiline struct{ error }

func (e multiline) Unwrap() error { return e.error }

// colour is the parameter of an SGR escape sequence.
type colour string

const (
	red     colour = "31"
	green   colour = "32"
	yellow  colour = "33"
	blue    colour = "34"
	magenta colour = "35"
)

func (k colour) around(text string) string { return "\x1b[" + string(k) + "m" + text + "\x1b[0m" }

// paint colours part of a result, if that goes to a terminal.
func (c *console) paint(k colour, text string) string {
	if c.coloured && c.outTerm {
		return k.around(text)
	}
	return text
}

// confirm asks whether to do what action says, such as "delete the tag v1".
func (c *console) confirm(yes bool, action string) error {
	if yes {
		return nil
	}
	if !c.inTerm {
		return fmt.Errorf("refusing to %s without a terminal to ask at; add --yes", action)
	}
	_, _ = fmt.Fprintf(c.messages, "Really %s? [y/N] ", escape(action))
	answer, err := bufio.NewReader(c.in()).ReadString('\n')
	if err != nil {
		c.note("")
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return fmt.Errorf("did not %s", action)
	}
	return nil
}

// printer is a console's line or note.
type printer func(format string, args ...any)
