package api

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/search"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) searchRoutes() {
	route(a, op{"GET", wire.SearchPath, "search", "Search names, paths, tables, columns, messages and metadata over all history", 200}, searchAll)
	route(a, op{"POST", wire.RebuildPath, "rebuildSearch", "Discard this server's search index, and start on a new one", 202}, rebuildSearch)
	reads(a, op{"GET", refPath + "/objects/similar", "listSimilar", "List the files that share content with an object", 200}, listSimilar)
}

type searchInput struct {
	Paged
	Text         string    `query:"q" required:"true" doc:"Words that must all match."`
	Repositories []string  `query:"repository,explode" maxItems:"1000"`
	Kinds        []string  `query:"kind,explode" maxItems:"100" enum:"repository,path,table,column,commit,author,branch,tag,metadata"`
	Author       string    `query:"author" doc:"A committer's name, or the part of it before an @, in any case."`
	Since        time.Time `query:"since"`
	Until        time.Time `query:"until"`
	Wait         int       `query:"wait_ms" minimum:"0" maximum:"50000" doc:"How long to wait for the index to take in the latest commits."`
}

func searchAll(ctx context.Context, s *service.Session, in *searchInput) (*reply[wire.Hits], error) {
	skip, err := strconv.ParseUint(cmp.Or(in.After, "0"), 10, 31)
	if err != nil {
		return nil, fault.New(fault.Invalid, "invalid after %.40q: give the next_offset of the last page", in.After)
	}
	found, err := s.Search(ctx, in.Repositories, search.Query{
		Text: in.Text, Kinds: in.Kinds, Author: in.Author, Since: in.Since, Until: in.Until,
		Skip: int(skip), Limit: in.limit(), Wait: time.Duration(in.Wait) * time.Millisecond,
	})
	page := listOf(found.Hits, found.More, func(h wire.Hit) (wire.Hit, string) { return h, strconv.Itoa(int(skip) + len(found.Hits)) })
	return replyWith(wire.Hits{List: page.Body, Indexing: found.Indexing, Truncated: found.Truncated}), err
}

func rebuildSearch(ctx context.Context, s *service.Session, _ *none) (*none, error) {
	return nil, s.RebuildSearch(ctx)
}

type similarInput struct {
	AtRef
	Path string `query:"path" required:"true"`
}

func listSimilar(ctx context.Context, r *service.Reader, in *similarInput) (*reply[wire.List[wire.Similar]], error) {
	found, err := r.Similar(ctx, in.Ref, in.Path)
	return listOf(found, false, func(s wire.Similar) (wire.Similar, string) { return s, "" }), err
}
