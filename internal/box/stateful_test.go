package box

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// TestStagingAgainstAModel plays seeded sequences of a delegate's, a user's and a reviewer's actions, and holds
// each outcome to stagingModel. PADDOCK_TEST_SEEDS=FROM-TO chooses the seeds, of which each is played on every staging.
// Every fourth is played in mode read-write.
func TestStagingAgainstAModel(t *testing.T) {
	first, last, _ := strings.Cut(cmp.Or(os.Getenv("PADDOCK_TEST_SEEDS"), "1-12"), "-")
	t.Parallel()
	for seed := Must(strconv.Atoi(first))(t); seed <= Must(strconv.Atoi(last))(t); seed++ {
		for _, method := range stagings() {
			t.Run(fmt.Sprint(method, "-", seed), func(t *testing.T) {
				t.Parallel()
				if seed%4 == 0 {
					newPlay(t, method, seed, openReadWrite).runReadWrite()
				} else {
					newPlay(t, method, seed, func(t testing.TB, dir, method string) *staged { return openStaged(t, dir, method) }).run()
				}
			})
		}
	}
}

// A play is one sequence: the real project and layer, beside the model of them.
type play struct {
	*staged
	t      *testing.T
	random *rand.Rand
	model  *stagingModel
	method string
	layers changes.Layers
	// running is set while a delegation has a sandbox, and killed if the last one ended without being recorded.
	running, killed bool
	// freshGit is set if the next delegation must have the project's own commit.
	freshGit bool
	lines    int
	steps    []string
}

func newPlay(t *testing.T, method string, seed int, open func(t testing.TB, dir, method string) *staged) *play {
	p := &play{t: t, method: method, random: rand.New(rand.NewPCG(uint64(seed), 3))}
	files := Files{".gitignore": "/out/\n"}
	for _, file := range []string{"a/a/a", "a/a/b", "a/b", "b/a/c", "b/c", "c"} {
		files[file] = p.text("user", 8)
	}
	dir := Repo(t, files)
	Host(t, dir, "sh", "-ec", "git checkout -qb side; git rm -qr a; echo "+p.line("user")+" >> c; git commit -qam side; git checkout -q main")
	Put(t, dir, Files{"a/c": p.text("user", 8), "b/c": files["b/c"] + p.text("user", 1)})
	p.model = newStagingModel(t)
	p.staged = open(t, dir, method)
	p.layers = changes.LayersAt(testHost.Env, p.layer.Dir)
	p.begin()
	return p
}

func (p *play) run() {
	defer p.explainFailure()
	actions := []func(){
		p.delegate, p.delegate, p.delegate, p.delegate, p.delegate, p.delegate,
		p.user, p.user, p.user, p.end, p.kill, p.review, p.apply, p.apply, p.undo,
		p.abort, p.fullDisk, p.twoTries,
	}
	p.delegate()
	for i := 0; i < 14 && !p.t.Failed(); i++ {
		actions[p.random.IntN(len(actions))]()
	}
	if !p.t.Failed() {
		p.note("review and apply all")
		p.settle()
		p.reviewOf(nil)
		p.applyOf(nil)
	}
}

func (p *play) explainFailure() {
	if p.t.Failed() {
		p.t.Logf("after:\n%s", strings.Join(p.steps, "\n"))
	}
}

func (p *play) note(step string) { p.steps = append(p.steps, step) }

// line returns a word that no other line has.
func (p *play) line(author string) string {
	p.lines++
	return fmt.Sprint(author, "-", p.lines)
}

func (p *play) text(author string, lines int) (text string) {
	for range lines {
		text += p.line(author) + "\n"
	}
	return text
}

func (p *play) pick(choices ...string) string { return choices[p.random.IntN(len(choices))] }

// path is one of a few, so that actions often meet. Most name a file or a directory that is there.
func (p *play) path(files Files) string {
	if names := sortedKeys(files); p.random.IntN(4) > 0 {
		if file := p.pick(names...); file != ".gitignore" && !strings.HasPrefix(file, "out/") {
			if dir := path.Dir(file); dir != "." && p.random.IntN(4) == 0 {
				return dir
			}
			return file
		}
	}
	return p.anyPath()
}

func (p *play) anyPath() string {
	return path.Join(p.pick("a", "b", "c", "d"), p.pick("", "a", "b", "c"), p.pick("", "", "", "a"))
}

func (p *play) project() Files { return snapshot(p.t, p.dir) }

// view runs a script in the sandbox, and returns the files that it leaves. With killed, nothing records the call.
func (p *play) view(script string, killed bool) Files {
	var archive bytes.Buffer
	args := []string{"bash", "-c", Guard + "(" + script + ") >/dev/null 2>&1; tar -c --hard-dereference --exclude=./.git . 2>/dev/null"}
	if killed {
		Must(p.link.Call(p.t.Context(), link.Exchange{Request: wire.Request{Exec: &wire.Exec{Args: args}}, Stdin: strings.NewReader(""), Stdout: &archive}))(p.t)
	} else {
		Must(p.Exec(p.t.Context(), Command{Args: args, Stdout: &archive}))(p.t)
	}
	files := Files{}
	Check(p.t, wire.Members(&archive, func(header *tar.Header, content io.Reader) error {
		text, err := io.ReadAll(content)
		switch name := path.Clean(header.Name); {
		case header.Typeflag == tar.TypeDir:
		case header.Typeflag == tar.TypeSymlink:
			files[name] = "-> " + header.Linkname
		case header.Mode&0o100 != 0:
			files[name] = "* " + string(text)
		default:
			files[name] = string(text)
		}
		return err
	}))
	return files
}

