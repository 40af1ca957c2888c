// Package price says what a request costs, and has the prices of the public providers.
package price

import "time"

// Rates are in US dollars for a million tokens.
type Rates struct {
	Input       float64 `json:"input"`
	CachedInput float64 `json:"cached_input"`
	// CacheWrite is for tokens that go into the provider's cache, and CacheWriteHour for those that stay there an hour.
	CacheWrite     float64 `json:"cache_write"`
	CacheWriteHour float64 `json:"cache_write_hour"`
	Output         float64 `json:"output"`
}

// The providers that charge for writes to their cache take these multiples of the price of input.
const (
	writeFactor = 1.25
	hourFactor  = 2
)

// Usual returns the rates for a model of which only these three are known.
func Usual(input, cachedInput, output float64) Rates {
	return Rates{Input: input, CachedInput: cachedInput, Output: output}.WithCacheWrite(writeFactor * input)
}

// WithCacheWrite sets the rate of a write, and in the usual proportion that of one for an hour.
func (r Rates) WithCacheWrite(rate float64) Rates {
	r.CacheWrite = rate
	r.CacheWriteHour = rate / writeFactor * hourFactor
	return r
}

// Price is all that decides what a model's requests cost.
type Price struct {
	Rates
	Tiers []Tier `json:"tiers"`
	// Periods replace the price at certain times. The last one that holds wins.
	Periods []Period `json:"periods"`
}

// A Tier holds for all tokens of a request whose prompt has more than Above.
type Tier struct {
	Above int `json:"above"`
	Rates
}

// A Period is a price that holds from a date on, or for a part of each day.
type Period struct {
	Since string `json:"since"`
	// Daily, if set, has the minutes of the day, in UTC, at which it starts and ends.
	Daily *[2]int `json:"daily"`
	Price
}

func (p Period) holds(at time.Time) bool {
	at = at.UTC()
	if p.Daily == nil {
		return at.Format(time.DateOnly) >= p.Since
	}
	minute := 60*at.Hour() + at.Minute()
	start := p.Daily[0]
	end := p.Daily[1]
	if end < start {
		return minute >= start || minute < end
	}
	return minute >= start && minute < end
}

// Tokens counts one request. Read and Written are parts of Prompt, and WrittenForAnHour is a part of Written.
type Tokens struct{ Prompt, Read, Written, WrittenForAnHour, Output int }

// Cost returns what a request costs at a time, in US dollars.
func (p Price) Cost(t Tokens, at time.Time) float64 {
	r := p.ratesFor(t.Prompt, at)
	read := min(t.Read, t.Prompt)
	written := min(t.Written, t.Prompt-read)
	forAnHour := min(t.WrittenForAnHour, written)
	sum := float64(t.Prompt-read-written) * r.Input
	sum += float64(read) * r.CachedInput
	sum += float64(written-forAnHour) * r.CacheWrite
	sum += float64(forAnHour) * r.CacheWriteHour
	sum += float64(t.Output) * r.Output
	return sum / 1e6
}

func (p Price) ratesFor(prompt int, at time.Time) Rates {
	current := p
	for _, period := range p.Periods {
		if period.holds(at) {
			current = period.Price
		}
	}
	reached := Tier{Rates: current.Rates}
	for _, tier := range current.Tiers {
		if prompt > tier.Above && tier.Above >= reached.Above {
			reached = tier
		}
	}
	return reached.Rates
}
