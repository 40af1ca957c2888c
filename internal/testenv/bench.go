package testenv

import (
	"slices"
	"testing"
	"time"
)

// Medians returns the milliseconds that each contender takes. It runs them in turn,
// so that the machine's load falls on all alike. Each runs burst times
// in a row: a quick one would otherwise pay for what the engine cleans up after the one before it.
func Medians(b *testing.B, burst int, contenders ...func()) []float64 {
	samples := make([][]time.Duration, len(contenders))
	for b.Loop() {
		for i, contender := range contenders {
			for range burst {
				started := time.Now()
				contender()
				samples[i] = append(samples[i], time.Since(started))
			}
		}
	}
	millis := make([]float64, len(samples))
	for i, times := range samples {
		slices.Sort(times)
		millis[i] = times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	return millis
}
