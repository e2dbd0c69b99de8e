package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"strconv"

	"varve.example/varve/internal/wire"
)

// pages yields the items of a listing, and holds one page at a time. A limit
// above zero ends it after that many.
func pages[T any](ctx context.Context, c *Client, path string, query url.Values, limit int) iter.Seq2[T, error] {
	return paged(query, limit, func(query url.Values) (wire.List[T], error) { return call[wire.List[T]](ctx, c, get(path, query)) })
}

// paged is pages with any way to fetch one. What that changes in the query holds for the later ones.
func paged[T any](query url.Values, limit int, fetch func(url.Values) (wire.List[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query := maps.Clone(query)
		for seen, more := 0, true; more && (limit <= 0 || seen < limit); {
			amount := wire.MaxPage
			if limit > 0 {
				amount = min(amount, limit-seen)
			}
			query.Set("amount", strconv.Itoa(amount))
			page, err := fetch(query)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Results {
				if !yield(item, nil) {
					return
				}
			}
			seen, more = seen+len(page.Results), page.Pagination.HasMore
			query.Set("after", page.Pagination.NextOffset)
		}
	}
}

// First returns the first item of a listing, if it has one.
func First[T any](items iter.Seq2[T, error]) (item T, found bool, err error) {
	for item, err := range items {
		return item, err == nil, err
	}
	return item, false, nil
}

// Filter yields the items of a listing that keep accepts, and its error.
func Filter[T any](items iter.Seq2[T, error], keep func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range items {
			if (err != nil || keep(item)) && !yield(item, err) {
				return
			}
		}
	}
}
