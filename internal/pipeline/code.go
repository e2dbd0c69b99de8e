package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"varve.example/varve/internal/codec"
)

// Code is the inputs of a command that the repository does not keep. A record has only their hashes.

// maxCodeFiles is how many files such a folder may have.
const maxCodeFiles = 100_000

// litter has the folders that tools fill beside code, by their names.
var litter = []string{".git", ".varve", "__pycache__", ".ipynb_checkpoints", ".pytest_cache"}

// from returns a path that starts at a folder, unless it is absolute.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// eachCodeFile visits the regular files at or under a path, by their paths from it. That of a file on its own is empty.
func eachCodeFile(ctx context.Context, top string, visit func(below string, f *os.File) error) error {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return err
	}
	count := 0
	return filepath.WalkDir(top, func(at string, e fs.DirEntry, err error) error {
		switch count++; {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case count > maxCodeFiles:
			return fmt.Errorf("%s has more than %d files; keep it in the repository", top, maxCodeFiles)
		case e.IsDir() && slices.Contains(litter, e.Name()):
			return fs.SkipDir
		case !e.Type().IsRegular():
			return nil
		}
		f, err := os.Open(at)
		if err != nil {
			return err
		}
		return cmp.Or(visit(filepath.ToSlash(strings.TrimLeft(at[len(top):], `/\`)), f), f.Close())
	})
}

// hashCode returns the SHA-256 of each of some files of a folder, or nothing for one that is absent. That of a folder is of, for each file,
//
//	bytes path below it | its SHA-256
func hashCode(ctx context.Context, dir string, names iter.Seq[string]) (all map[string]string, _ error) {
	for name := range names {
		var sum []byte
		folder := sha256.New()
		err := eachCodeFile(ctx, from(dir, name), func(below string, f *os.File) error {
			own := sha256.New()
			_, err := io.Copy(own, f)
			var w codec.Writer
			w.Text(below)
			if sum = own.Sum(nil); below != "" {
				folder.Write(append(w, sum...))
				sum = folder.Sum(nil)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if all == nil {
			all = map[string]string{}
		}
		all[name] = hex.EncodeToString(sum)
	}
	return all, nil
}

// copyCode copies some files and folders of one folder to another.
func copyCode(ctx context.Context, dir, to string, names iter.Seq[string]) error {
	for name := range names {
		if filepath.IsAbs(name) { // which the command finds where it is
			continue
		}
		err := eachCodeFile(ctx, from(dir, name), func(below string, f *os.File) error {
			info, err := f.Stat()
			if err != nil {
				return err
			}
			return writeFile(filepath.Join(to, name, below), f, info.Mode().Perm(), os.O_TRUNC)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(at string, data io.Reader, mode fs.FileMode, flag int) error {
	if err := os.MkdirAll(filepath.Dir(at), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, data)
	return cmp.Or(err, f.Close())
}

var scriptEndings = []string{".py", ".ipynb", ".sh", ".bash", ".r", ".jl", ".js", ".ts", ".rb", ".pl", ".awk", ".sql", ".jar", ".go"}

// scripts returns the files of a folder that a command names and that look like its code.
func scripts(dir string, command []string) (found []string) {
	words := slices.Clone(command)
	for _, word := range command { // as in sh -c "python train.py"
		words = append(words, strings.FieldsFunc(word, func(c rune) bool { return strings.ContainsRune(" \t\n;&|()'\"=", c) })...)
	}
	for i, word := range words {
		looks := slices.Contains(scriptEndings, strings.ToLower(path.Ext(word))) || i == 0 && strings.Contains(word, "/") && !filepath.IsAbs(word)
		if info, err := os.Stat(from(dir, word)); looks && err == nil && info.Mode().IsRegular() {
			found = append(found, word)
		}
	}
	return found
}
