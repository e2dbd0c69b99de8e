package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/workcopy"
)

// shortForm is how a command reads its arguments in a working copy, where the repository and the branch may be left out.
type shortForm struct {
	// fill returns the arguments in full, or nil if they are that already.
	fill func(h here, cmd *cobra.Command, args []string) []string
	// run, if set, wraps the command's work.
	run     func(h here, a *app, cmd *cobra.Command, work func() error) error
	example string
}

// shortForms has none for a command that stages changes on the server, as the copy's next commit would seem to take those.
var shortForms = map[string]shortForm{
	"log":           {here.refOrFile, nil, "labels.csv"},
	"show":          {here.refOrFile, nil, "--rows"},
	"diff":          {here.twoRefs, nil, "main...etl"},
	"ls":            {here.files, here.reading, "images"},
	"cat":           {here.files, here.reading, "labels.csv"},
	"stat":          {here.files, here.reading, "labels.csv"},
	"table summary": {here.table, here.reading, "labels.csv"},
	"table plot":    {here.table, here.reading, "labels.csv"},
	"table joins":   {here.files, here.reading, "labels.csv"},
	"sql":           {here.commitFirst, here.querying, `"SELECT count(*) FROM labels"`},
	"check":         {here.commitFirst, here.reading, "--into main"},
	"merge":         {here.intoBranch, here.following, "etl"},
	"revert":        {here.branchFirst, here.following, "3f2a9c"},
	"cherry-pick":   {here.branchFirst, here.following, "etl~1"},
	"branch create": {here.named, here.starting, "etl"},
	"tag create":    {here.named, here.starting, "v1"},
	"branch delete": {here.named, nil, "etl"},
	"tag delete":    {here.named, nil, "v1"},
	"branch list":   {here.repoFirst, nil, ""},
	"tag list":      {here.repoFirst, nil, ""},
	"hook runs":     {here.repoFirst, nil, ""},
	"pr list":       {here.repoFirst, nil, ""},
	"pr create":     {here.branchFirst, nil, "main"},
}

// allowShortForms gives the commands below cmd their short forms.
func (a *app) allowShortForms(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.allowShortForms(sub)
	}
	if form, has := shortForms[strings.TrimPrefix(cmd.CommandPath(), "varve ")]; has {
		a.allowShortForm(cmd, form)
		cmd.Example += strings.TrimRight("\n  "+cmd.CommandPath()+" "+form.example, " ") + "   # in a working copy"
	}
}

func (a *app) allowShortForm(cmd *cobra.Command, form shortForm) {
	var h here
	var full []string
	validate, work := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if h.top, err = workcopy.Find("."); err != nil {
			return validate(cmd, args)
		}
		// A pin that is wrong must not stop a command that does not need it.
		h.Pin, err = workcopy.PinOf(h.top)
		if full = form.fill(h, cmd, args); full == nil {
			return validate(cmd, args)
		} else if err != nil {
			return err
		}
		return validate(cmd, full)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case full == nil:
			return work(cmd, args)
		case form.run == nil:
			return work(cmd, full)
		}
		return form.run(h, a, cmd, func() error { return work(cmd, full) })
	}
}
