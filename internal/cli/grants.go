package cli

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/wire"
)

// grant is the right to read, or also to write, a repository or a folder of it.
type grant struct {
	repo, folder string // folder is empty, or ends in a slash
	write        bool
}

// grants is the common policies, as flags say them.
type grants struct {
	all      []grant
	branches []string
}

func (g *grants) flags(cmd *cobra.Command, completeRepo cobra.CompletionFunc) {
	for name, usage := range map[string]string{"read": "allow reading", "write": "allow reading and writing"} {
		cmd.Flags().Func(name, usage+" `REPO[/FOLDER]`; repeatable", func(text string) error {
			one, err := parseGrant(text)
			one.write = name == "write"
			g.all = append(g.all, one)
			return err
		})
		_ = cmd.RegisterFlagCompletionFunc(name, completeRepo) // it exists
	}
	nameFlag(cmd, func(glob string) { g.branches = append(g.branches, glob) },
		"branch", "allow writing only on the branches that match `GLOB`; repeatable", cobra.NoFileCompletions)
}

func parseGrant(text string) (g grant, _ error) {
	text, isURI := client.CutScheme(text)
	g.repo, g.folder, _ = strings.Cut(text, "/")
	// In a URI a ref would follow, and be taken for a folder.
	if g.repo == "" || strings.Contains(g.repo, ":") || isURI && g.folder != "" {
		return g, errors.New("write it as REPO or REPO/FOLDER, with no ref; --branch limits writing")
	}
	g.folder = client.URI{Path: g.folder}.Folder().Path
	return g, nil
}

// warnOfRefs tells of the folders that start like a URI's path, with a branch.
func (g *grants) warnOfRefs(ctx context.Context, out *console, c *client.Client) {
	for _, one := range g.all {
		if first, _, _ := strings.Cut(one.folder, "/"); first != "" {
			if _, err := c.Ref(ctx, client.Branch, client.URI{Repo: one.repo, Ref: first}); err == nil {
				out.note("warning: %s is taken for a folder, not for the branch of that name; a grant has no ref, and --branch limits writing", quote(first))
			}
		}
	}
}

// statements returns the policy. Reads and writes never share a statement, as
// only writes can be limited to branches.
func (g *grants) statements() (all []wire.Statement) {
	allow := func(resource string, branches []string, actions ...string) {
		s := wire.Statement{Effect: "allow", Action: actions, Resource: resource}
		if branches != nil {
			s.Condition = map[string]map[string][]string{"StringLike": {wire.BranchKey: branches}}
		}
		if !slices.ContainsFunc(all, func(other wire.Statement) bool { return reflect.DeepEqual(s, other) }) {
			all = append(all, s)
		}
	}
	for _, one := range g.all {
		repo := "arn:lakefs:fs:::repository/" + one.repo
		objects, branches, tags := repo+"/object/"+one.folder+"*", repo+"/branch/*", repo+"/tag/*"
		allow("*", nil, "fs:ReadConfig")
		allow(repo, nil, "fs:ListRepositories", "fs:ReadRepository", "fs:ListObjects", "fs:ListBranches", "fs:ListTags", "fs:ReadCommit", "fs:ListCommits")
		allow(branches, nil, "fs:ReadBranch")
		allow(tags, nil, "fs:ReadTag")
		allow(objects, nil, "fs:ReadObject")
		if !one.write {
			continue
		}
		allow(objects, g.branches, "fs:WriteObject", "fs:DeleteObject")
		allow(branches, g.branches, "fs:CreateBranch", "fs:CreateCommit")
		if one.folder == "" { // these would destroy what lies outside a folder
			allow(branches, g.branches, "fs:RevertBranch", "fs:DeleteBranch")
		}
		if one.folder == "" && g.branches == nil {
			allow(tags, nil, "fs:CreateTag", "fs:DeleteTag")
		}
	}
	return all
}
