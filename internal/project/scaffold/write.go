package scaffold

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/text"
)

// lineWidth is where a list is broken into lines.
const lineWidth = 100

// A document is a policy's text as it is being written.
type document struct{ strings.Builder }

// key adds one with a comment above it, unless its value is empty.
func (d *document) key(name, value, comment string) {
	if value != `""` && value != "[]" {
		fmt.Fprintf(d, "# %s\n%s = %s\n", comment, name, value)
	}
}

func (p *plan) String() string {
	var d document
	d.WriteString("# What a delegate may do in this project. `paddock policy show` lists every key.\n\n")
	d.key("verify", tomlString(p.Verify), "Paddock runs this after a delegate has changed files. Try it with `paddock verify`.")
	if p.Verify == "" {
		d.WriteString("# The command that runs your tests:\n# verify = \"make test\"\n")
	}
	d.key("verify_reports", tomlList(p.reports), "It reads each test's result from these files.")
	d.key("install", tomlString(p.install), "It runs this first if the delegate has changed a manifest or a lock file.")
	d.WriteString("# Secrets such as .env are hidden already. Add yours:\n# hide = [\"secrets/\"]\n")
	p.writeImage(&d)
	if len(p.Env) > 0 {
		d.WriteString("\n[env]\n")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		fmt.Fprintf(&d, "%s = %s\n", name, tomlString(p.Env[name]))
	}
	if len(p.Setup) > 0 {
		d.WriteString("\n# Room for a compiler and a whole suite.\n[limits]\n")
		d.WriteString("memory = \"4GiB\"\npids = 2048\ncommand_timeout = \"10m\"\n")
	}
	for _, s := range p.services {
		s.write(&d)
	}
	d.WriteString("\n[network]\n")
	if p.install != "" {
		d.key("packages", "true", "A delegate can download from the project's package registries. It cannot upload.")
	}
	d.WriteString("# There is no other network, unless you list hosts:\n# allow = [\"docs.example.com\"]\n")
	return d.String()
}

func (p *plan) writeImage(d *document) {
	d.WriteString("\n[image]\n")
	switch {
	case p.devcontainer != "":
		d.key("devcontainer", tomlString(p.devcontainer), "Only its image or build counts: not its features, mounts or commands.")
	case p.image != "":
		d.key("name", tomlString(p.image), "Any Linux image.")
	default:
		d.WriteString("# The default has bash, git and Python. Any Linux image works:\n# name = \"debian:bookworm\"\n")
	}
	d.key("toolchains", tomlList(p.toolchains), "The tools of these images are added to it.")
	d.key("setup", tomlList(p.Setup), "These run once, with the network, when the image is built.")
	d.key("inputs", tomlList(p.Inputs), "The image is built from these files, and again when they change.")
	if p.Sources {
		d.key("sources", "true", "Setup can read the project's other files too. The tests never see that copy.")
	}
	d.key("caches", tomlList(p.Caches), "Filled already, and private to each session. A relative one stands in for yours.")
}

// KnownFailures returns the policy's key of that name, with its comment.
func KnownFailures(tests []string) string {
	var d document
	d.key("known_failures", tomlList(tests), "These tests fail in the sandbox, and do not count for a verdict.")
	return d.String()
}

// WithKnownFailures adds that key to a policy that init wrote, above its first table.
func WithKnownFailures(content string, tests []string) string {
	at := strings.Index(content+"\n[", "\n[")
	return strings.TrimRight(content[:at], "\r\n") + "\n" + KnownFailures(tests) + content[at:]
}

// tripleQuote encloses a string in which nothing is an escape.
const tripleQuote = "'''"

// tomlString spares a command its backslashes where it can.
func tomlString(value string) string {
	value = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text.Clean(value))
	if strings.ContainsAny(value, `"\`) && !strings.Contains(value, tripleQuote) && !strings.Contains(value, "\n") {
		return tripleQuote + value + tripleQuote
	}
	return strconv.Quote(value)
}

func tomlList(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = tomlString(value)
	}
	if line := strings.Join(quoted, ", "); len(line) < lineWidth {
		return "[" + line + "]"
	}
	return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
}

// relative keeps a path from being taken for an option.
func relative(name string) string {
	if strings.HasPrefix(name, "-") {
		return "./" + name
	}
	return name
}

// shellLine returns a command with those words.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// each returns the words, quoted and once each, with a space and a flag in front of every one.
func each(flag string, words []string) string {
	var all strings.Builder
	for _, word := range unique(words) {
		all.WriteString(" " + flag + text.ShellWord(word))
	}
	return all.String()
}
