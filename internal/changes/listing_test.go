package changes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

func TestACacheThatIgnoresItselfIsLeftOut(t *testing.T) {
	w := startWork(t, Repo(t, Files{"kept/old": "1\n"}))
	w.call(
		write(".pytest_cache/.gitignore", "# Made by a tool.\r\n*\r\n"), write(".pytest_cache/v/cache/nodeids", "[]\n"),
		write("target/CACHEDIR.TAG", cacheSignature+"\n"), symlink("target/python", "/usr/bin/python"),
		write("logs/.gitignore", "*\n!.gitignore\n"), write("fixture/CACHEDIR.TAG", "no signature\n"),
		write("kept/.gitignore", "*\n"), write("kept/old", "2\n"),
	)
	Equal(t, w.lines(), []string{
		"?? fixture/CACHEDIR.TAG", " M kept/old", "?? logs/.gitignore", "!! .pytest_cache/ (ignored)", "!! kept/ (ignored)", "!! target/ (ignored)",
	})
	Equal(t, w.apply().Applied, []wire.Path{"fixture/CACHEDIR.TAG", "kept/old", "logs/.gitignore"})
	Equal(t, w.Unapplied(), false)
}

func TestEveryFileOfALargeMoveIsARename(t *testing.T) {
	for _, kind := range []string{"same names", "new names", "files alike"} {
		files := Files{}
		var actions []action
		for i := range 150 {
			var body strings.Builder
			for line := range 200 {
				if kind == "files alike" {
					fmt.Fprintf(&body, "line %d of any file\n", line)
				} else {
					fmt.Fprintf(&body, "line %d of file %d\n", line, i)
				}
			}
			from, to := fmt.Sprintf("old/%d.go", i), fmt.Sprintf("new/%d.go", i)
			if kind != "same names" {
				to = fmt.Sprintf("new/%d_.go", 1000-i)
			}
			files[from] = "package old\n" + body.String()
			actions = append(actions, remove(from), write(to, "package new\n"+body.String()))
		}
		w := startWork(t, Dir(t, files))
		w.call(actions...)
		Contains(t, kind+w.review().Totals(), kind+"150 files changed, +150 -150")
		Equal(t, len(w.review().DiffWithoutRepeats()) < 4000, true)
	}
}

func TestPathsTakeGlobs(t *testing.T) {
	w := startWork(t, Dir(t, nil))
	w.call(write("a.go", "1"), write("src/b.go", "2"), write("src/deep/c.go", "3"), write("app/[id]/page", "4"), write("app/i/page", "5"))
	for glob, want := range map[string]string{
		"*.go": "a.go src/b.go src/deep/c.go", "src/*.go": "src/b.go", "src/**/*.go": "src/b.go src/deep/c.go",
		"app/[id]": "app/[id]/page", "app/*": "app/[id]/page app/i/page", w.project + "/s?c/d*": "src/deep/c.go",
	} {
		Equal(t, strings.ReplaceAll(strings.Join(w.lines(glob), " "), "?? ", ""), want)
	}
	_, err := w.Review([]string{"*.py"})
	Fails(t, err, `no change at "*.py"`)
}

func TestAProtectedFileNeedsAgreementToJustThatContent(t *testing.T) {
	const workflow = ".github/workflows/ci.yml"
	w := startWork(t, Dir(t, nil))
	w.call(write(workflow, "seen\n"), write(".GIT/config", "x\n"), symlink(".vscode/out", "/etc"))
	Contains(t, w.review().ProtectedDiff(), "+seen")
	Equal(t, len(w.review().Protected), 1)
	Equal(t, w.review().Diff(), "")
	Equal(t, len(Must(w.ProtectedAt([]string{".github", "*.yml", ".GIT/config", ".vscode/out"}))(t)), 0)
	Equal(t, len(w.apply(workflow).Applied), 0)

	agreed := Chosen{Layer: w.Layer, Choice: Choice{Paths: []string{workflow}, Protected: Must(w.ProtectedAt([]string{workflow}))(t)}}
	w.call(write(workflow, "unseen\n"))
	Equal(t, len(Must(ApplyAll(agreed))(t)[0].Applied), 0)
	w.call(write(workflow, "seen\n"))
	Check(t, w.MarkShown(w.review().Revision))
	Must(ApplyAll(agreed))(t)
	w.holds(Files{workflow: "seen\n"})
}

func TestASetIsWrittenWholeOrNotAtAll(t *testing.T) {
	w := startWork(t, Dir(t, Files{"f": fiveLines}))
	other := &work{Layer: Must(named(w.env, "other"))(t), t: t, project: w.project}
	Check(t, other.Create(w.project))
	other.recorder = other.Recorder(nil)
	other.startedAt(time.Now().Add(time.Hour))
	w.call(write("f", topEdited), write("new", "x\n"))
	other.call(write("f", "overlaps\n"))
	_, err := ApplyAll(Chosen{Layer: w.Layer}, Chosen{Layer: other.Layer})
	Fails(t, err, "conflict")
	w.holds(Files{"f": fiveLines})
	Equal(t, len(w.review().Files), 2)

	// This is all that a process leaves which dies after the first layer.
	Check(t, inTurn(w.env, func(markers string) error {
		Put(t, markers, Files{setPrefix + "x": string(jsonx.Raw([]string{w.Dir, other.Dir}))})
		return w.transactInTurn(markers, false, w.applying(Choice{}, setPrefix+"x", new(Result)))
	}))
	w.holds(Files{"f": topEdited, "new": "x\n"})
	Check(t, Recover(w.env))
	w.holds(Files{"f": fiveLines})
	Equal(t, len(w.review().Files), 2)
}

func TestStat(t *testing.T) {
	w := startWork(t, Dir(t, Files{"f": fiveLines}))
	w.call(write("f", topEdited), write("longer", strings.Repeat("x\n", 100)), write("z.png", "\x00\x01\x02"))
	Equal(t, w.review().Stat(24), " f      |   2 +-\n longer | 100 ++++++++++\n z.png  | Bin\n 3 files changed, +101 -1\n")
}
