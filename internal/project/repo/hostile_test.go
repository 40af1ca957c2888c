package repo

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// These small files would cost without limit. A fuzzer seldom makes one, since their parts must refer to each other.

func TestPathFromTheRootIsInNoCommit(t *testing.T) {
	r := newRepo(t, history(plainCommit, treeEntry("40000", "", subtreeID), plainSubtree))
	view := testenv.Must(readAll(t, r))(t)
	testenv.Equal(t, view.Replaced[secretID.String()], "/old.env")
}

func TestTreeThatHoldsItselfIsRefused(t *testing.T) {
	name := strings.Repeat("d", 200)
	_, err := readAll(t, newRepo(t, history(plainCommit, treeEntry("40000", name, treeID), "")))
	testenv.Fails(t, err, "a path of over 8 KiB")
}

func TestTreeThatRepeatsItsSubtreesWithoutEndIsRefused(t *testing.T) {
	var tree, subtree string
	for i := range 100 {
		tree += treeEntry("40000", fmt.Sprint(i), subtreeID)
		subtree += treeEntry("100644", fmt.Sprint(i), secretID)
	}
	r := newRepo(t, history(plainCommit, tree, subtree))
	w := newWalk(r.objects(), Search{Picks: func(string) bool { return false }}, nil, nil)
	w.maxEntries = 1000
	testenv.Fails(t, w.run(t.Context(), []objectID{commitID}, r.Root), "more than 1000 files")
	testenv.Equal(t, len(w.picked) <= 1000, true)
}

func TestDeltaOnItselfIsRefused(t *testing.T) {
	pack := "PACK\x00\x00\x00\x02\x00\x00\x00\x01" + string([]byte{offsetDelta << 4, 0}) + deflate(strings.Repeat("\x00", 200<<10))
	file := testenv.Must(os.Open(testenv.Dir(t, testenv.Files{"p.pack": pack}) + "/p.pack"))(t)
	defer file.Close()
	withBoundedMemory(t, func() {
		_, err := (&objectStore{idBytes: 20}).unpack(file, 12)
		testenv.Equal(t, err, errNoObject)
	})
}

func TestIndexWhosePathsKeepGrowingIsRefused(t *testing.T) {
	const count = 4000
	index := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), count)
	for range count {
		index = append(index, make([]byte, statBytes+20+2+1)...) // nothing of the previous path is dropped
		index = append(index, strings.Repeat("x", 100)+"\x00"...)
	}
	r := newRepo(t, testenv.Files{"index": string(withChecksum(index, 20))})
	withBoundedMemory(t, func() {
		_, err := r.Index()
		testenv.Equal(t, err, errDamagedIndex)
	})
}

func TestSplitIndexWithHalfALinkIsRefused(t *testing.T) {
	index := "DIRC\x00\x00\x00\x02\x00\x00\x00\x00link\x00\x00\x00\x02ab"
	_, err := newRepo(t, testenv.Files{"index": string(withChecksum([]byte(index), 20))}).Index()
	testenv.Equal(t, err, errDamagedIndex)
}

func TestReftableWhoseKeysRepeatALongStartIsRefused(t *testing.T) {
	const start = 16_000
	var block []byte
	for shared := 0; shared < start; shared += 2000 {
		block = appendOffset(appendOffset(block, shared), 2000<<3|deleted)
		block = append(block, strings.Repeat("x", 2000)...)
	}
	for range 50_000 {
		block = append(appendOffset(block, start), 1<<3|deleted, 'y')
	}
	table := reftable{stashLog: map[string]string{}}
	withBoundedMemory(t, func() { testenv.Equal(t, table.readTable(tableOfLogs(string(block)+"\x00\x00")), false) })
}