func (p *play) begin() {
	p.running = true
	p.killed = false
	p.model.begins(p.project(), p.view("true", false))
	if p.freshGit {
		Contains(p.t, p.ok("git rev-parse HEAD"), Host(p.t, p.dir, "git", "rev-parse", "HEAD"))
	}
	p.freshGit = false
}

func (p *play) followUp() {
	if !p.running {
		p.note("follow-up")
		p.testBox = open(p.t, p.dir, p.options...)
		p.begin()
	}
}

func (p *play) script(view Files) string {
	file, other, word := p.path(view), p.anyPath(), p.line("delegate")
	return p.pick(
		"mkdir -p $(dirname "+other+"); echo "+word+" > "+other,
		"test -f "+file+" -a ! -L "+file+" && echo "+word+" > "+file,
		"test -f "+file+" -a ! -L "+file+" && echo "+word+" >> "+file,
		"test ! -L "+file+" && sed -i 5s/.*/"+word+"/ "+file,
		"test ! -L "+file+" && sed -i 5s/.*/"+word+"/ "+file,
		"rm -r "+file, "mv -T "+file+" "+other, "mv -T "+p.pick("a", "b", "a/a")+" "+other, "git mv "+file+" "+other,
		"mkdir -p out; mv "+file+" out/"+word, "mkdir -p out; echo "+word+" > out/build",
		"test -f "+file+" -a ! -L "+file+" && chmod +x "+file, "ln -sT "+word+" "+other,
		"git add -A; git commit -m "+word, "git checkout -- .; git clean -fd", p.pick("git stash -u", "git stash pop", "git checkout side"),
	)
}

func (p *play) delegate() { p.act(false, func(script string) Files { return p.view(script, false) }) }

// act has call run one of the delegate's scripts, and return the files that it leaves.
func (p *play) act(killed bool, call func(script string) Files) {
	p.followUp()
	project := p.project()
	before := p.view("true", false)
	script := p.script(before)
	p.note("delegate: " + script)
	after := call(script)
	// A copy takes the writes of its last call with it.
	if !killed || p.method == workspace.OverlayKind {
		p.model.delegates(before, after)
	}
	// In an overlay a command can write a file again as it was, and nobody knows whether that undid an edit of the user's.
	if p.method == workspace.OverlayKind {
		maps.Copy(p.model.unknown, p.model.contested)
	}
	Equal(p.t, p.project(), project)
}

func (p *play) end() {
	if p.running {
		p.note("end")
		Check(p.t, p.Close())
	}
	p.running = false
}

// kill ends a sandbox in mid-call, as the death of its process would.
func (p *play) kill() {
	p.act(true, func(script string) Files { return p.view(script, true) })
	p.note("kill")
	Check(p.t, p.link.Close())
	Check(p.t, p.Close())
	p.running = false
	p.killed = true
}

// settle does what a session does before a review or an apply.
func (p *play) settle() {
	if p.killed {
		p.followUp()
	}
	p.end()
}

func (p *play) user() {
	before := p.project()
	head := Host(p.t, p.dir, "git", "rev-parse", "HEAD")
	file, other, word := p.path(before), p.anyPath(), p.line("user")
	script := p.pick(
		"test -f "+file+" -a ! -L "+file+" && echo "+word+" >> "+file,
		"test ! -L "+file+" && sed -i 1i"+word+" "+file,
		"test ! -L "+file+" && sed -i 1i"+word+" "+file,
		"mkdir -p $(dirname "+other+") && test ! -L "+other+" && echo "+word+" >> "+other,
		"git checkout -- "+file, "rm -r "+file, "git add -A; git commit -m "+word,
		"git add -A; git commit -m "+word+"; git checkout "+p.pick("main", "side"), "git checkout "+p.pick("main", "side"),
	)
	p.note("user: " + script)
	Host(p.t, p.dir, "sh", "-c", "("+script+") >/dev/null 2>&1; true")
	p.model.userChanges(before, p.project(), p.running || p.killed)
	p.freshGit = !p.running && (p.freshGit || head != Host(p.t, p.dir, "git", "rev-parse", "HEAD"))
}

// some returns the path of one change, or nil for all.
func (p *play) some() []string {
	files := p.staged.review().Files
	if len(files) == 0 || p.random.IntN(2) == 0 {
		return nil
	}
	return []string{string(files[p.random.IntN(len(files))].Path)}
}

func (p *play) review() {
	if p.killed {
		p.settle()
	}
	paths := p.some()
	p.note(fmt.Sprint("review ", paths))
	p.reviewOf(paths)
}

func (p *play) reviewOf(paths []string) {
	review := p.staged.review(paths...)
	Check(p.t, p.layer.MarkShown(review.Revision, paths...))
	p.model.reviews(review, paths == nil)
}

func (p *play) apply() {
	p.settle()
	paths := p.some()
	if p.random.IntN(2) == 0 {
		p.note(fmt.Sprint("review ", paths))
		p.reviewOf(paths)
	}
	p.note(fmt.Sprint("apply ", paths))
	p.applyOf(paths)
}

func (p *play) applyOf(paths []string) {
	before := p.project()
	review := p.staged.review(paths...)
	result, err := p.layer.Apply(paths, "")
	p.model.applies(before, p.project(), review, result, err)
	p.model.checkFlags(before, p.project(), review, Host(p.t, p.dir, "git", "grep", "-h", "", "HEAD"))
	p.freshGit = p.freshGit || len(result.Applied) > 0
}

func (p *play) undo() {
	if len(p.model.past) == 0 {
		p.apply()
		return
	}
	p.settle()
	p.note("undo")
	before := p.project()
	_, err := p.layers.Undo()
	p.model.undoes(before, p.project(), err)
}
