package mine

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/eval/repotask"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestStatementOfAMergeIsThatOfItsBranch(t *testing.T) {
	c := candidate{
		commit: commit{id: "0123456789ab", parents: []string{"parent"}, message: "Merge pull request #7 from a/b\n\nRound prices"},
		branch: []commit{{message: "Round prices\n\nTo whole cents.\n\nSigned-off-by: A <a@example.com>"}},
	}
	entry := c.entry()
	Equal(t, entry.Prompt, "Round prices\n\nTo whole cents.")
	Equal(t, entry.Name, "round-prices-01234567")
	Equal(t, entry.Revision, "parent")
}

func TestSomeCandidatesAreDroppedWithoutARun(t *testing.T) {
	byBot := commit{author: "dependabot[bot] <bot@example.com>"}
	Equal(t, (&candidate{commit: byBot}).objection(), ByABot)
	Equal(t, (&candidate{branch: []commit{byBot}}).objection(), ByABot)
	Equal(t, (&candidate{commit: byBot, branch: []commit{{author: "A <a@example.com>"}}}).objection(), "")
	Equal(t, (&candidate{commit: commit{message: `Revert "Round prices"`}}).objection(), Revert)
	Equal(t, (&candidate{code: make([]string, maxFiles), tests: []string{"a"}}).objection(), TooLarge)
}

func TestStatementThatCannotBeWorkedFromIsMarked(t *testing.T) {
	Equal(t, notesOn("Fix it", nil), []string{"the statement is too thin"})
	Equal(t, notesOn("Add roundCents, which rounds a price to whole cents", []string{"roundCents", "maxPrice"}),
		[]string{"the tests need a name that the statement does not give: maxPrice"})
}

func TestNotebookForgetsOneFileOnly(t *testing.T) {
	n := &notebook{dir: Dir(t, nil)}
	Check(t, n.write("abc", note{rejection: rejection{Reason: Flaky}, WrittenTo: []string{"a.toml", "b.toml"}}))
	Check(t, n.forget("a.toml"))
	Equal(t, n.read("abc"), note{rejection: rejection{Reason: Flaky}, WrittenTo: []string{"b.toml"}})
	Equal(t, n.read("unknown"), note{})
}

func TestTasksAreAddedAfterWhatTheUserWrote(t *testing.T) {
	dir := Dir(t, Files{"own.toml": "# mine\n"})
	for file, start := range map[string]string{"own.toml": "# mine\n", "new.toml": heading} {
		Check(t, appendTask(dir+"/"+file, repotask.Entry{Name: "first"}))
		content := string(Must(os.ReadFile(dir + "/" + file))(t))
		Equal(t, strings.HasPrefix(content, start+"\n[[tasks]]\nname = 'first'"), true)
	}
}
