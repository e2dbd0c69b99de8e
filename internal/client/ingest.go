package client

import (
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"

	"varve.example/varve/internal/wire"
)

// PreviewIngest says what table a file would become at u, which needs no path.
func (c *Client) PreviewIngest(ctx context.Context, u URI, q wire.IngestRequest) (wire.Ingested, error) {
	q.Path = u.Path
	r := safePost(route(u.Repo, "refs", u.Ref, "tables", "ingest", "preview"), q)
	return runJob[wire.Ingested](ctx, c, r, func(wire.Progress) {})
}

// Ingest makes the table at u of a file, and stages it.
func (c *Client) Ingest(ctx context.Context, u URI, q wire.IngestRequest) (wire.Ingested, error) {
	q.Path = u.Path
	return runJob[wire.Ingested](ctx, c, post(onBranch(u, "tables", "ingest"), q), func(wire.Progress) {})
}

// DraftFile is Draft for one file of any size, at u's path and on its branch's head. open is called for each try.
func (c *Client) DraftFile(ctx context.Context, u URI, open func() (io.ReadCloser, error)) (string, error) {
	formType, before, after := formAround(func(form *multipart.Writer) {
		part, _ := form.CreateFormField("part")
		_ = json.NewEncoder(part).Encode(wire.Draft{Base: u.Ref + "@", Puts: []wire.DraftPut{{Path: u.Path}}})
		_, _ = form.CreateFormField("part")
	})
	r := request{method: http.MethodPost, path: onBranch(u, "drafts"), header: http.Header{"Content-Type": {formType}}, repeatable: true}
	commit, _, err := sendOpened[wire.Commit](ctx, c, r, before, after, open)
	return commit.ID, err
}
