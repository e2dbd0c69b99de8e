package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/usertime"
	"varve.example/varve/internal/wire"
)

// pairsFlag adds a repeatable KEY=VALUE flag. Unlike pflag's own, it leaves
// commas and quotes alone. A letter may follow its name after a comma.
func pairsFlag(cmd *cobra.Command, pairs *map[string]string, name, usage string) {
	name, short, _ := strings.Cut(name, ",")
	cmd.Flags().FuncP(name, short, usage, func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE")
		}
		if *pairs == nil {
			*pairs = map[string]string{}
		}
		(*pairs)[key] = value
		return nil
	})
}

// noteFlags adds --message and --meta.
func noteFlags(cmd *cobra.Command, note *wire.Note) {
	messageFlag(cmd, &note.Message)
	pairsFlag(cmd, &note.Metadata, "meta", "record `KEY=VALUE` with the commit; repeatable")
}

func messageFlag(cmd *cobra.Command, message *string) {
	cmd.Flags().StringVarP(message, "message", "m", "", "the `TEXT` that describes the commit")
}

func allowEmptyFlag(cmd *cobra.Command, allow *bool) {
	cmd.Flags().BoolVar(allow, "allow-empty", false, "make the commit even if it changes nothing")
}

// choiceFlag adds a flag that takes one of a few words.
func choiceFlag(cmd *cobra.Command, choice *string, name, usage string, words ...string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *choice = text; !slices.Contains(words, text) {
			return fmt.Errorf("use %s", strings.Join(words, " or "))
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // it exists
}

// timeFlag adds a flag that takes a time as a ref's @{} does, or Unix seconds.
func timeFlag(cmd *cobra.Command, set func(time.Time), name, usage string) {
	cmd.Flags().Func(name, usage+": 2026-03-01, 2026-03-01T12:00Z or Unix seconds", func(text string) error {
		if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
			set(time.Unix(seconds, 0).UTC())
			return nil
		}
		if t, ok := usertime.Parse(text); ok {
			set(t)
			return nil
		}
		return errors.New("write a time as 2026-03-01, 2026-03-01T12:00Z or Unix seconds")
	})
}

// nameFlag adds a flag that takes a name, which may not be empty: an unset shell
// variable must not stand for the default.
func nameFlag(cmd *cobra.Command, set func(string), name, usage string, complete cobra.CompletionFunc) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if text == "" {
			return usagef("it is empty")
		}
		set(text)
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // it exists
}

// yesFlag gives a destructive command its --yes.
func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask")
}

func overrideFlag(cmd *cobra.Command, o *wire.Override, what string) {
	cmd.Flags().StringVar(&o.Reason, "override", "", "pass by "+what+", for this `REASON`, which is audited; it takes ci:ManageChecks")
}

// gates is what --override passes by, for a command that makes a commit.
const gates = "the checks, the hooks before it and the need for a pull request or approvals"

func checkParallel(n int) error {
	if n < 1 || n > client.MaxParallel {
		return usagef("--parallel must be from 1 to %d", client.MaxParallel)
	}
	return nil
}
