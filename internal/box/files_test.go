package box

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestFileToolsOnAnyImage(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{
		".gitignore": "build/\r\n*.log\r\n!keep.log\r\n", "a.go": "one\r\nfunc Two()\r\nthree", "keep.log": "func kept", "drop.log": "func dropped",
		"build/out.go": "func built", "sub/.gitignore": "/local.go", "sub/local.go": "func local", "sub/b.go": "func B()", "odd\nname": "",
	})
	Check(t, os.Symlink("sub", dir+"/link"))
	for _, image := range []string{Debian, Busybox, NoShell} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			b, ctx := open(t, dir, withImage(image)), t.Context()
			Equal(t, Must(b.ReadFile(ctx, "a.go", 0, 0))(t), "1\tone\n2\tfunc Two()\n3\tthree\n")
			Equal(t, Must(b.ReadFile(ctx, dir+"/a.go", 2, 1))(t), "2\tfunc Two()\n[more follows; continue with offset=3]")
			Equal(t, Must(b.ListDir(ctx, ""))(t), "build/\nsub/\n.gitignore\na.go\ndrop.log\nkeep.log\nlink -> sub\n\"odd\\nname\"\n")
			Equal(t, Must(b.FindFiles(ctx, "*.go", ""))(t), "a.go\nsub/b.go\n")
			Equal(t, Must(b.FindFiles(ctx, "sub/**/*.{go,js}", ""))(t), "sub/b.go\n")
			Equal(t, Must(b.FindFiles(ctx, "*.go", "build"))(t), "build/out.go\n")
			Equal(t, Must(b.Grep(ctx, `^func \w+`, "", ""))(t), "a.go:2:func Two()\nkeep.log:1:func kept\nsub/b.go:1:func B()\n")
			Equal(t, Must(b.Grep(ctx, `(?i)TWO\(\)$`, ".", "*.go"))(t), "a.go:2:func Two()\n")
			Equal(t, Must(b.Grep(ctx, "func", "drop.log", ""))(t), "drop.log:1:func dropped\n")

			report, _, err := b.Shell(ctx, "whoami >/dev/null && echo shell; touch /data/x 2>/dev/null && echo volume", 0)
			if image == NoShell {
				Fails(t, err, "has no shell")
			} else {
				Equal(t, report, "shell\n[exit code 1]")
			}
		})
	}
}

func TestEveryResultIsBounded(t *testing.T) {
	t.Parallel()
	files := Files{
		"huge":    strings.Repeat("needle in a line of ordinary length, and then some more\n", 400_000),
		"oneline": strings.Repeat("é", 5<<20) + "needle" + strings.Repeat("x", 1000),
		"binary":  "needle\x00\x01", "latin1": "caf\xe9 needle\n", "empty": "", "utf16": "\xff\xfeh\x00i\x00",
		"invalid": strings.Repeat(strings.Repeat("\xffa", 900)+"\n", 500),
	}
	for i := range 700 {
		files[fmt.Sprintf("many/%s%d", strings.Repeat("n", 200), i)] = ""
	}
	dir := Dir(t, files)
	Check(t, os.Symlink("/outside/the/sandbox", dir+"/dangling"))
	b, ctx := open(t, dir), t.Context()
	b.ok("mkfifo /tmp/fifo")
	bounded := func(want string) func(string, error) {
		return func(got string, err error) {
			t.Helper()
			if err != nil {
				got = err.Error()
			}
			Contains(t, got, want)
			Equal(t, len(got) <= wire.MaxText && utf8.ValidString(got), true)
		}
	}
	bounded("continue with offset=")(b.ReadFile(ctx, "huge", 0, 1<<30))
	bounded("400000\tneedle")(b.ReadFile(ctx, "huge", 400_000, 0))
	bounded("has 400000 lines")(b.ReadFile(ctx, "huge", 400_001, 0))
	bounded("more bytes in this line]")(b.ReadFile(ctx, "oneline", 0, 0))
	bounded("binary file of 8 bytes")(b.ReadFile(ctx, "binary", 0, 0))
	bounded("caf\uFFFD needle")(b.ReadFile(ctx, "latin1", 0, 0))
	bounded("continue with offset=")(b.ReadFile(ctx, "invalid", 0, 0))
	bounded("1\thi")(b.ReadFile(ctx, "utf16", 0, 0))
	bounded("(empty file)")(b.ReadFile(ctx, "empty", 0, 0))
	bounded("is a directory; add the name of a file")(b.ReadFile(ctx, "many", 0, 0))
	bounded("not in the sandbox")(b.ReadFile(ctx, "dangling", 0, 0))
	bounded("absent: no such file")(b.ReadFile(ctx, "absent", 0, 0))
	for _, special := range []string{"/dev/zero", "/dev/stdin", "/tmp/fifo"} {
		bounded("not a file")(b.ReadFile(ctx, special, 0, 0))
		bounded("not a file")(b.Grep(ctx, "x", special, ""))
		bounded("not a directory")(b.ListDir(ctx, special))
	}
	bounded("more entries")(b.ListDir(ctx, "many"))
	bounded("more files match")(b.FindFiles(ctx, "*", "many"))
	bounded("more lines match")(b.Grep(ctx, "needle", "", ""))
	bounded("needlexxx")(b.Grep(ctx, "needle", "oneline", ""))
	bounded("may have a match")(b.Grep(ctx, "needle", "", "binary"))
	bounded("RE2")(b.Grep(ctx, "(", "", ""))
	bounded("not a valid glob")(b.FindFiles(ctx, "{", ""))
}

func TestGrepAgreesWithRipgrep(t *testing.T) {
	t.Parallel()
	b := open(t, GoSource(t))
	for _, pattern := range []string{"ErrShortWrite", `^func \(\w+ \*Builder\) \w+`, `(?i)deadlock\b.*detect`, `Kitchen|Stampede`} {
		want := b.ok("rg --no-heading --line-number --sort=path --glob '*.go' '" + pattern + "' strings io sync time runtime </dev/null")
		got := ""
		for _, dir := range []string{"strings", "io", "sync", "time", "runtime"} {
			got += strings.TrimSuffix(Must(b.Grep(t.Context(), pattern, dir, "*.go"))(t), "(no matches)")
		}
		Equal(t, got, want)
	}
}
