package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) objectRoutes() {
	reads(a, op{"GET", refPath + "/objects/ls", "listObjects", "List objects", 200}, listObjects)
	reads(a, op{"GET", refPath + "/objects/stat", "statObject", "Describe an object", 200}, statObject)
	writes(a, op{"DELETE", branchPath + "/objects", "deleteObject", "Delete an object", 204}, deleteObject)
	route(a, op{"POST", branchPath + "/objects/delete", "deleteObjects", "Delete up to 1,000 objects at once", 200}, deleteObjects)
	writes(a, op{"POST", branchPath + "/objects/copy", "copyObject", "Copy an object within the repository", 201}, copyObject)
	writes(a, op{"PUT", branchPath + "/objects/stat/user_metadata", "updateObjectUserMetadata", "Replace an object's user metadata", 201}, updateMetadata)
}

func toStats(info repo.Info, o repo.Object, withMetadata bool) wire.ObjectStats {
	if o.Entry == nil {
		return wire.ObjectStats{Path: o.Path, PathType: wire.CommonPrefix}
	}
	s := wire.ObjectStats{
		Path: o.Path, PathType: wire.Object, PhysicalAddress: namespace(info) + "/data/" + o.ID.String(),
		Checksum: o.ETag, Mtime: o.Modified.Unix(), SizeBytes: o.Size, ContentType: o.ContentType, Metadata: map[string]string{},
	}
	if withMetadata {
		s.Metadata = orEmpty(o.Metadata)
	}
	return s
}

func replyStats(info repo.Info, path string, e *repo.Entry, err error) (*reply[wire.ObjectStats], error) {
	if err != nil {
		return nil, err
	}
	return replyWith(toStats(info, repo.Object{Path: path, Entry: e}, true)), nil
}

type listInput struct {
	AtRef
	Delimited
	UserMetadata bool `query:"user_metadata" default:"true"`
}

func listObjects(ctx context.Context, r *service.Reader, in *listInput) (*reply[wire.List[wire.ObjectStats]], error) {
	objects, more, err := r.List(ctx, in.Ref, in.page())
	return listOf(objects, more, func(o repo.Object) (wire.ObjectStats, string) {
		return toStats(r.Info, o, in.UserMetadata), o.Path
	}), err
}

// AtPath is the parameter that names an object.
type AtPath struct {
	Path string `query:"path" required:"true"`
}

type statInput struct {
	AtRef
	AtPath
	UserMetadata bool `query:"user_metadata" default:"true"`
}

func statObject(ctx context.Context, r *service.Reader, in *statInput) (*reply[wire.ObjectStats], error) {
	f, err := r.Open(ctx, in.Ref, in.Path)
	if err != nil {
		return nil, err
	}
	return replyWith(toStats(r.Info, f.Object, in.UserMetadata)), nil
}

type deleteInput struct {
	OnBranch
	AtPath
	Forced
	IfMatch string `header:"If-Match" doc:"Delete it only if it has this ETag. Varve's own."`
}

func deleteObject(ctx context.Context, w *service.Writer, in *deleteInput) (*none, error) {
	return nil, w.Remove(ctx, in.Branch, []string{in.Path}, repo.Condition{ETag: httpio.WantedETag(in.IfMatch)})
}

type deleteManyInput struct {
	OnBranch
	Forced
	Body wire.PathList
}

func deleteObjects(ctx context.Context, s *service.Session, in *deleteManyInput) (*reply[wire.ObjectErrorList], error) {
	out := wire.ObjectErrorList{Errors: []wire.ObjectError{}}
	w, err := s.Writer(ctx, in.Repository, in.Force)
	switch {
	case errors.Is(err, service.ErrReadOnly): // clients expect this refusal path by path
		for _, path := range in.Body.Paths {
			out.Errors = append(out.Errors, wire.ObjectError{StatusCode: http.StatusForbidden, Message: err.Error(), Path: path})
		}
		return replyWith(out), nil
	case err != nil:
		return nil, err
	}
	return replyWith(out), w.Remove(ctx, in.Branch, in.Body.Paths, repo.Condition{})
}

type copyInput struct {
	OnBranch
	DestPath string `query:"dest_path" required:"true"`
	Body     wire.ObjectCopy
}

func (in copyInput) forced() bool { return in.Body.Forced() }

func copyObject(ctx context.Context, w *service.Writer, in *copyInput) (*reply[wire.ObjectStats], error) {
	from := repo.Source{Ref: cmp.Or(in.Body.SrcRef, in.Branch), Path: in.Body.SrcPath}
	e, err := w.Copy(ctx, from, in.Branch, in.DestPath, nil, repo.Condition{})
	return replyStats(w.Info, in.DestPath, e, err)
}

type metadataInput struct {
	OnBranch
	AtPath
	Forced
	Body wire.MetadataUpdate
}

func updateMetadata(ctx context.Context, w *service.Writer, in *metadataInput) (*none, error) {
	return nil, w.Amend(ctx, in.Branch, in.Path, func(a *repo.Attributes) { a.Metadata = in.Body.Set })
}
