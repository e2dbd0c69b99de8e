package demo

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"path"

	"varve.example/varve/internal/pull"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/sqltext"
	"varve.example/varve/internal/wire"
)

//go:embed all:text
var texts embed.FS

var contentTypes = map[string]string{
	".csv": "text/csv", ".md": "text/markdown", ".png": "image/png", ".txt": "text/plain", ".yaml": "application/yaml",
	".parquet": "application/vnd.apache.parquet",
}

// builder takes the steps of the story. It keeps its first error, after which it does nothing.
type builder struct {
	ctx     context.Context
	session *service.Session
	w       *service.Writer
	town    *town
	err     error
}

func (b *builder) do(what string, step func() error) {
	if b.err != nil {
		return
	}
	if err := step(); err != nil {
		b.err = fmt.Errorf("%s: %w", what, err)
	}
}

func only[T any](_ T, err error) error { return err }

func (b *builder) write(branch, file string, data []byte) error {
	attributes := repo.Attributes{ContentType: contentTypes[path.Ext(file)]}
	return only(b.w.Put(b.ctx, branch, file, repo.Body{Reader: bytes.NewReader(data)}, attributes, repo.Condition{}))
}

func (b *builder) put(branch, file string, data []byte) {
	b.do("write "+file, func() error { return b.write(branch, file, data) })
}

// putMade writes what a function gives for each of some files.
func (b *builder) putMade(branch string, made func(file string) ([]byte, error), files ...string) {
	for _, file := range files {
		b.do("write "+file, func() error {
			data, err := made(file)
			if err != nil {
				return err
			}
			return b.write(branch, file, data)
		})
	}
}

func (b *builder) putTexts(branch string, files ...string) {
	b.putMade(branch, func(file string) ([]byte, error) { return texts.ReadFile("text/" + file) }, files...)
}

// step returns a draft with a query's rows at a path. The query sees the drafts given.
func (b *builder) step(branch, file, sql string, after ...string) (draft string, _ error) {
	base, err := b.w.StepBase(b.ctx, branch)
	if err != nil {
		return "", err
	}
	r := wire.StepRequest{Base: base.Base, After: after, Again: true, Own: true, Step: wire.Step{SQL: sql, Outputs: []wire.Output{{Path: file}}}}
	out, err := b.w.Step(b.ctx, branch, r, func() {})
	return out.Draft, err
}

// derive does what 'varve derive' does.
func (b *builder) derive(branch, file, sql, message string) {
	b.do("derive "+file, func() error {
		draft, err := b.step(branch, file, sql)
		if err != nil {
			return err
		}
		return only(b.w.CommitDraft(b.ctx, branch, draft, repo.Resolution{}, repo.Note{Message: message}))
	})
}

// putParquet has SQL convert CSV. That happens in drafts, so the branch gets neither the CSV nor a record of it.
func (b *builder) putParquet(branch, file string, csv []byte) {
	b.do("write "+file, func() error {
		const source = "source.csv"
		loaded, err := b.w.Draft(b.ctx, branch, service.Drafting{Base: branch}, func(c *service.Changes) error {
			return c.Put(b.ctx, source, repo.Body{Reader: bytes.NewReader(csv)}, repo.Attributes{})
		})
		if err != nil {
			return err
		}
		converted, err := b.step(branch, file, "SELECT * FROM "+sqltext.Literal(source), loaded.ID.String())
		if err != nil {
			return err
		}
		return only(b.w.Copy(b.ctx, repo.Source{Ref: converted, Path: file}, branch, file, nil, repo.Origin{}, repo.Condition{}))
	})
}

// sql runs a statement that gives no rows.
func (b *builder) sql(branch, text string) {
	b.do(text, func() error {
		conn := b.session.SQL(sqltext.Dialect{}, false)
		defer conn.Close()
		statement, err := sqltext.Only(text, sqltext.Dialect{})
		if err == nil {
			err = conn.Use(b.ctx, Name+"/"+branch)
		}
		if err != nil {
			return err
		}
		return only(conn.Exec(b.ctx, statement, nil))
	})
}

func (b *builder) commit(branch, message string) {
	b.do("commit to "+branch, func() error { return only(b.w.Commit(b.ctx, branch, repo.Note{Message: message}, nil)) })
}

// branch starts one from main.
func (b *builder) branch(name string) {
	b.do("create "+name, func() error { return only(b.w.CreateBranch(b.ctx, name, main, false)) })
}

// tag names the head of main.
func (b *builder) tag(name string) {
	b.do("create "+name, func() error { return only(b.w.CreateTag(b.ctx, name, main)) })
}

// propose opens a pull request into main, and returns its id.
func (b *builder) propose(branch, title, description string, comments ...string) (id string) {
	b.do("open a pull request from "+branch, func() error {
		p, err := b.w.OpenPull(b.ctx, pull.Pull{Source: branch, Dest: main, Title: title, Description: description})
		if err == nil {
			id = p.ID()
		}
		for i := 0; i < len(comments) && err == nil; i++ {
			_, err = b.w.Comment(b.ctx, id, comments[i])
		}
		return err
	})
	return id
}

// merge merges a branch into main, as a pull request if it has one, and deletes it.
func (b *builder) merge(branch, pullID, message string) {
	m := repo.Merge{Source: branch, Dest: main, Note: repo.Note{Message: message}}
	b.do("merge "+branch, func() error {
		if pullID != "" {
			return only(b.w.MergePull(b.ctx, pullID, "", m))
		}
		return only(b.w.Merge(b.ctx, m))
	})
	b.do("delete "+branch, func() error { return b.w.DeleteBranch(b.ctx, branch) })
}
