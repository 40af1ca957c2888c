package text

import "sync"

const maxTail = 16 << 10

// TailWriter keeps the end of a command's output.
type TailWriter struct {
	mu   sync.Mutex
	kept []byte
}

func (t *TailWriter) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(len(t.kept)-maxTail, 0):]
	return len(p), nil
}

func (t *TailWriter) String() string { return Clean(string(t.kept)) }
