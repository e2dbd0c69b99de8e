package workcopy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"varve.example/varve/internal/osfile"
)

const (
	gitIgnore     = ".gitignore"
	gitIgnoreText = "# Varve keeps the data of this folder.\n*\n!/" + gitIgnore + "\n!/" + PinFile + "\n"
)

func git(ctx context.Context, dir string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %.300s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return string(out), nil
}

// GitDirty reports whether files that Git keeps around a folder have uncommitted changes. Pins do not count.
func GitDirty(ctx context.Context, dir string) bool {
	changes, _ := git(ctx, dir, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--", ":/", ":(top,exclude,glob)**/"+PinFile) // as in GitCommit
	return changes != ""
}

// GitCommit returns the one that is checked out around a folder, or nothing.
func GitCommit(ctx context.Context, dir string) string {
	id, _ := git(ctx, dir, "rev-parse", "--quiet", "--verify", "HEAD") // there may be no Git, no repository or no commit
	return strings.TrimSpace(id)
}

// PinnedIn returns the pin as a commit of Git's has it.
func (c *Copy) PinnedIn(ctx context.Context, revision string) (Pin, error) {
	text, err := git(ctx, c.Dir, "show", "--end-of-options", revision+":./"+PinFile)
	if err != nil {
		return Pin{}, err
	}
	return ParsePin([]byte(text))
}

// hideFromGit keeps a new copy's state out of Git, and its data too unless the folder is the top of a repository or has rules of its own.
func (c *Copy) hideFromGit() error {
	err := c.root.WriteFile(stateFolder+"/"+gitIgnore, []byte("*\n"), 0o666)
	for _, name := range []string{gitIgnore, ".git"} {
		if _, absent := c.stat(name); err != nil || !os.IsNotExist(absent) {
			return err
		}
	}
	return c.replace(gitIgnore, []byte(gitIgnoreText))
}

// isOwnGitIgnore reports whether a file is that one, which is no work of the user's.
func (c *Copy) isOwnGitIgnore(path string, s osfile.Stat) bool {
	if path != gitIgnore || s.Size > int64(2*len(gitIgnoreText)) {
		return false
	}
	data, _ := c.root.ReadFile(path) // one that cannot be read is not
	return strings.ReplaceAll(string(data), "\r", "") == gitIgnoreText
}
