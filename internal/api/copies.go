package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) copyRoutes() {
	reads(a, op{"GET", refPath + "/files", "listFiles", "Stream a commit's files, or those that differ from another's, as lines of JSON", 200}, a.listFiles)
	reads(a, op{"POST", refPath + "/objects/batch", "getObjects", "Download many small objects of a commit at once", 200}, a.getObjects)
	reads(a, op{"GET", refPath + "/objects/chunks", "listChunks", "Stream the size and the SHA-256 of each of an object's chunks", 200}, a.listChunks)
	reads(a, op{"POST", refPath + "/sample", "createSample", "Get a commit with a stable sample of another's files and rows", 200}, createSample)
	writes(a, op{"POST", branchPath + "/drafts", "createDraft", "Store changes as a commit that no ref leads to", 201}, createDraft)
	writes(a, op{"POST", branchPath + "/drafts/{draft}/commit", "commitDraft", "Merge a draft's changes onto a branch, as one commit", 201}, commitDraft)
}

// produce returns a reply of unknown length. A failure after its first bytes breaks the connection.
func (a *api) produce(contentType string, write func(io.Writer) error) *huma.StreamResponse {
	return a.stream(func(w http.ResponseWriter, r *http.Request) error {
		return httpio.Send(w, r, a.Log, http.StatusOK, http.Header{"Content-Type": {contentType}}, -1, func(out io.Writer) error {
			buffered := bufio.NewWriterSize(out, 64<<10)
			if err := write(buffered); err != nil {
				return err
			}
			return buffered.Flush()
		})
	})
}

func toFile(r *service.Reader, o repo.Object) wire.File {
	if o.Entry == nil {
		return wire.File{Path: o.Path, Removed: true}
	}
	f := wire.File{Path: o.Path, Size: o.Size, ID: o.ID.String(), MD5: o.MD5(), Executable: o.Metadata[wire.ExecutableKey] == "true", Plain: o.Plain != nil}
	if f.Plain {
		f.ID = digest.Of([]byte(r.Address(o.Entry) + " " + o.Plain.Pin + " " + o.ETag)).String()
	}
	return f
}

func (a *api) listFiles(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Folder  string `query:"folder" doc:"With a slash at its end. Without one it may be a file too."`
	Since   string `query:"since" doc:"Another commit."`
	Shallow bool   `query:"shallow" doc:"List a folder in place of all that is in it, and compare nothing."`
},
) (*huma.StreamResponse, error) {
	return a.produce(linesType, func(out io.Writer) error {
		lines := json.NewEncoder(out)
		if !in.Shallow {
			return r.Files(ctx, in.Ref, in.Since, in.Folder, func(o repo.Object) error { return lines.Encode(toFile(r, o)) })
		}
		return loop.Pages(func(last *repo.Object, limit int) ([]repo.Object, bool, error) {
			return r.List(ctx, in.Ref, repo.Page{Prefix: in.Folder, Delimiter: "/", After: cmp.Or(last, &repo.Object{}).Path, Limit: limit}, nil)
		}, func(o repo.Object) error {
			f := toFile(r, o)
			f.Removed = false
			return lines.Encode(f)
		})
	}), nil
}

func (a *api) getObjects(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Body wire.PathList
},
) (*huma.StreamResponse, error) {
	if len(in.Body.Paths) > wire.MaxBatch {
		return nil, fault.New(fault.TooLarge, "a batch may have %d paths, not %d", wire.MaxBatch, len(in.Body.Paths))
	}
	return a.produce(repo.DefaultContentType, func(out io.Writer) error {
		return r.ReadEach(ctx, in.Ref, in.Body.Paths, func(data []byte, err error) error {
			size := len(data)
			if err != nil {
				refusal := a.translate(ctx, err)
				data, err = json.Marshal(wire.BatchError{Error: refusal.Body, Status: refusal.status})
				size, err = -len(data), cmp.Or(ctx.Err(), err)
			}
			_, headErr := out.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
			_, bodyErr := out.Write(data)
			return cmp.Or(err, headErr, bodyErr)
		})
	}), nil
}

func (a *api) listChunks(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	AtPath
},
) (*huma.StreamResponse, error) {
	f, err := r.Open(ctx, in.Ref, in.Path)
	return a.produce(repo.DefaultContentType, func(out io.Writer) error {
		return f.Chunks(ctx, func(id digest.ID, size int) error {
			_, err := out.Write(append(binary.BigEndian.AppendUint32(nil, uint32(size)), id[:]...))
			return err
		})
	}), err
}

func createSample(ctx context.Context, r *service.Reader, in *struct {
	AtRef
	Body wire.Sampling
},
) (*reply[wire.Commit], error) {
	return replyCommit(r.Sample(ctx, in.Ref, in.Body.Prefix, in.Body.Share))
}
