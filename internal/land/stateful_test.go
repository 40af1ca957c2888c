package land

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// TestLandingAgainstAModel plays seeded sequences of sessions, sets, branches, hunks, undos and a user's edits,
// and kills some applies at a random moment. PADDOCK_TEST_SEEDS=FROM-TO chooses the seeds. After each step:
//
//   - Each line that a delegate or the user has written is in the project, on the branch or still staged.
//   - No test fails in the project or on the branch, since nothing asks for that.
//   - The branch has no line of the user's that is not committed, and git finds no fault.
func TestLandingAgainstAModel(t *testing.T) {
	first, last, _ := strings.Cut(cmp.Or(os.Getenv("PADDOCK_TEST_SEEDS"), "1-12"), "-")
	for seed := Must(strconv.Atoi(first))(t); seed <= Must(strconv.Atoi(last))(t); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := &play{random: rand.New(rand.NewPCG(uint64(seed), 28)), lines: map[string]string{}}
			p.world = newWorld(t, Files{"a": numbered(nil), "b": numbered(nil), "lib": "def f0\n", "app": "use f0\n"})
			p.run()
		})
	}
}

type play struct {
	*world
	random *rand.Rand
	ids    []string
	// lines has each line that must not be lost, with its session, or "" for the user.
	lines map[string]string
	count int
	steps []string
}

func (p *play) run() {
	defer func() {
		if p.t.Failed() {
			p.t.Logf("after:\n%s", strings.Join(p.steps, "\n"))
		}
	}()
	actions := []func(){p.delegate, p.delegate, p.delegate, p.user, p.applySet, p.applySet, p.applyHunks, p.kill, p.kill, p.undo}
	for i := 0; i < 20 && !p.t.Failed(); i++ {
		if i < 4 {
			p.delegate()
			continue
		}
		actions[p.random.IntN(len(actions))]()
		p.check()
	}
}

func (p *play) note(format string, values ...any) {
	p.steps = append(p.steps, fmt.Sprintf(format, values...))
}

// insert adds a new line to a file, at a random place.
func (p *play) insert(content, author string) string {
	p.count++
	line := fmt.Sprintf("%s-%d\n", cmp.Or(author, "user"), p.count)
	p.lines[line] = author
	lines := slices.Collect(strings.Lines(content))
	return strings.Join(slices.Insert(lines, p.random.IntN(len(lines)+1), line), "")
}

// delegate makes a session that passes on its own: it renames the function, calls it, or only adds lines.
func (p *play) delegate() {
	id := fmt.Sprint("s", len(p.ids))
	p.ids = append(p.ids, id)
	project := filesIn(p.dir)
	name := strings.TrimPrefix(project["lib"], "def ")
	file := []string{"a", "b"}[p.random.IntN(2)]
	files := Files{file: p.insert(p.insert(project[file], id), id)}
	switch p.random.IntN(3) {
	case 0:
		for file, content := range project {
			if strings.HasSuffix(content, " "+name) {
				files[file] = strings.Replace(content, name, "f"+id+"\n", 1)
			}
		}
	case 1:
		files["caller-"+id] = "use " + name
	}
	p.note("%s changes %v", id, slices.Sorted(maps.Keys(files)))
	p.stage(id, files)
}

func (p *play) user() {
	p.note("the user edits")
	Put(p.t, p.dir, Files{"a": p.insert(filesIn(p.dir)["a"], "")})
}

func (p *play) someSet() Request {
	ids := slices.Clone(p.ids)
	p.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return onto([]string{"", "landed"}[p.random.IntN(2)], ids[:1+p.random.IntN(min(len(ids), 5))]...)
}

func (p *play) applySet() {
	request := p.someSet()
	before := filesIn(p.dir)
	for _, chosen := range request.Sessions {
		p.staged(chosen.SessionID)
	}
	landing := p.land(request)
	p.note("apply %v: %v", request, landing.Err())
	if request.Branch != "" || len(landing.Landed) == 0 {
		Equal(p.t, filesIn(p.dir), before)
	}
}

func (p *play) staged(id string) Review {
	return Must(p.Review(p.t.Context(), Selection{SessionID: id}, FromStart))(p.t)
}

