package box

import (
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestFilesThatAreNotUTF8AreNeverDamaged(t *testing.T) {
	t.Parallel()
	little := func(s string) string {
		return Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))(t)
	}
	big := func(s string) string {
		return Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(s))(t)
	}
	dir := Dir(t, Files{
		"western": "caf\xe9 au lait\n", "cyrillic": "\xef\xf0\xe8\xe2\xe5\xf2\n", "marked": "\uFEFFone\n",
		"little": little("one\r\nthé vert\r\n"), "big": big("thé noir\n"), "unmarked": little("oolong\n")[2:],
	})
	s, ctx := openStaged(t, dir, ""), t.Context()
	Equal(t, Must(s.Grep(ctx, "thé", "", ""))(t), "big:1:thé noir\nlittle:2:thé vert\n")
	for pattern, file := range map[string]string{"café": "western", "привет": "cyrillic", "oolong": "unmarked"} {
		Contains(t, Must(s.Grep(ctx, pattern, "", ""))(t), "may have a match", file)
	}
	Equal(t, Must(s.Grep(ctx, "cocoa", "", ""))(t), "(no matches)")

	Contains(t, Must(s.ReadFile(ctx, "western", 0, 0))(t), "caf\uFFFD au lait", "not UTF-8")
	for _, added := range []string{"crème", "caf\uFFFD"} {
		_, err := s.EditFile(ctx, "western", "lait", added, false)
		Fails(t, err, "unchanged", "not UTF-8")
	}
	for _, content := range []string{"caf\uFFFD noir\n", "café noir\n", "cafe noir\n"} {
		_, err := s.WriteFile(ctx, "western", content)
		Fails(t, err, "unchanged", "not UTF-8", "edit_file")
	}
	Must(s.EditFile(ctx, "western", "caf\uFFFD au lait", "un caf\uFFFD", false))(t)
	Must(s.EditFile(ctx, "little", "vert\n", "glacé\nend\n", false))(t)
	Must(s.WriteFile(ctx, "big", "é\n"))(t)
	Must(s.WriteFile(ctx, "marked", "two\n"))(t)
	Check(t, s.apply())
	got := snapshot(t, dir)
	Equal(t, []string{got["western"], got["little"], got["big"], got["marked"]},
		[]string{"un caf\xe9\n", little("one\r\nthé glacé\r\nend\r\n"), big("é\n"), "\uFEFFtwo\n"})
}

func TestAPathThatOnlyLooksRightIsAnsweredWithTheRealOne(t *testing.T) {
	t.Parallel()
	s, ctx := openStaged(t, Dir(t, Files{"cafe\u0301/at 9\u202fAM.txt": "x", "a\u00a0b": "x", "\u00e9": "x"}), ""), t.Context()
	for typed, actual := range map[string]string{"caf\u00e9/at 9 AM.txt": `"cafe\u0301/at 9\u202fAM.txt"`, "a b": `"a\u00a0b"`, "e\u0301": `"\u00e9"`} {
		_, errRead := s.ReadFile(ctx, typed, 0, 0)
		_, errEdit := s.EditFile(ctx, typed, "x", "y", false)
		_, errWrite := s.WriteFile(ctx, typed, "y")
		_, errGrep := s.Grep(ctx, "x", typed, "")
		for _, err := range []error{errRead, errEdit, errWrite, errGrep} {
			Fails(t, err, "the real name is", actual)
		}
	}
	_, err := s.ListDir(ctx, "caf\u00e9")
	Fails(t, err, "cafe\u0301")
	_, err = s.ReadFile(ctx, "cafe", 0, 0)
	Lacks(t, err.Error(), "real name")
}

func TestAPathWithInventedDirectoriesIsAnsweredWithItsEnd(t *testing.T) {
	t.Parallel()
	s, ctx := openStaged(t, Dir(t, Files{"greet.py": "x", "lib/greet.py": "x"}), ""), t.Context()
	for typed, meant := range map[string]string{"src/greet.py": `"greet.py"`, "/home/me/app/lib/greet.py": `"lib/greet.py"`} {
		_, errRead := s.ReadFile(ctx, typed, 0, 0)
		_, errEdit := s.EditFile(ctx, typed, "x", "y", false)
		_, errGrep := s.Grep(ctx, "x", typed, "")
		for _, err := range []error{errRead, errEdit, errGrep} {
			Fails(t, err, "no such file", "did you mean the path "+meant)
		}
	}
	_, err := s.ReadFile(ctx, "src/other.py", 0, 0)
	Lacks(t, err.Error(), "did you mean")
	Must(s.WriteFile(ctx, "src/greet.py", "a new file may have any name"))(t)
}
