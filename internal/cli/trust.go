package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

func (a *app) trustPolicy(p config.Proposal, yes bool) error {
	if !p.NeedsTrust() && len(p.Changed)+len(p.ChangedSources) == 0 {
		fmt.Fprintln(a.out, "Nothing here needs more trust.")
		return nil
	}
	a.printNeeds(p)
	for _, file := range p.Changed {
		fmt.Fprintf(a.log, "A delegate changed %s, from which the image is then built, with the network.\n", text.Line(file, 500))
	}
	for _, file := range p.ChangedSources {
		fmt.Fprintf(a.log, "A delegate changed %s, which the image's next build gets.\n", text.Line(file, 500))
	}
	if !yes && !isTerminal(os.Stdin) {
		return usage(errors.New("nothing was trusted: there is no terminal to ask on; pass --yes if you mean it"))
	}
	if !yes && !a.confirm("Allow this?") {
		return errors.New("nothing was trusted")
	}
	return a.grant(p)
}

func (a *app) grant(p config.Proposal) error {
	if err := p.Grant(); err != nil {
		return err
	}
	fmt.Fprintln(a.out, "Trusted.")
	return nil
}

// printNeeds lists what the user would allow by trusting the project, apart from what they have allowed before.
func (a *app) printNeeds(p config.Proposal) {
	for _, widenings := range p.Untrusted {
		for _, line := range describeWidenings(widenings, p.Earlier(widenings[0].File)) {
			fmt.Fprintln(a.log, line)
		}
	}
	builds := p.Policy.Image.Dockerfile != "" || len(p.Policy.Image.Setup) > 0
	if builds && len(p.Untrusted) > 0 {
		fmt.Fprintln(a.log, "The image's build has the network, outside the allowlist.")
	}
}

// describeWidenings compares those of one file with the values that the user has trusted in it.
func describeWidenings(widenings []policy.Widening, earlier map[string]string) (lines []string) {
	heading := widenings[0].File + " widens the sandbox:"
	if len(earlier) > 0 {
		heading = widenings[0].File + " has changed since you trusted it:"
	}
	lines = []string{heading}
	gone := maps.Clone(earlier)
	for _, w := range widenings {
		old, wasTrusted := earlier[w.Key]
		delete(gone, w.Key)
		if !wasTrusted {
			lines = append(lines, fmt.Sprintf("  line %d: %s = %s", w.Line, w.Key, w.Value))
		} else if old != w.Value {
			lines = append(lines, fmt.Sprintf("  line %d: %s", w.Line, w.Key))
			lines = append(lines, describeDifference(old, w.Value)...)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		lines = append(lines, "  no longer: "+key)
	}
	return lines
}

// describeDifference shows the entries that a list or a table has lost and gained, or else both values.
func describeDifference(old, now string) (lines []string) {
	before := entriesOf(old)
	after := entriesOf(now)
	for _, entry := range before {
		if !slices.Contains(after, entry) {
			lines = append(lines, "    - "+entry)
		}
	}
	for _, entry := range after {
		if !slices.Contains(before, entry) {
			lines = append(lines, "    + "+entry)
		}
	}
	// The order of commands matters too.
	if len(lines) == 0 {
		return []string{"    - " + old, "    + " + now}
	}
	return lines
}

// entriesOf takes a list or a table apart, as `policy show` prints it. Any other value is its own only entry.
func entriesOf(value string) (entries []string) {
	if !strings.HasPrefix(value, "[") && !strings.HasPrefix(value, "{") {
		return []string{value}
	}
	inner := value[1 : len(value)-1]
	start := 0
	depth := 0
	isQuoted := false
	for at := 0; at < len(inner); at++ {
		switch c := inner[at]; {
		case c == '\\':
			at++
		case c == '"':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		case c == ',' && depth == 0:
			entries = append(entries, strings.TrimSpace(inner[start:at]))
			start = at + 1
		}
	}
	return append(entries, strings.TrimSpace(inner[start:]))
}
