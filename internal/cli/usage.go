package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageError is a command line that could never work, whatever the server has.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// onStart has every command call started before its work. An error that comes
// earlier is cobra's, about the command line.
func onStart(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, started)
	}
}

func usageLine(cmd *cobra.Command) string {
	if cmd.HasSubCommands() {
		return cmd.CommandPath() + " COMMAND"
	}
	return cmd.UseLine()
}

// many is the most arguments of a command that takes any number.
const many = math.MaxInt

// arguments checks the number of a command's arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing")
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q", args[most])
		}
		return nil
	}
}

// requireFlags comes before cobra's own check, whose words name no value.
func requireFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil && !f.Changed {
			value, _ := pflag.UnquoteUsage(f)
			err = usagef("--%s %s is missing", f.Name, value)
		}
	})
	return err
}

// notBoth refuses two flags together.
func notBoth(cmd *cobra.Command, one, other string) {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
			return usagef("give --%s or --%s, not both", one, other)
		}
		return nil
	}
}

// group makes cmd a holder of subcommands. Left to itself, cobra would answer an
// unknown one with help and success.
func group(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(subcommands...)
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = knownCommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return usagef("a command is missing: use one of %s", strings.Join(names, ", "))
	}
	return cmd
}

// gitVerbs says what stands for those of Git's commands that Varve has no need of.
var gitVerbs = map[string]string{
	"init":  "'varve repo create' makes a repository, and 'varve clone' a working copy of it",
	"add":   "'varve commit' takes all changes of a working copy, and 'varve cp' writes to a branch",
	"push":  "'varve commit' has sent the changes to the server already",
	"fetch": "history stays on the server, and 'varve pull' brings a working copy up to date",
}

// knownCommand is given the arguments that name no subcommand of cmd.
func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if instead := gitVerbs[args[0]]; instead != "" && !cmd.HasParent() {
		return fmt.Errorf("unknown command %q; %s", args[0], instead)
	}
	var similar []string
	for _, group := range cmd.Commands() {
		if slices.ContainsFunc(group.Commands(), func(sub *cobra.Command) bool { return sub.Name() == args[0] }) {
			similar = append(similar, fmt.Sprintf("'%s %s'", group.Name(), args[0]))
		}
	}
	if similar == nil {
		similar = cmd.SuggestionsFor(args[0])
	}
	if len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// adoptBuiltins adds cobra's help and completion, and holds them to the conventions.
func adoptBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  varve help merge"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				return errors.Join(err, knownCommand(topic, rest))
			}
		case "completion":
			group(cmd).Example = "  source <(varve completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  varve completion %s > varve.%[1]s", shell.Name())
			}
		}
	}
}
