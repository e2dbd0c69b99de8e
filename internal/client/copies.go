package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"

	"varve.example/varve/internal/digest"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/wire"
)

// stream sends r, and sends it again if its reply breaks off. So read may be called several times.
func (c *Client) stream(ctx context.Context, r request, read func(*bufio.Reader) error) error {
	return c.exchange(ctx, r, func(reply *http.Response) error {
		if err := read(bufio.NewReaderSize(reply.Body, 64<<10)); err != nil {
			return c.broken(ctx, r, err)
		}
		return nil
	})
}

// Files returns those in the folder u.Path of the commit u.Ref, in order, or those that differ from the commit since.
// With shallow, a folder stands in place of all that is in it.
func (c *Client) Files(ctx context.Context, u URI, since string, shallow bool) (files []wire.File, _ error) {
	r := get(route(u.Repo, "refs", u.Ref, "files"), url.Values{"folder": {u.Path}, "since": {since}, "shallow": {strconv.FormatBool(shallow)}})
	err := c.stream(ctx, r, func(in *bufio.Reader) error {
		files = nil
		for lines := json.NewDecoder(in); ; {
			var f wire.File
			if err := lines.Decode(&f); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			files = append(files, f)
		}
	})
	return files, err
}

// Fits reports whether data is all of a file whose MD5 is known.
func Fits(f wire.File, data []byte) bool {
	sum := md5.Sum(data)
	return int64(len(data)) == f.Size && hex.EncodeToString(sum[:]) == f.MD5
}

func errDamaged(u URI) error {
	return fault.New(fault.Damaged, "%s was damaged on the way; try again", u)
}

// GetAll downloads small files of the commit u.Ref, and checks them by their MD5s. For each it returns the bytes, or why not.
func (c *Client) GetAll(ctx context.Context, u URI, files []wire.File) (contents [][]byte, why []error, _ error) {
	var list wire.PathList
	for _, f := range files {
		list.Paths = append(list.Paths, f.Path)
	}
	r := safePost(route(u.Repo, "refs", u.Ref, "objects", "batch"), list)
	contents, why = make([][]byte, len(files)), make([]error, len(files))
	err := c.stream(ctx, r, func(in *bufio.Reader) error {
		for i, f := range files {
			var size int64
			if err := binary.Read(in, binary.BigEndian, &size); err != nil {
				return err
			} else if size > f.Size || size < -maxErrorBody {
				return errDamaged(u.WithPath(f.Path))
			}
			contents[i], why[i] = make([]byte, max(size, -size)), nil
			if _, err := io.ReadFull(in, contents[i]); err != nil {
				return err
			}
			if refusal := (wire.BatchError{}); size < 0 && json.Unmarshal(contents[i], &refusal) == nil {
				why[i] = &Refusal{refusal.Status, refusal.Error}
			} else if !Fits(f, contents[i]) {
				why[i] = errDamaged(u.WithPath(f.Path))
			}
		}
		return nil
	})
	return contents, why, err
}

// Chunk is a stretch of a file.
type Chunk struct {
	Offset, Size int64
	ID           digest.ID
}

// End is the offset after it.
func (c Chunk) End() int64 { return c.Offset + c.Size }

// Chunks returns all those of an object of a size.
func (c *Client) Chunks(ctx context.Context, u URI, size int64) (all []Chunk, _ error) {
	err := c.stream(ctx, get(route(u.Repo, "refs", u.Ref, "objects", "chunks"), atPath(u)), func(in *bufio.Reader) error {
		all = nil
		for record, at := make([]byte, wire.ChunkRecord), int64(0); at < size; at = all[len(all)-1].End() {
			if _, err := io.ReadFull(in, record); err != nil {
				return err
			}
			chunk := Chunk{at, int64(binary.BigEndian.Uint32(record)), digest.ID(record[4:])}
			if all = append(all, chunk); chunk.Size == 0 || chunk.Size > wire.MaxChunk || chunk.End() > size {
				return errDamaged(u)
			}
		}
		return nil
	})
	return all, err
}

// AllFit reports whether data is some chunks that follow each other.
func AllFit(run []Chunk, data []byte) bool {
	for _, chunk := range run {
		if digest.Of(data[chunk.Offset-run[0].Offset:][:chunk.Size]) != chunk.ID {
			return false
		}
	}
	return true
}

// GetRange downloads a stretch of an object at a commit, unchecked.
func (c *Client) GetRange(ctx context.Context, u URI, offset, length int64) ([]byte, error) {
	r, data := get(route(u.Repo, "refs", u.Ref, "objects"), atPath(u)), make([]byte, length)
	r.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)}}
	return data, c.stream(ctx, r, func(in *bufio.Reader) error {
		_, err := io.ReadFull(in, data)
		return err
	})
}

// GetChunks downloads some that follow each other, and checks them.
func (c *Client) GetChunks(ctx context.Context, u URI, run []Chunk) ([]byte, error) {
	data, err := c.GetRange(ctx, u, run[0].Offset, run[len(run)-1].End()-run[0].Offset)
	if err == nil && !AllFit(run, data) {
		err = errDamaged(u)
	}
	return data, err
}

// Sample returns the id of a commit with a part of the commit u.Ref.
func (c *Client) Sample(ctx context.Context, u URI, s wire.Sampling) (string, error) {
	commit, err := call[wire.Commit](ctx, c, safePost(route(u.Repo, "refs", u.Ref, "sample"), s))
	return commit.ID, err
}

// Draft stores changes for a branch, with the part of each put, and returns their id.
func (c *Client) Draft(ctx context.Context, branch URI, d wire.Draft, parts [][]byte) (string, error) {
	description, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	var body bytes.Buffer // so no write fails
	form := multipart.NewWriter(&body)
	for _, data := range append([][]byte{description}, parts...) {
		part, _ := form.CreateFormField("part")
		_, _ = part.Write(data)
	}
	_ = form.Close()
	commit, err := call[wire.Commit](ctx, c, request{
		method: http.MethodPost, path: onBranch(branch, "drafts"), header: http.Header{"Content-Type": {form.FormDataContentType()}},
		stream: func() (io.Reader, error) { return bytes.NewReader(body.Bytes()), nil }, repeatable: true,
	})
	return commit.ID, err
}

// CommitDraft merges a draft's changes onto a branch.
func (c *Client) CommitDraft(ctx context.Context, branch URI, draft string, body wire.DraftCommit) (wire.Commit, error) {
	return call[wire.Commit](ctx, c, post(onBranch(branch, "drafts", draft, "commit"), body))
}
