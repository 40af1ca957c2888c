package testenv

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// Medians returns the milliseconds that each contender takes. It runs them in turn,
// so that the machine's load falls on all alike. Each runs burst times
// in a row: a quick one would otherwise pay for what the engine cleans up after the one before it.
// Under each of the names, which are separated by spaces, it reports the median and the 95th percentile; "-" reports none.
func Medians(b *testing.B, burst int, names string, contenders ...func()) []float64 {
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
		if name := strings.Fields(names)[i]; name != "-" {
			b.ReportMetric(millis[i], name+"-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, name+"-p95-ms")
		}
	}
	b.ReportMetric(0, "ns/op")
	return millis
}
