package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/table/delta"
	"varve.example/varve/internal/table/rows"
	"varve.example/varve/internal/wire"
)

// Declared is a declaration that is yet to be written, if its file is still as If says.
type Declared struct {
	wire.Declaration
	Text []byte
	If   repo.Condition
}

// Declare reads a table as a branch has it, and if the key is sound returns its declaration.
// That keeps all else that an earlier one says.
func (t *Tables) Declare(ctx context.Context, r *repo.Repo, may Guard, branch, at string, key []string) (*Declared, error) {
	at = strings.TrimSuffix(at, "/")
	all, err := t.declaredAt(ctx, r, branch)
	if err = cmp.Or(checkKey(key), err); err != nil {
		return nil, err
	}
	d := *cmp.Or(all[at], &Declaration{Path: at})
	if d.Key = key; d.flaw != nil {
		return nil, d.flaw
	}
	all[at] = &d
	s := t.newSession(r, may)
	defer s.close()
	job := &rows.CheckKey{Table: d.table(at), Name: branch}
	if job.Files, err = s.allFiles(ctx, all, &d, branch); err == nil {
		d.Key, err = call(ctx, s, keyTask, job)
	}
	if err != nil {
		return nil, fmt.Errorf("declare the key of %s: %w", at, err)
	}
	return d.draft(ctx, r, branch)
}

// allFiles has the session fetch a declared table's files.
func (s *session) allFiles(ctx context.Context, all declared, d *Declaration, ref string) (files []rows.Source, _ error) {
	var objects []repo.Object
	add := func(o repo.Object) error {
		if source := d.member(d.Path, o.Path); source.Format != "" && all.of(o.Path) == d {
			files, objects = append(files, source), append(objects, o)
		}
		return mustBeFew(len(files))
	}
	e, err := s.r.Stat(ctx, ref, d.Path)
	if err == nil {
		if err = add(repo.Object{Path: d.Path, Entry: e}); files == nil {
			return nil, errFormat
		}
	} else if isNotFound(err) {
		var log *deltaLog
		if log, err = logAt(ctx, s.r, ref, ref, d.Path+"/"); err == nil && log.Version >= 0 {
			compared, err := s.compareLogs(ctx, &deltaLog{Log: delta.Log{Version: -1}}, log)
			if err != nil {
				return nil, err
			}
			return compared.Files[1], s.wantData(compared.Files[1], d.Path+"/", func(path string) (*repo.Entry, error) { return s.r.Stat(ctx, ref, path) })
		}
		err = cmp.Or(err, eachObject(ctx, s.r, ref, d.Path+"/", add))
	}
	if err == nil && files == nil {
		err = fmt.Errorf("%w: %s has no such file, and no folder of that name with files of a table", repo.ErrObjectNotFound, ref)
	}
	for i, o := range objects {
		s.want(o, &files[i].Local)
	}
	return files, err
}

var errFormat = fault.New(fault.Invalid, "its name does not say that it is CSV, TSV, JSON Lines or Parquet; a declaration in %s can, with format", Folder)

func (d *Declaration) draft(ctx context.Context, r *repo.Repo, branch string) (*Declared, error) {
	out := &Declared{Declaration: wire.Declaration{File: d.file.Path, Path: d.Path, Key: d.Key}}
	var old bytes.Buffer
	var err error
	if o := d.file; o.Entry != nil {
		out.If.ETag, err = o.ETag, r.Read(ctx, &old, o, 0, o.Size)
	} else {
		out.If.Absent = true
		out.File, err = freeName(ctx, r, branch, d.Path)
		err = cmp.Or(err, yaml.NewEncoder(&old).Encode(map[string]string{"path": d.Path}))
	}
	var document, key yaml.Node
	if err = cmp.Or(err, yaml.Unmarshal(old.Bytes(), &document), key.Encode(d.Key)); err != nil {
		return nil, err
	}
	fields, at := document.Content[0], 0
	for key.Style = yaml.FlowStyle; at < len(fields.Content) && fields.Content[at].Value != "key"; {
		at += 2
	}
	if at == len(fields.Content) {
		fields.Content = slices.Concat(fields.Content, []*yaml.Node{{Kind: yaml.ScalarNode, Value: "key"}, nil})
	}
	fields.Content[at+1] = &key
	out.Text, err = yaml.Marshal(&document)
	return out, err
}

// freeName names a declaration after its table, so that two branches which declare one agree.
func freeName(ctx context.Context, r *repo.Repo, branch, table string) (string, error) {
	short, _, _ := strings.Cut(path.Base(table), ".")
	long := strings.NewReplacer("/", "_", ".", "_").Replace(table)
	for n := 0; ; n++ {
		name := fmt.Sprintf("%s%.200s_%d.yaml", Folder, long, n)
		if n < 2 {
			name = fmt.Sprintf("%s%.200s.yaml", Folder, []string{cmp.Or(short, long), long}[n])
		}
		if _, err := r.Stat(ctx, branch, name); isNotFound(err) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}
