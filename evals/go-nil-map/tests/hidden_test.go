package app

import "testing"

func TestZeroValue(t *testing.T) {
	var a, b Counter
	a.Add("x")
	a.Add("x")
	if a.Count("x") != 2 || b.Count("x") != 0 {
		t.Errorf("counted %d and %d, want 2 and 0", a.Count("x"), b.Count("x"))
	}
}
