//go:build linux

package filetools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Nothing here guesses an encoding. A byte order mark declares one, and any other bytes that are not UTF-8 are kept as they are.

const notUTF8Note = "[This file is not UTF-8, so " + unknownChar + " stands for bytes that cannot be shown. " +
	"edit_file keeps those, and can add only ASCII. For more, use iconv through run_bash.]"

// declaredUTF16 returns the encoding of content that starts with the byte order mark of UTF-16, or nil.
func declaredUTF16(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe\x00\x00")): // that of UTF-32
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// A textFile is a file's content as the tools work on it, and what it takes to store that in the same way.
type textFile struct {
	content string
	// declared is nil unless the file has a byte order mark.
	declared encoding.Encoding
}

// readText reads a file for a change. A file over the limit comes with that much and one byte.
func readText(file io.Reader) (textFile, error) {
	raw, err := io.ReadAll(io.LimitReader(file, maxEditBytes+1))
	declared := declaredUTF16(raw)
	if bytes.HasPrefix(raw, []byte("\uFEFF")) {
		declared = unicode.UTF8BOM
	}
	if err != nil || declared == nil {
		return textFile{content: string(raw)}, err
	}
	decoded, errDecode := declared.NewDecoder().String(string(raw))
	read := textFile{content: decoded, declared: declared}
	if errDecode != nil || read.encode(decoded) != string(raw) {
		return textFile{content: string(raw)}, nil //nolint:nilerr // The mark was wrong.
	}
	return read, nil
}

func (f textFile) encode(content string) string {
	if f.declared == nil || !utf8.ValidString(content) {
		return content
	}
	encoded, _ := f.declared.NewEncoder().String(strings.TrimPrefix(content, "\uFEFF")) // every character has a form there
	return encoded
}

func (f textFile) isBinary() bool {
	return looksBinary([]byte(f.content[:min(len(f.content), sniffBytes)]))
}

// isLegacy reports whether it is text in an encoding that is not known.
func (f textFile) isLegacy() bool {
	whole := f.content
	if len(whole) > maxEditBytes {
		whole = whole[:strings.LastIndexByte(whole, '\n')+1] // the limit may have cut a character
	}
	return !f.isBinary() && !utf8.ValidString(whole)
}

// checkOverwrite refuses to put UTF-8 in place of text whose letters the model could not see.
func (f textFile) checkOverwrite(content string) error {
	if !f.isLegacy() || !utf8.ValidString(content) {
		return nil
	}
	return errors.New("it is not UTF-8, so writing all of it would lose the letters that read_file cannot show; " +
		"use edit_file, which keeps them, or remove the file first if you mean to replace it")
}

// checkEdit refuses to add to such text a character whose bytes there are not known.
func (f textFile) checkEdit(old, replacement string) error {
	if !f.isLegacy() {
		return nil
	}
	available := map[rune]int{}
	for _, r := range old {
		available[r]++
	}
	for _, r := range replacement {
		available[r]--
		if r >= utf8.RuneSelf && available[r] < 0 {
			return fmt.Errorf("it is not UTF-8, and its encoding is not known, so %q cannot be written into it; "+
				"add only ASCII, or use iconv through run_bash", r)
		}
	}
	return nil
}
