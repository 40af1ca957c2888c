package repo

import (
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/testenv"
)

func TestSystemSettingsLieBesideTheGitOnPath(t *testing.T) {
	programs := testenv.Dir(t, testenv.Files{"Git/cmd/git.exe": "", "Git/mingw64/bin/git.exe": "", "Git/etc/gitconfig": "[core]\r\n\tautocrlf = true\r\n"})
	bare := env.Process().With("PATH", testenv.Dir(t, nil)).With("GIT_CONFIG_NOSYSTEM", "").With("GIT_CONFIG_SYSTEM", "")
	for _, e := range []env.Env{
		bare.With("PATH", programs+"/Git/cmd"), bare.With("PATH", programs+"/Git/mingw64/bin"), bare.With("ProgramFiles", programs),
	} {
		testenv.Equal(t, Repo{}.UserSettings(e).Get("core.autocrlf"), "true")
	}
	testenv.Equal(t, systemFile(bare), "/etc/gitconfig")
}
