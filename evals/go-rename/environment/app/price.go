package app

// Calc returns the price of several units, in cents.
func Calc(unit, count int) int { return unit * count }

// CalcTax returns the tax on an amount.
func CalcTax(amount int) int { return amount / 5 }
