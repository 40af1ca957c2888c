package box

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

// randomScript returns file operations on a few names, so that they often meet. One that fails does nothing.
func randomScript(r *rand.Rand, n int) string {
	name := func() string { return []string{"a", "b", "c"}[r.IntN(3)] }
	path := func() string { return strings.Join([]string{name(), name(), name()}[:1+r.IntN(3)], "/") }
	script := ""
	for range n {
		p, q, word := path(), path(), fmt.Sprint("delegate-", r.Int())
		script += []string{
			"echo " + word + " > " + p, "echo " + word + " >> " + p, "sed -i 2s/.*/" + word + "/ " + p, `printf '\0` + word + "' > " + p,
			"rm " + p, "rm -r " + p, "mv -T " + p + " " + q, "mv -T " + p + " " + q, "cp -PRT " + p + " " + q,
			"mkdir -p " + p + " && echo " + word + " > " + p + "/" + name(), "test -f " + p + " && chmod +x " + p, "ln -sT target " + p, "touch -c " + p,
		}[r.IntN(13)] + " 2>/dev/null\n"
	}
	return "{\n" + script + "} 2>/dev/null\ntrue"
}

func startingTree() Files {
	files := Files{}
	for _, path := range []string{"a/a/a", "a/a/b", "a/b", "b/a/c", "b/b/a", "b/c", "c"} {
		files[path] = path + "\n" + tenLines
	}
	return files
}

const propertyCases = 8

func TestRandomOperationsEqualAPlainCopy(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		reference := open(t, Dir(t, startingTree()))
		for seed := range uint64(propertyCases) {
			r := rand.New(rand.NewPCG(seed, 1))
			dir, plain, patched := Dir(t, startingTree()), Dir(t, nil), Dir(t, startingTree())
			s, scripts := stage(dir), ""
			for range 6 {
				script := randomScript(r, 1+r.IntN(8))
				s.ok("set +e\n" + script)
				if scripts += script + "\n"; r.IntN(6) == 0 {
					s.reopen()
				}
			}
			Check(t, s.Close())
			reference.ok("rm -rf ~/plain; cp -R . ~/plain; cd ~/plain; set +e\n" + scripts)
			var archive strings.Builder
			Must(reference.Exec(t.Context(), Command{Args: []string{"sh", "-c", "tar -cC ~/plain ."}, Stdout: &archive}))(t)
			Host(t, plain, "tar", "-xf", Dir(t, Files{"tar": archive.String()})+"/tar")
			if diff := s.review().Diff(); diff != "" {
				Host(t, patched, "git", "apply", Dir(t, Files{"p": diff})+"/p")
			}
			Check(t, s.apply())
			Equal(t, snapshot(t, dir), snapshot(t, plain))
			Equal(t, snapshot(t, patched), snapshot(t, plain))
			if t.Failed() {
				t.Fatalf("seed %d:\n%s", seed, scripts)
			}
		}
	})
}

func TestNoConcurrentEditOfTheUserIsLost(t *testing.T) {
	everyStaging(t, func(t *testing.T, stage func(string, ...option) *staged) {
		applied := 0
		for seed := range uint64(propertyCases) {
			r, dir := rand.New(rand.NewPCG(seed, 2)), Dir(t, startingTree())
			s, marks := stage(dir), map[string][]string{}
			s.ok("true")
			for round := range 6 {
				script, done := randomScript(r, 1+r.IntN(4)), make(chan struct{})
				go func() { defer close(done); s.ok("set +e\n" + script) }()
				if r.IntN(2) == 0 {
					<-done
				}
				// In place, by rename, or a new file.
				file, mark := []string{"a/a/a", "a/b", "b/a/c", "b/c", "c", "a/a/c", "b/b/b"}[r.IntN(7)], fmt.Sprintf("user-%d\n", round)
				old, _ := os.ReadFile(dir + "/" + file)
				target := []string{file, "saving"}[r.IntN(2)]
				Put(t, dir, Files{target: string(old) + mark})
				Check(t, os.Rename(dir+"/"+target, dir+"/"+file))
				marks[file] = append(marks[file], mark)
				<-done
			}
			Check(t, s.Close())
			for _, change := range s.review().Files {
				if s.apply(string(change.Path)) == nil {
					applied++
				}
			}
			after := snapshot(t, dir)
			for file, all := range marks {
				Contains(t, after[file], all...)
			}
			if t.Failed() {
				t.Fatalf("seed %d: %q", seed, marks)
			}
		}
		Equal(t, applied > propertyCases, true)
	})
}
