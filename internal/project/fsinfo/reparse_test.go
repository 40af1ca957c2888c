package fsinfo

import (
	"io/fs"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func TestWhatWindowsCallsIrregularIsAFileOrALink(t *testing.T) {
	dir := testenv.Dir(t, testenv.Files{"in-the-cloud": "", "folder/a": ""})
	testenv.Check(t, os.Symlink("folder", dir+"/junction"))
	for name, want := range map[string]fs.FileMode{"in-the-cloud": 0, "folder": fs.ModeDir, "junction": fs.ModeSymlink} {
		info := testenv.Must(os.Lstat(dir + "/" + name))(t)
		onWindows := plainInfo{FileInfo: info, mode: info.Mode()&^fs.ModeSymlink | fs.ModeIrregular}
		testenv.Equal(t, Plain(dir, onWindows).Mode().Type(), want)
	}
	testenv.Equal(t, IsFile(fs.ModeIrregular), true)
	testenv.Equal(t, IsFile(fs.ModeIrregular|fs.ModeDir), false)
	testenv.Equal(t, IsFile(fs.ModeNamedPipe), false)
}
