package results

import "slices"

// A Comparison sorts the tests of two runs, before and after a change.
type Comparison struct {
	// Fixed ones failed and now pass. Broken ones fail, and did not before. Failing ones fail as before.
	Fixed, Broken, Failing []Test
	// Missing ones ran and now do not. Added ones pass, and were not there or were skipped.
	Missing, Added []Test
	// Known holds the known failures that fail, and Unchanged all others that pass.
	Known, Unchanged []Test
}

// Hints is what the change's source says of its tests, by their keys.
type Hints struct {
	// New holds those that it adds, and Successors the new name of each that it renames.
	New        map[string]bool
	Successors map[string]string
}

// Compare sorts the tests of two runs of the whole suite.
func Compare(before, after Table, known Known, hints Hints) (c Comparison) {
	for _, test := range after.Tests {
		was := before.Status(test)
		// Nothing kept a test from running that did not exist.
		if was == Blocked && hints.New[after.Key(test)] {
			was = Absent
		}
		if known.Has(test) {
			c.addKnown(test, after.Status(test))
		} else {
			c.add(test, was, after.Status(test))
		}
	}
	for _, test := range before.Tests {
		_, isListed := after.entries[test]
		now := after.Status(test)
		switch {
		case known.Has(test) || !before.Status(test).Ran() || now.Ran() && isListed:
		case now == Passed:
			c.add(test, before.Status(test), now) // a suite that loads again
		case test.Name != "" || before.Status(test) == Failed:
			c.Missing = append(c.Missing, test)
		}
	}
	c.pairMoved(before, after, hints)
	return c
}

func (c *Comparison) addKnown(test Test, now Status) {
	if now == Failed {
		c.Known = append(c.Known, test)
	}
}

func (c *Comparison) add(test Test, was, now Status) {
	switch {
	case now == Failed && was.Fails():
		c.Failing = append(c.Failing, test)
	case now == Failed:
		c.Broken = append(c.Broken, test)
	case now != Passed:
	case was == Failed:
		c.Fixed = append(c.Fixed, test)
	case test.Name == "":
	case was == Absent || was == Skipped:
		c.Added = append(c.Added, test)
	default:
		c.Unchanged = append(c.Unchanged, test)
	}
}

// pairMoved finds each missing test that runs under another name: in another file or class, renamed, or as a case
// whose name differs in each run.
func (c *Comparison) pairMoved(before, after Table, hints Hints) {
	arrivals := map[string][]Test{}
	for _, test := range slices.Concat(c.Added, c.Broken) {
		if before.Status(test) != Passed && test.Name != "" {
			arrivals[after.Key(test)] = append(arrivals[after.Key(test)], test)
		}
	}
	// was holds, for each test that has moved, how it ended under its old name.
	was := map[Test]Status{}
	var moved []Test
	c.Missing = slices.DeleteFunc(c.Missing, func(old Test) bool {
		key := before.Key(old)
		if successor, isRenamed := hints.Successors[key]; isRenamed && len(arrivals[key]) == 0 {
			key = successor
		}
		if old.Name == "" || len(arrivals[key]) == 0 || after.Status(old) != Absent {
			return false
		}
		moved = append(moved, arrivals[key][0])
		was[arrivals[key][0]] = before.Status(old)
		arrivals[key] = arrivals[key][1:]
		return true
	})
	hasMoved := func(test Test) bool { return was[test] != Absent }
	c.Added = slices.DeleteFunc(c.Added, hasMoved)
	c.Broken = slices.DeleteFunc(c.Broken, hasMoved)
	for _, test := range moved {
		c.add(test, was[test], after.Status(test))
	}
}
