// Package lru is a cache bounded by the bytes that its values hold.
package lru

import (
	"container/list"
	"sync"
)

// Cache drops its least recently used values to stay within its capacity.
// It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu    sync.Mutex
	room  int
	items map[K]*list.Element
	order list.List // of *item[K, V], most recent first

	// Dropped, if set before the cache is used, is told of each key that leaves it.
	// It runs under the cache's lock.
	Dropped func(K)
}

type item[K comparable, V any] struct {
	key   K
	value V
	size  int
}

// New returns a cache that holds up to capacity bytes.
func New[K comparable, V any](capacity int) *Cache[K, V] {
	return &Cache[K, V]{room: capacity, items: map[K]*list.Element{}}
}

// Get returns the value under key.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.items[key]
	if !ok {
		return value, false
	}
	c.order.MoveToFront(e)
	return e.Value.(*item[K, V]).value, true
}

// Add stores value, which takes size bytes, in place of any other under key.
func (c *Cache[K, V]) Add(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.items[key]; ok {
		c.remove(e)
	}
	c.items[key] = c.order.PushFront(&item[K, V]{key, value, size})
	c.room -= size
	for c.room < 0 {
		c.drop(c.order.Back())
	}
}

// Remove drops the value under key, if there is one.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.items[key]; ok {
		c.drop(e)
	}
}

// Take is Get and Remove in one step, for a value that only one caller may have.
func (c *Cache[K, V]) Take(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.items[key]
	if ok {
		value = e.Value.(*item[K, V]).value
		c.drop(e)
	}
	return value, ok
}

// Clear drops all values.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.order.Len() > 0 {
		c.drop(c.order.Back())
	}
}

func (c *Cache[K, V]) drop(e *list.Element) {
	if c.remove(e); c.Dropped != nil {
		c.Dropped(e.Value.(*item[K, V]).key)
	}
}

func (c *Cache[K, V]) remove(e *list.Element) {
	it := c.order.Remove(e).(*item[K, V])
	delete(c.items, it.key)
	c.room += it.size
}
