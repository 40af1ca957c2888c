package fsinfo_test

import (
	"testing"

	"github.com/paddock/paddock/internal/project/fsinfo"
	. "github.com/paddock/paddock/internal/testenv"
)

// The sandbox's tests have the file system that does ignore case.
func TestCaseIsToldApart(t *testing.T) {
	for _, files := range []Files{nil, {"1": ""}, {"name": ""}, {"a": "", "A": ""}, {".env": "", ".enV": "", ".ENV": ""}} {
		dir := Dir(t, files)
		before := Host(t, dir, "ls", "-A")
		Equal(t, fsinfo.IgnoresCase(dir), false)
		Equal(t, Host(t, dir, "ls", "-A"), before)
	}
}
