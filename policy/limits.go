package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

var limitKeys = []key{
	limit[int64]{
		name:    "limits.memory",
		doc:     "Memory, with /tmp and the home directory",
		kind:    sizeKind,
		least:   64 << 20,
		field:   func(l *Limits) *int64 { return &l.Memory },
		written: func(f *file) (int64, error) { return parseSize(f.Limits.Memory) },
		format:  showSize,
	}.key(),
	limit[float64]{
		name:    "limits.cpus",
		doc:     "Processors",
		kind:    numberKind,
		least:   0.01,
		field:   func(l *Limits) *float64 { return &l.CPUs },
		written: func(f *file) (float64, error) { return f.Limits.CPUs, nil },
		format:  showNumber[float64],
	}.key(),
	limit[int64]{
		name:    "limits.pids",
		doc:     "Processes and threads",
		kind:    integerKind,
		least:   64,
		field:   func(l *Limits) *int64 { return &l.Pids },
		written: func(f *file) (int64, error) { return f.Limits.Pids, nil },
		format:  showNumber[int64],
	}.key(),
	limit[int64]{
		name:    "limits.disk",
		doc:     "Staged changes, and what is added to caches",
		kind:    sizeKind,
		least:   16 << 20,
		field:   func(l *Limits) *int64 { return &l.Disk },
		written: func(f *file) (int64, error) { return parseSize(f.Limits.Disk) },
		format:  showSize,
	}.key(),
	limit[time.Duration]{
		name:    "limits.command_timeout",
		doc:     "The longest that a command runs in the foreground",
		kind:    durationKind,
		least:   time.Second,
		field:   func(l *Limits) *time.Duration { return &l.CommandTimeout },
		written: func(f *file) (time.Duration, error) { return parseDuration(f.Limits.CommandTimeout) },
		format:  showDuration,
	}.key(),
	limit[time.Duration]{
		name:     "limits.verify_timeout",
		doc:      "The longest that one of Paddock's own runs of verify takes",
		kind:     durationKind,
		least:    time.Second,
		optional: true,
		field:    func(l *Limits) *time.Duration { return &l.VerifyTimeout },
		written:  func(f *file) (time.Duration, error) { return parseDuration(f.Limits.VerifyTimeout) },
		format:   showDuration,
	}.key(),
	limit[time.Duration]{
		name:     "limits.timeout",
		doc:      "The most time that a call may ask for",
		kind:     durationKind,
		least:    time.Second,
		optional: true,
		field:    func(l *Limits) *time.Duration { return &l.Timeout },
		written:  func(f *file) (time.Duration, error) { return parseDuration(f.Limits.Timeout) },
		format:   showDuration,
	}.key(),
	limit[int]{
		name:     "limits.max_iterations",
		doc:      "The most turns that a call may ask for",
		kind:     integerKind,
		least:    1,
		optional: true,
		field:    func(l *Limits) *int { return &l.MaxIterations },
		written:  func(f *file) (int, error) { return f.Limits.MaxIterations, nil },
		format:   showNumber[int],
	}.key(),
	limit[float64]{
		name:     "limits.max_cost_usd",
		doc:      "The most that a call may cost",
		kind:     numberKind,
		least:    0.000001,
		optional: true,
		field:    func(l *Limits) *float64 { return &l.MaxCostUSD },
		written:  func(f *file) (float64, error) { return f.Limits.MaxCostUSD, nil },
		format:   showNumber[float64],
	}.key(),
}

// number is the type of any limit.
type number interface{ ~int | ~int64 | ~float64 }

// A limit is a key whose number takes trust to raise.
type limit[N number] struct {
	name, doc string
	kind      kind
	least     N
	// optional is set if the limit is 0, for none, until a file sets it.
	optional bool
	field    func(*Limits) *N
	written  func(*file) (N, error)
	format   func(N) string
}

func (l limit[N]) key() key {
	return key{name: l.name, doc: l.doc, kind: l.kind, set: l.set, check: l.check, show: l.show}
}

func (l limit[N]) set(p *Policy, f *file) (widens bool, _ error) {
	value, err := l.written(f)
	if err != nil {
		return false, err
	}
	if err := l.checkValue(value); err != nil {
		return false, err
	}
	current := l.field(&p.Limits)
	widens = *current != 0 && value > *current
	*current = value
	return widens, nil
}

func (l limit[N]) check(p *Policy) error {
	value := *l.field(&p.Limits)
	if l.optional && value == 0 {
		return nil
	}
	return l.checkValue(value)
}

// checkValue also refuses infinity and NaN, which TOML can spell.
func (l limit[N]) checkValue(value N) error {
	if value >= l.least && !math.IsInf(float64(value), 0) {
		return nil
	}
	return fmt.Errorf("must be at least %s", l.format(l.least))
}

func (l limit[N]) show(p *Policy) string {
	if value := *l.field(&p.Limits); value != 0 {
		return l.format(value)
	}
	return `"none"`
}

func parseSize(value string) (int64, error) {
	size, err := units.RAMInBytes(strings.TrimSpace(value))
	if err != nil {
		return 0, errors.New("must be " + sizeKind.words)
	}
	return size, nil
}

func parseDuration(value string) (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
	if err != nil {
		return 0, errors.New("must be " + durationKind.words)
	}
	return duration, nil
}

func showSize(size int64) string {
	names := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	return strconv.Quote(units.CustomSize("%.10g%s", float64(size), 1024, names))
}

func showDuration(d time.Duration) string { return strconv.Quote(d.String()) }
func showNumber[N number](n N) string     { return strconv.FormatFloat(float64(n), 'f', -1, 64) }
