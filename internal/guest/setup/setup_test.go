//go:build linux

package setup

import (
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

func TestASecretIsFoundAcrossChunks(t *testing.T) {
	const token = "invented-token"
	secrets := []wire.Secret{{Name: "TOKEN", Forms: []string{token}}}
	for _, at := range []int{0, leakChunk - 1, leakChunk + 1, leakChunk + len(token), 2*leakChunk + 3} {
		dir := Dir(t, Files{"has": strings.Repeat(".", at) + token, "lacks": strings.Repeat(".", at) + token[1:]})
		Equal(t, Must(findLeaks(dir, 0, secrets))(t), []wire.Leak{{Path: dir + "/has", Secret: "TOKEN"}})
	}
}

func TestTemporaryFilesLeaveWhatIsNotTheirs(t *testing.T) {
	dir := Dir(t, Files{"merged": "image's\n", "kept": "image's\n"})
	files := []wire.TemporaryFile{
		{Path: dir + "/merged", Content: "ours\n", Merge: true},
		{Path: dir + "/kept", Content: "ours\n"},
		{Path: dir + "/new/below/file", Content: "ours\n"},
	}
	read := func(name string) string { return string(Must(os.ReadFile(dir + "/" + name))(t)) }
	Check(t, withTemporaryFiles(files, func() error {
		Equal(t, read("merged")+read("kept")+read("new/below/file"), "ours\nimage's\nimage's\nours\n")
		Put(t, dir, Files{"merged": "command's\n" + read("merged")})
		return nil
	}))
	Equal(t, read("merged")+read("kept"), "command's\nimage's\nimage's\n")
	Equal(t, len(Must(os.ReadDir(dir))(t)), 2)
}
