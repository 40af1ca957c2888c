package app

// Counter counts words.
type Counter struct {
	seen map[string]int
}

// Add counts a word once more.
func (c *Counter) Add(word string) {
	c.seen[word]++
}

// Count returns how often a word was added.
func (c *Counter) Count(word string) int {
	return c.seen[word]
}
