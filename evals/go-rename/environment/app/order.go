package app

// Total returns the price with its tax.
func Total(unit, count int) int { return Calc(unit, count) + CalcTax(Calc(unit, count)) }
