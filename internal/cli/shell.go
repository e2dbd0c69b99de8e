package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"varve.example/varve/internal/cli/lineedit"
	"varve.example/varve/internal/client"
	"varve.example/varve/internal/config"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/sqltext"
)

const shellHelp = `A statement ends with a semicolon, and may take several lines.

  SHOW TABLES;  DESCRIBE t;                    what there is
  SELECT * FROM t AS OF 'v1';                  a table at any ref
  SELECT * FROM diff(t, 'v1', 'main');         also history(t), blame(t), versions(t), log()
  BEGIN;  COMMIT;  ROLLBACK;                   a transaction, which the prompt marks with *
  CALL varve_commit('-m', 'message');          also varve_branch, varve_checkout, varve_merge

  Tab                      complete a keyword, a function, a table or a column
  Up, Down                 go through the history, which omits what starts with a space
  Ctrl-C                   cancel the query, or drop what is typed
  \format table|csv|json   print results so
  \?                       show this
  \q, exit, Ctrl-D         leave, and roll back an open transaction`

// shell runs the statements that a person types.
type shell struct {
	*console
	server  *client.Client
	session *client.SQLSession
	results *sqlPrinter
	cutter
	history *lineedit.History
	typed   []string            // the lines of the statements under way
	names   map[string][]string // what completion has asked the server since the last statement
}

func (s *shell) run(ctx context.Context) error {
	// From here on, Ctrl-C is not to end the run.
	signal.Ignore(os.Interrupt)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	s.results.chatty = true
	s.openHistory()
	editor := lineedit.New(s.stdin, s.in(), s.messages, s.history, func(before, after string) (int, []string) {
		return s.complete(ctx, before, after)
	})
	s.note(`End a statement with a semicolon. \? shows help, and \q leaves.`)
	for leave := false; !leave; {
		line, err := editor.ReadLine(s.prompt())
		switch {
		case errors.Is(err, lineedit.ErrInterrupted):
			s.drop()
		case errors.Is(err, lineedit.ErrTooLong):
			s.complain(err)
			s.drop()
		case errors.Is(err, io.EOF):
			s.note("")
			leave = true
		case err != nil:
			return err
		default:
			leave = s.take(ctx, line)
		}
	}
	if s.pending != "" {
		s.note("The last statement had no semicolon, and was not run.")
	}
	if s.session.InTransaction {
		s.note("The open transaction is rolled back.")
	}
	return nil
}

func (s *shell) openHistory() {
	s.history = &lineedit.History{}
	path, err := config.Path()
	if err == nil {
		err = s.history.Open(filepath.Join(filepath.Dir(path), "sql_history"))
	}
	if err != nil {
		s.note("The history will not be saved: %s", escape(err.Error()))
	}
}

func (s *shell) prompt() string {
	place := escape(s.session.Repository + "/" + display.ShortRef(s.session.Ref))
	if s.session.InTransaction {
		place += "*"
	}
	if s.pending != "" {
		place = runewidth.FillLeft("...", runewidth.StringWidth(place))
	}
	return place + "> "
}

// drop forgets what has been typed but not run.
func (s *shell) drop() { s.pending, s.typed = "", nil }

// take acts on a line.
func (s *shell) take(ctx context.Context, line string) (leave bool) {
	d := s.dialect(s.session.SQLState)
	words := strings.Fields(strings.ToLower(strings.TrimRight(line, "; ")))
	switch {
	case len(words) == 1 && s.pending == "" && (words[0] == "exit" || words[0] == "quit"):
		return true
	case len(words) == 1 && s.pending == "" && words[0] == "help":
		return s.command([]string{`\?`})
	case len(words) > 0 && words[0][0] == '\\' && endsInCode(s.pending, d):
		return s.command(words)
	}
	s.pending, s.typed = s.pending+line+"\n", append(s.typed, line)
	for {
		p, err := s.next(s.dialect(s.session.SQLState), false)
		if err == nil && p.text == "" {
			break
		}
		if err == nil {
			err = s.execute(ctx, p.text)
		}
		if err != nil {
			s.complain(multiline{err})
			s.pending = ""
		}
	}
	if rest, _, _, err := sqltext.Next(s.pending, d); err == nil && len(rest.Tokens) == 0 {
		s.remember(d)
		s.drop()
	}
	return false
}

func (s *shell) command(words []string) (leave bool) {
	switch {
	case words[0] == `\q`:
		return true
	case words[0] == `\?` || words[0] == `\h`:
		s.note("%s", shellHelp)
	case words[0] == `\format` && len(words) == 2 && slices.Contains(sqlFormats, words[1]):
		s.results.format = words[1]
	default:
		s.complain(fmt.Errorf(`%s is no command; \? lists them`, strings.Join(words, " ")))
	}
	return false
}

// remember adds what was typed to the history, as one line if it means the same so.
func (s *shell) remember(d sqltext.Dialect) {
	if strings.HasPrefix(s.typed[0], " ") {
		return
	}
	var trimmed []string
	for _, line := range s.typed {
		trimmed = append(trimmed, strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")))
	}
	entries := []string{strings.Join(trimmed, " ")}
	if meaning(entries[0], d) != meaning(strings.Join(s.typed, "\n"), d) {
		entries = s.typed
	}
	for _, entry := range entries {
		if err := s.history.Save(entry); err != nil {
			s.note("The history will not be saved: %s", escape(err.Error()))
		}
	}
}

func meaning(script string, d sqltext.Dialect) (tokens string) {
	for script != "" {
		var s sqltext.Statement
		s, script, _, _ = sqltext.Next(script, d) // an error leaves no rest
		tokens += s.String() + ";"
	}
	return tokens
}

// execute runs a statement until it is done or Ctrl-C is pressed.
func (s *shell) execute(ctx context.Context, statement string) error {
	s.names = nil
	running, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	statement = strings.TrimSpace(statement)
	err := s.session.Run(running, statement, s.results)
	if s.results.abandon(); err == nil {
		return nil
	}
	if running.Err() != nil {
		s.note("")
		err = errors.New("cancelled; a write may have been made all the same")
	}
	// An error need not tell the state, and may have ended the transaction.
	asking, cancel := context.WithTimeout(ctx, farewellLimit)
	defer cancel()
	before := s.session.SQLState
	if before.Session == "" || fault.KindOf(s.session.Refresh(asking)) != fault.Gone {
		return err
	}
	s.session.Forget()
	if fault.KindOf(err) != fault.Gone || before.InTransaction || before.NoAutocommit {
		return fmt.Errorf("%w\nThe next statement begins a new session, outside any transaction and with the default settings", err)
	}
	s.note("The session had ended. This is a new one, with the default settings.")
	return s.execute(ctx, statement)
}
