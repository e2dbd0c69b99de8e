package client

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"

	"varve.example/varve/internal/wire"
)

// Replica is a repository that is being made equal to one on another server.
// Its writes need fs:ImportHistory, and pass over the read-only flag.
type Replica struct {
	c    *Client
	repo string
}

// Replica returns the repository of that name, which need not exist yet.
func (c *Client) Replica(repo string) Replica { return Replica{c, repo} }

var forced = wire.Force{Force: true}

// write sends a request that has no reply, and does no harm if it is repeated.
func (p Replica) write(ctx context.Context, method string, query url.Values, body any, parts ...string) error {
	return p.c.exchange(ctx, request{method: method, path: route(p.repo, parts...), query: query, json: body, repeatable: true}, nil)
}

func forcing(name, value string) url.Values { return url.Values{"force": {"true"}, name: {value}} }

// Create makes the repository, with no branch and no commit.
func (p Replica) Create(ctx context.Context, defaultBranch string, readOnly bool) (wire.Repository, error) {
	r := post("/repositories", wire.RepositoryCreation{Name: p.repo, DefaultBranch: defaultBranch, ReadOnly: readOnly})
	r.query = url.Values{"bare": {"true"}}
	return call[wire.Repository](ctx, p.c, r)
}

// Metadata returns the repository's metadata.
func (p Replica) Metadata(ctx context.Context) (map[string]string, error) {
	return call[map[string]string](ctx, p.c, get(route(p.repo, "metadata"), nil))
}

// SetMetadata sets one key of the repository's metadata.
func (p Replica) SetMetadata(ctx context.Context, key, value string) error {
	return p.write(ctx, http.MethodPost, nil, wire.RepositoryMetadataSet{Metadata: map[string]string{key: value}}, "metadata")
}

// DeleteMetadata removes one key of the repository's metadata.
func (p Replica) DeleteMetadata(ctx context.Context, key string) error {
	return p.write(ctx, http.MethodDelete, nil, wire.RepositoryMetadataKeys{Keys: []string{key}}, "metadata")
}

// Setting returns one of the repository's settings, such as gc_rules, as decoded JSON.
func (p Replica) Setting(ctx context.Context, name string) (any, error) {
	return call[any](ctx, p.c, get(route(p.repo, "settings", name), nil))
}

// PutSetting replaces a setting, or removes it if value is nil.
func (p Replica) PutSetting(ctx context.Context, name string, value any) error {
	if value == nil {
		return p.write(ctx, http.MethodDelete, nil, nil, "settings", name)
	}
	return p.write(ctx, http.MethodPut, nil, value, "settings", name)
}

// Record makes a commit under the id that it has on the other server.
func (p Replica) Record(ctx context.Context, commit wire.CommitRecord) error {
	commit.Force = forced
	return p.write(ctx, http.MethodPost, nil, commit, "commits")
}

// Branches lists the branches, with or without the hidden ones.
func (p Replica) Branches(ctx context.Context, hidden bool) iter.Seq2[wire.Ref, error] {
	return pages[wire.Ref](ctx, p.c, route(p.repo, string(Branch)), url.Values{"show_hidden": {strconv.FormatBool(hidden)}}, 0)
}

// noHooks is for refs, whose hooks have run already where they were first made.
var noHooks = wire.Override{Reason: "a migration"}

// CreateBranch starts a branch at a commit.
func (p Replica) CreateBranch(ctx context.Context, name, commit string, hidden bool) error {
	return p.c.exchange(ctx, post(route(p.repo, string(Branch)), wire.BranchCreation{Name: name, Source: commit, Hidden: hidden, Override: noHooks, Force: forced}), nil)
}

// CreateTag tags a commit.
func (p Replica) CreateTag(ctx context.Context, name, commit string) error {
	return p.c.exchange(ctx, post(route(p.repo, string(Tag)), wire.TagCreation{ID: name, Ref: commit, Override: noHooks, Force: forced}), nil)
}

// DeleteRef removes a branch or a tag.
func (p Replica) DeleteRef(ctx context.Context, kind RefKind, name string) error {
	return p.c.exchange(ctx, request{method: http.MethodDelete, path: route(p.repo, string(kind), name), query: forcing("override", noHooks.Reason)}, nil)
}

// Reset drops the uncommitted changes to the paths that start with prefix.
func (p Replica) Reset(ctx context.Context, branch, prefix string) error {
	return p.write(ctx, http.MethodPut, nil, wire.Reset{Type: wire.CommonPrefix, Path: prefix, Force: forced}, "branches", branch)
}

// HardReset moves the head of a branch without uncommitted changes.
func (p Replica) HardReset(ctx context.Context, branch, commit string) error {
	query := forcing("ref", commit)
	query.Set("migrating", "true")
	return p.write(ctx, http.MethodPut, query, nil, "branches", branch, "hard_reset")
}

// Delete removes an object, if there is one.
func (p Replica) Delete(ctx context.Context, branch, path string) error {
	return p.write(ctx, http.MethodDelete, forcing("path", path), nil, "branches", branch, "objects")
}

// DeleteAll removes up to wire.MaxPage objects.
func (p Replica) DeleteAll(ctx context.Context, branch string, paths []string) error {
	r := safePost(route(p.repo, "branches", branch, "objects", "delete"), wire.PathList{Paths: paths})
	r.query = url.Values{"force": {"true"}}
	outcome, err := call[wire.ObjectErrorList](ctx, p.c, r)
	if err == nil && len(outcome.Errors) > 0 {
		e := outcome.Errors[0]
		return &Refusal{Status: e.StatusCode, Body: wire.Error{Message: "delete " + e.Path + ": " + e.Message}}
	}
	return err
}

// Copy gives the bytes of one object to another, with attributes of its own.
func (p Replica) Copy(ctx context.Context, from, to URI, a wire.ObjectAttributes) error {
	body := wire.ObjectCopy{SrcRef: from.Ref, SrcPath: from.Path, Attributes: &a, Force: forced}
	return p.write(ctx, http.MethodPost, url.Values{"dest_path": {to.Path}}, body, "branches", to.Ref, "objects", "copy")
}

// StageExpired writes an object whose bytes are gone.
func (p Replica) StageExpired(ctx context.Context, to URI, size int64, a wire.ObjectAttributes) error {
	return p.write(ctx, http.MethodPut, atPath(to), wire.ObjectStage{
		PhysicalAddress: wire.ExpiredAddress, SizeBytes: size,
		Checksum: a.Checksum, Metadata: a.Metadata, ContentType: a.ContentType, Mtime: a.Mtime, Force: forced,
	}, "branches", to.Ref, "objects")
}

// Upload is Client.Upload with exact attributes, but for the checksum: it returns
// the MD5 that both ends found, which the object then has.
func (p Replica) Upload(ctx context.Context, to URI, a wire.ObjectAttributes, open func() (io.ReadCloser, error)) (md5 string, _ error) {
	a.Checksum = ""
	attributes, err := json.Marshal(a)
	if err != nil {
		return "", err
	}
	formType, before, after := formAround(func(form *multipart.Writer) {
		_ = form.WriteField(wire.AttributesPart, string(attributes))
		_, _ = form.CreateFormField("content")
	})
	stats, err := p.c.sendChecked(ctx, to, request{
		method: http.MethodPost, path: onBranch(to, "objects"), query: forcing("path", to.Path), repeatable: true,
		header: http.Header{"Content-Type": {formType}},
	}, before, after, open)
	return stats.Checksum, err
}
