package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/pipeline"
	"varve.example/varve/internal/wire"
)

func (a *app) runCommand() *cobra.Command {
	var c pipeline.Command
	var note wire.Note
	cmd := &cobra.Command{
		Use:   "run [-i PATH]... -o PATH... -- COMMAND...",
		Short: "Run a command in a working copy, and commit its outputs with how they were made",
		Long: `Run a command, and commit its outputs with a record of its inputs, parameters, Git
commit and metrics. Uncommitted changes to the inputs go into the same commit. If
nothing has changed since it last ran, it is skipped. If it fails, all stays as it was.

The outputs lie in a working copy, and are moved away before the command starts. One
that ends in a slash is there as an empty folder. An input outside the copy, such as
code, is recorded by its hash; a script that the command names counts as an input.
Each parameter reaches the command as VARVE_PARAM_NAME.`,
		Example: `  varve run -i raw/ -o clean.csv -- python clean.py raw clean.csv
  varve run -i data/images -o data/model.pt -p lr=0.01 --metrics data/scores.json -- python train.py`,
		Args: arguments(1, many),
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.StringArrayVarP(&c.Inputs, "input", "i", nil, "a file, a folder or a URI that the command reads, by its `PATH`; repeatable")
	f.StringArrayVarP(&c.Outputs, "output", "o", nil, "a file or a folder that it writes, by its `PATH`; repeatable")
	pairsFlag(cmd, &c.Params, "param,p", "record `KEY=VALUE`, and give it to the command; repeatable")
	f.StringVar(&c.Metrics, "metrics", "", "record the values in this `FILE` of JSON or YAML, which the command writes")
	force := f.Bool("force", false, "run it even if nothing has changed")
	noteFlags(cmd, &note)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.Words = args
		if cmd.ArgsLenAtDash() < 0 && slices.Contains(args, "--") {
			return usagef("%q is taken for the command; give each path its own -i or -o", args[0])
		} else if len(c.Outputs) == 0 && c.Metrics == "" {
			return usagef("a command needs an output; add -o PATH")
		}
		t, err := topicOf(append(c.Outputs, c.Metrics)[:1])
		if _, misused := errors.AsType[usageError](err); misused || err == nil && t.top == "" {
			return usagef("the outputs must lie in a working copy, and %s is in none; 'varve clone' makes one", quote(append(c.Outputs, c.Metrics)[0]))
		} else if err != nil {
			return err
		}
		return a.withRunner(t, false, func(r *pipeline.Runner) error {
			local, err := a.localChanges(cmd.Context(), r)
			if err != nil {
				return err
			}
			r.Force, r.Stdin = *force, a.stdin
			out, err := r.Run(cmd.Context(), c, local, note)
			return a.built(r, out, err, "Nothing has changed since it last ran; --force runs it again.")
		})
	}
	return cmd
}
