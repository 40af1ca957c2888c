package history

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
)

// Mark returns something that differs once any process has logged an event, or applied a change.
// It reads no file. A watch on the directory would not do: on a Mac that opens the database, and so drops its locks.
func (h *History) Mark() (mark string) {
	dir, _ := h.host.Env.StateDir() // Store reports a failure
	applied, _ := changes.AppliedFile(h.host.Env)
	for _, file := range []string{filepath.Join(dir, store.FileName+"-wal"), applied} {
		if info, err := os.Stat(file); err == nil {
			mark += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return mark
}
