package lru

import "testing"

func TestDropsTheLeastRecentlyUsed(t *testing.T) {
	c := New[string, int](10)
	c.Add("a", 1, 4)
	c.Add("b", 2, 4)
	c.Add("b", 3, 4) // replaces, so takes no more room
	c.Get("a")
	c.Add("c", 4, 4)
	for key, want := range map[string]int{"a": 1, "b": 0, "c": 4} {
		if got, _ := c.Get(key); got != want {
			t.Errorf("%s = %d, want %d", key, got, want)
		}
	}
	c.Add("huge", 5, 11)
	if _, ok := c.Get("huge"); ok {
		t.Error("kept a value above the capacity")
	}
}
