package patch

import (
	"cmp"
	"hash/fnv"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	// minSimilarity is the percentage of the longer file that must lie in lines which both have.
	minSimilarity = 50
	// maxCandidates is with how many deleted files an added one is compared in one round.
	maxCandidates = 32
	// maxRounds bounds how often the files that are left over are compared again.
	maxRounds = 20
)

// A Fingerprint is all that is needed of a file to compare it with others.
type Fingerprint struct {
	path string
	size int
	// lines has the bytes that each distinct line takes in all, by its hash.
	lines map[uint64]int
}

// FingerprintOf returns that of a file.
func FingerprintOf(file File) Fingerprint {
	f := Fingerprint{path: file.Path, size: len(file.Content), lines: map[uint64]int{}}
	for line := range strings.Lines(file.Content) {
		f.lines[hashOf(line)] += len(line)
	}
	return f
}

func hashOf(text string) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(text))
	return sum.Sum64()
}

// similarity returns the share of the longer file, in percent, that lies in lines which both have.
func (f Fingerprint) similarity(other Fingerprint) float64 {
	shared := 0
	for line, size := range f.lines {
		shared += min(size, other.lines[line])
	}
	return 100 * float64(shared) / float64(max(f.size, other.size, 1))
}

// clues returns the keys under which a file is found: its lines, and the ends of its path.
func (f Fingerprint) clues() []uint64 {
	name := path.Base(f.path)
	inDir := path.Join(path.Base(path.Dir(f.path)), name)
	return append([]uint64{hashOf("\x00" + inDir), hashOf("\x00\x00" + name)}, slices.Sorted(maps.Keys(f.lines))...)
}

// A match is a deleted and an added file, by their places in the lists.
type match struct {
	from, to int
	score    float64
	// sameEnd counts the bytes at the end of their paths that are the same.
	sameEnd int
}

// Renames returns, by the place of an added file in its list, that of the deleted file which it was made from.
//
// To compare each pair would take too long for a large move. So an added file is compared only with those
// with which it shares its rarest lines, or its name. The best matches are then taken first.
func Renames(deleted, added []Fingerprint) map[int]int {
	sources := map[int]int{}
	isTaken := map[int]bool{}
	for range maxRounds {
		holders := map[uint64][]int{}
		for from, f := range deleted {
			if isTaken[from] {
				continue
			}
			for _, clue := range f.clues() {
				holders[clue] = append(holders[clue], from)
			}
		}
		var matches []match
		for to, f := range added {
			if _, isFound := sources[to]; isFound {
				continue
			}
			for _, from := range candidates(f, holders) {
				if score := f.similarity(deleted[from]); score >= minSimilarity {
					matches = append(matches, match{from, to, score, sameEnd(deleted[from].path, f.path)})
				}
			}
		}
		if len(matches) == 0 {
			break
		}
		slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(cmp.Compare(b.score, a.score), b.sameEnd-a.sameEnd) })
		for _, m := range matches {
			if _, isFound := sources[m.to]; !isFound && !isTaken[m.from] {
				sources[m.to] = m.from
				isTaken[m.from] = true
			}
		}
	}
	return sources
}

// candidates returns the deleted files that share the rarest clues with an added one.
func candidates(added Fingerprint, holders map[uint64][]int) (found []int) {
	clues := added.clues()
	slices.SortStableFunc(clues, func(a, b uint64) int { return len(holders[a]) - len(holders[b]) })
	for _, clue := range clues {
		for _, from := range holders[clue] {
			if len(found) == maxCandidates {
				return found
			}
			if !slices.Contains(found, from) {
				found = append(found, from)
			}
		}
	}
	return found
}

func sameEnd(a, b string) (count int) {
	for count < min(len(a), len(b)) && a[len(a)-1-count] == b[len(b)-1-count] {
		count++
	}
	return count
}
