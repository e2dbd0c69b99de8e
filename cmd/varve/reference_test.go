package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/cli"
	"varve.example/varve/internal/serve"
)

var update = flag.Bool("update", false, "write docs/commands.md anew, and add what is new to the snapshots of the interfaces")

// allCommands returns the root and all below it, in the order of the help.
func allCommands() []*cobra.Command {
	var below func(*cobra.Command) []*cobra.Command
	below = func(cmd *cobra.Command) []*cobra.Command {
		all := []*cobra.Command{cmd}
		for _, group := range append(cmd.Groups(), &cobra.Group{}) {
			for _, sub := range cmd.Commands() {
				if sub.GroupID == group.ID {
					all = append(all, below(sub)...)
				}
			}
		}
		return all
	}
	return below(cli.Commands(serve.Commands("")...))
}

func eachOwnFlag(cmd *cobra.Command, visit func(*pflag.Flag)) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" {
			visit(f)
		}
	})
}

var quotedWord, exampleCommand = regexp.MustCompile(`"[^"]*"|'[^']*'`), regexp.MustCompile(`varve ((?:\\\n|[^|&#)\n])*)`)

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range allCommands() {
		if !strings.Contains(strings.ReplaceAll(cmd.Example+"\n", "\n", " "), cmd.CommandPath()+" ") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, typed := range exampleCommand.FindAllStringSubmatch(quotedWord.ReplaceAllString(cmd.Example, "word"), -1) {
			own, _, _ := strings.Cut(typed[1], " -- ")
			words := strings.Fields(own)
			named, _, err := cmd.Root().Find(words)
			check.OK(t, err)
			for _, word := range words {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && named.Flag(strings.Split(name, "=")[0]) == nil {
					t.Errorf("an example of %s has %s, which %s does not take", cmd.CommandPath(), word, named.CommandPath())
				}
			}
		}
	}
}

var asMarkdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`, "[", `\[`, "_", `\_`, "~", `\~`)

func reference() string {
	var page strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n", args...) }
	say("# Commands\n\nThis is what `varve help` prints; `make docs` writes it. [cli.md](cli.md) has what the commands share. Each also takes `--json`.\n")
	all, section := allCommands()[1:], ""
	for _, group := range all[0].Root().Groups() {
		var links []string
		for _, cmd := range all {
			if cmd.GroupID == group.ID {
				links = append(links, fmt.Sprintf("[%s](#varve-%[1]s)", cmd.Name()))
			}
		}
		say("- %s %s", group.Title, strings.Join(links, ", "))
	}
	for _, cmd := range all {
		if cmd.Parent().Name() == "completion" || cmd.Name() == "help" { // cobra's own
			continue
		}
		if cmd.Parent() == cmd.Root() && cmd.GroupID != section {
			section = cmd.GroupID
			say("\n## %s", cmp.Or(section, "Others"))
		}
		say("\n### %s\n\n%s", cmd.CommandPath(), asMarkdown.Replace(cmp.Or(cmd.Long, cmd.Short+".")))
		if cmd.HasSubCommands() {
			continue
		}
		say("\n```sh\n# %s\n%s\n```", cmd.UseLine(), strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
		header := "\n| Flag | Does |\n|---|---|\n"
		eachOwnFlag(cmd, func(f *pflag.Flag) {
			if !f.Hidden {
				say("%s%s", header, flagRow(f))
				header = ""
			}
		})
	}
	return page.String()
}

func hasDefault(f *pflag.Flag) bool {
	return !slices.Contains([]string{"", "0", "0s", "0 B", "false", "[]"}, f.DefValue)
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if hasDefault(f) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |", strings.ReplaceAll(name, "|", `\|`), asMarkdown.Replace(usage))
}

func TestTheReferenceIsWhatTheHelpSays(t *testing.T) {
	const page = root + "docs/commands.md"
	if *update {
		check.OK(t, os.WriteFile(page, []byte(reference()), 0o644))
	}
	if text(t, page) != reference() {
		t.Fatal("docs/commands.md is out of date; run 'make docs'")
	}
}
