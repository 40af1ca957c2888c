package app

import "testing"

func TestPrices(t *testing.T) {
	if Subtotal(50, 2) != 100 || CalcTax(100) != 20 || Total(50, 2) != 120 {
		t.Error("the prices have changed")
	}
}
