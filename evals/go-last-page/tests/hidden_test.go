package app

import "testing"

func TestPages(t *testing.T) {
	for items, want := range map[int]int{0: 0, 1: 1, 10: 1, 11: 2, 29: 3} {
		if got := Pages(items, 10); got != want {
			t.Errorf("%d items: %d pages, want %d", items, got, want)
		}
	}
}