func (p *play) applyHunks() {
	request := p.someSet()
	request.Sessions = request.Sessions[:1]
	picks := []changes.Pick{}
	for _, change := range p.staged(request.Sessions[0].SessionID).Files {
		var hunks []patch.Hunk
		for _, hunk := range change.Hunks() {
			hunks = append(hunks, slices.DeleteFunc(hunk.Split(), func(patch.Hunk) bool { return p.random.IntN(3) == 0 })...)
		}
		if len(hunks) > 0 {
			picks = append(picks, change.Pick(hunks))
		}
	}
	request.Sessions[0].Picks = picks
	p.note("hunks of %s onto %q: %v", request.Sessions[0].SessionID, request.Branch, p.land(request).Err())
}

// undo asks for whatever that breaks, so the user takes it no further if it does.
func (p *play) undo() {
	id := p.ids[p.random.IntN(len(p.ids))]
	undone, err := p.Undo(p.t.Context(), id)
	p.note("undo %s: %v", id, err)
	if err == nil && len(p.broken()) > 0 {
		p.staged(id)
		request := onto(undone[0].Branch, id)
		request.NoVerify = true
		if landing := p.land(request); len(p.broken()) > 0 {
			p.t.Skip("the undo has broken a test:", landing.Err())
		}
	}
}

// An order is what the process that is killed does.
type order struct {
	Dir, State, Config, Branch string
	IDs                        []string
}

// kill has another process apply a set, and ends it soon after it has begun to write.
func (p *play) kill() {
	request := p.someSet()
	asked := order{Dir: p.dir, State: p.state, Config: p.config, Branch: request.Branch}
	for _, chosen := range request.Sessions {
		p.staged(chosen.SessionID)
		asked.IDs = append(asked.IDs, chosen.SessionID)
	}
	child := exec.CommandContext(p.t.Context(), os.Args[0], "-test.run=^TestApplyUntilKilled$", "--", string(jsonx.Raw(asked)))
	child.Env = append(os.Environ(), "TMPDIR="+p.t.TempDir())
	output := Must(child.StdoutPipe())(p.t)
	Check(p.t, child.Start())
	_, _ = output.Read(make([]byte, 1))
	time.Sleep(time.Duration(p.random.IntN(30_000)) * time.Microsecond)
	_ = child.Process.Kill()
	p.note("killed %v: %v", request, child.Wait())
	Check(p.t, changes.Recover(p.Host.Env))
	// Git, too, leaves its lock to the user.
	Check(p.t, os.RemoveAll(p.dir+"/.git/refs/heads/landed.lock"))
}

// TestApplyUntilKilled is the other process of kill. It says when it is about to write.
func TestApplyUntilKilled(t *testing.T) {
	asked, err := jsonx.Strict[order]([]byte(flag.Arg(0)))
	if err != nil {
		t.Skip("only TestLandingAgainstAModel starts this")
	}
	w := openWorld(t, asked.Dir, asked.State, asked.Config)
	request := onto(asked.Branch, asked.IDs...)
	q := Must(w.enqueue(t.Context(), request))(t)
	Must(q.read(true))(t)
	all, landing, err := q.decide(t.Context())
	Check(t, err)
	fmt.Print("writing")
	if len(all.members) > 0 {
		Must(q.write(t.Context(), all, landing))(t)
	}
}

func (p *play) branchFiles() Files {
	if p.git("branch --list landed") == "" {
		return nil
	}
	return p.on("landed")
}

func (p *play) broken() []string {
	return append(failing(filesIn(p.dir)), failing(p.branchFiles())...)
}

func (p *play) check() {
	Equal(p.t, p.broken(), nil)
	project, branch := fmt.Sprint(filesIn(p.dir)), fmt.Sprint(p.branchFiles())
	for line, id := range p.lines {
		if id == "" {
			Contains(p.t, project, line)
			Lacks(p.t, branch, line)
		} else {
			Contains(p.t, project+branch+fmt.Sprint(p.layer(id).Texts()), line)
		}
	}
	Equal(p.t, strings.Contains(p.git("fsck --strict --no-dangling --no-progress"), "error"), false)
}
