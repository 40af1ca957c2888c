package box

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
)

// abort gives up a call once its script has run. What it wrote must be on record all the same.
func (p *play) abort() {
	p.act(false, func(script string) Files {
		p.note("abort")
		ctx, abort := context.WithCancel(p.t.Context())
		defer abort()
		ran := writerFunc(func(output []byte) (int, error) {
			abort()
			return len(output), nil
		})
		_, err := p.Exec(ctx, Command{Args: []string{"bash", "-c", Guard + "(" + script + ") >/dev/null 2>&1; echo; sleep 60"}, Stdout: ran})
		Fails(p.t, err, "canceled")
		return p.view("true", true)
	})
}

// fullDisk has the layer refuse all content during a call. Either the call says so, or it needed none. The next call catches up.
func (p *play) fullDisk() {
	p.act(false, func(script string) Files {
		p.note("the disk is full")
		objects := p.layer.Dir + "/objects"
		before := p.project()
		Check(p.t, os.Rename(objects, objects+"-away"))
		report := p.sh("echo " + p.line("delegate") + " > probe; (" + script + ") >/dev/null 2>&1; echo again >> probe")
		Contains(p.t, report, "could not be recorded")
		Equal(p.t, p.project(), before)
		Check(p.t, os.Rename(objects+"-away", objects))
		return p.view("rm probe", false)
	})
}

// twoTries forks the changes twice, and keeps the first fork. What the second does must not show in it.
func (p *play) twoTries() {
	p.settle()
	p.note("two tries")
	var forks []changes.Layer
	for number := range 2 {
		forks = append(forks, Must(p.layers.Fork(p.dir, p.layer, changes.TryID{Delegation: int64(len(p.steps)), Number: number + 1}))(p.t))
	}
	p.layer.PassOutputTo(forks[0])
	Check(p.t, p.layers.Keep(forks[0]))
	p.layer = forks[1]
	other := open(p.t, p.dir, p.options...)
	other.sh(p.script(p.project()) + "; echo " + p.line("loser") + " > lost")
	Check(p.t, other.Close())
	Contains(p.t, p.staged.review().Diff(), "+loser-")
	p.layer = Must(p.layers.Kept())(p.t)
	Lacks(p.t, p.staged.review().Diff(), "loser-")
}

// runReadWrite holds mode read-write to two invariants. After each call the project has what the delegate sees,
// and undoing all of it loses no line of the user's.
func (p *play) runReadWrite() {
	defer p.explainFailure()
	original := p.project()
	for i := 0; i < 12 && !p.t.Failed(); i++ {
		p.followUpReadWrite()
		switch p.random.IntN(8) {
		case 0:
			p.end()
		case 1:
			line := p.line("user")
			p.note("user: " + line)
			Put(p.t, p.dir, Files{line: line + "\n"})
			original[line] = line + "\n"
		case 2:
			script := p.script(p.project())
			p.note("killed: " + script)
			p.view(script, true)
			Check(p.t, p.link.Close())
			Check(p.t, p.Close())
			p.running = false
		default:
			script := p.script(p.project())
			p.note("delegate: " + script)
			view := p.view(script, false)
			// A link that leads through a broken one is not written.
			if !strings.Contains(p.told(), "not written") {
				Equal(p.t, p.project(), view)
			}
		}
	}
	p.followUpReadWrite()
	p.end()
	for p.layers.Applies() > 0 && !p.t.Failed() {
		p.note(fmt.Sprint("undo ", Must(p.layers.Undo())(p.t)))
	}
	Equal(p.t, p.project(), original)
}

func (p *play) followUpReadWrite() {
	if !p.running {
		p.note("follow-up")
		p.testBox = open(p.t, p.dir, p.options...)
		p.ok("true")
		p.running = true
	}
}
