package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"
)

func require(ok bool, format string, value string) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, value)
}

func setMode(mode *Mode, value string) (widens bool, _ error) {
	chosen := Mode(strings.ToLower(strings.TrimSpace(value)))
	if err := chosen.check(); err != nil {
		return false, fmt.Errorf("is an %w", err)
	}
	widens, *mode = chosen.wider(*mode), chosen
	return widens, nil
}

func patterns(name, doc string, exception bool, field func(*Policy, *document) (*[]Pattern, []string)) key {
	get := func(p *Policy) []Pattern { all, _ := field(p, &document{}); return *all }
	return key{name: name, kind: listKind, doc: doc + ", in gitignore syntax", adds: true,
		set: func(p *Policy, f *file) (widens bool, _ error) {
			all, globs := field(p, &f.document)
			*all = slices.Clip(*all)
			for _, glob := range globs {
				glob = strings.TrimSpace(glob)
				if rest, ok := strings.CutPrefix(glob, "./"); ok {
					glob = "/" + rest
				}
				*all, widens = append(*all, Pattern{Dir: f.dir, Glob: glob}), widens || exception || strings.HasPrefix(glob, "!")
			}
			return widens, nil
		},
		check: func(p *Policy) (err error) {
			for _, pattern := range get(p) {
				err = cmp.Or(err, checkGlob(pattern.Glob))
			}
			return err
		},
		show: func(p *Policy) string {
			var globs []string
			for _, pattern := range get(p) {
				globs = append(globs, pattern.Glob)
			}
			return list(globs)
		}}
}

// Each of these would match nothing, and so hide nothing, without a word.
var deadGlob = regexp.MustCompile(`^$|^[#~]|^!?/*$|[\r\n]|//|(^|/)\.\.?(/|$)|\\[\w.]|\\$|\{.*,.*\}`)

func checkGlob(glob string) error {
	return require(!deadGlob.MatchString(glob) && doublestar.ValidatePattern(strings.NewReplacer("{", "", "}", "").Replace(glob)),
		`has %q, which can match no file; use gitignore syntax, with forward slashes and no braces, such as "secrets/" or "*.sql"`, glob)
}

// wholeList makes a list that replaces the earlier one. Unless it is empty, it takes trust.
func wholeList(name, doc string, field func(*Policy, *document) (*[]string, []string), check func(string) error) key {
	get := func(p *Policy) []string { all, _ := field(p, &document{}); return *all }
	return key{name: name, kind: listKind, doc: doc,
		set: func(p *Policy, f *file) (bool, error) {
			all, values := field(p, &f.document)
			*all = nil
			for _, value := range values {
				*all = append(*all, strings.TrimSpace(value))
			}
			if strings.HasPrefix(name, "image.") {
				p.Image.Dir = f.dir
				return true, nil
			}
			return len(values) > 0, nil
		},
		check: func(p *Policy) (err error) {
			for _, value := range get(p) {
				err = cmp.Or(err, require(value != "", "has an empty entry%s; remove it", ""), check(value))
			}
			return err
		},
		show: func(p *Policy) string { return list(get(p)) }}
}

type number interface{ ~int | ~int64 | ~float64 }

// limit makes a number that takes trust to raise. An optional one is 0 until a file sets it.
func limit[N number](name, doc string, kind kind, least N, optional bool, field func(*Limits) *N, parse func(*document) (N, error), show func(N) string) key {
	tooLow := fmt.Errorf("must be at least %s", show(least))
	usable := func(value N) bool { return value >= least && !math.IsInf(float64(value), 0) }
	return key{name: name, kind: kind, doc: doc,
		set: func(p *Policy, f *file) (widens bool, _ error) {
			value, err := parse(&f.document)
			if err == nil && !usable(value) {
				err = tooLow
			}
			current := field(&p.Limits)
			widens, *current = *current != 0 && value > *current, value
			return widens, err
		},
		check: func(p *Policy) error {
			if value := *field(&p.Limits); !usable(value) && (!optional || value != 0) {
				return tooLow
			}
			return nil
		},
		show: func(p *Policy) string {
			if value := *field(&p.Limits); value != 0 {
				return show(value)
			}
			return `"none"`
		}}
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
	return strconv.Quote(units.CustomSize("%.10g%s", float64(size), 1024, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}))
}
func showDuration(d time.Duration) string { return strconv.Quote(d.String()) }
func showNumber[N number](n N) string     { return strconv.FormatFloat(float64(n), 'f', -1, 64) }

func list(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
