package pattern

import (
	"os"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

func TestEverySpellingOfANameMatches(t *testing.T) {
	l := For("/project", []policy.Pattern{{Glob: "Café/"}, {Glob: "*.key"}, {Glob: "!public.key"}})
	for file, want := range map[string]bool{"CAFE\u0301/menu": true, "a/b.KEY": true, "a/public.key": false, "cafe/menu": false} {
		Equal(t, l.Covers(file, false), want)
	}
	Equal(t, l.Match("a", "café", true), true)
	Equal(t, l.Match("a", "café", false), false)
	Equal(t, For("/project", nil).Covers("b.key", false), false)
}

func TestPatternStartsAtItsOwnDirectory(t *testing.T) {
	l := For("/project/web", []policy.Pattern{{Dir: "/project", Glob: "/web/private"}, {Dir: "/project/api", Glob: "notes"}})
	Equal(t, l.Covers("private/a", false), true)
	Equal(t, l.Covers("web/private", false), false)
	Equal(t, l.Covers("notes", false), false)
}

func TestAbsolutePathMayLeadThroughALink(t *testing.T) {
	dir := Dir(t, Files{"real[1]/data/a": ""})
	Check(t, os.Symlink("real[1]", dir+"/link"))
	l := For(dir+"/real[1]", []policy.Pattern{{Glob: dir + "/link/data/*.db"}})
	Equal(t, l.Covers("data/users.db", false), true)
	Equal(t, l.Covers("users.db", false), false)
}

func TestDescriptionIsTheSameWhereverTheTreeLies(t *testing.T) {
	describe := func(root, glob string) string { return For(root, []policy.Pattern{{Glob: glob}}).FromRoot() }
	Equal(t, describe("/one", "/secret"), describe("/two", "/secret"))
	Equal(t, describe("/one", "/secret") == describe("/one", "/other"), false)
}
