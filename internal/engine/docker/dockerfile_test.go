package docker

import (
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestSyntaxLineIsDroppedInEachOfItsForms(t *testing.T) {
	for source, want := range map[string]string{
		"# syntax=a\nFROM b":                "#\nFROM b",
		"#escape=`\n#SYNTAX = a\nFROM b":    "#escape=`\n#\nFROM b",
		"\uFEFF#syntax=a\r\n#escape=`\r\nX": "#escape=`\r\n#\nX",
		"#!/bin/build\n# syntax=a\nFROM b":  "#!/bin/build\n#\nFROM b",
		"# syntax=a":                        "#\n",
		`{"syntax": "a"}`:                   `{"syntax": "a"}`,
	} {
		Equal(t, withoutSyntaxLine(source), want)
	}
}
