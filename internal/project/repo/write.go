package repo

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// This file encodes the few files of git's that a View has. Git's gitformat-index, gitformat-pack and
// technical/reftable pages describe them.

const (
	skipWorktreeFlag = 0x4000
	nameLengthBits   = 0x0fff
	// maxTableBlock is the most that one block of a reftable holds.
	maxTableBlock = 1<<24 - 1
)

// withChecksum ends a file with the hash of all before it.
func withChecksum(content []byte, idBytes int) []byte {
	sum := newHash(idBytes)
	sum.Write(content)
	return sum.Sum(content)
}

// below returns the entries at and below a path.
func (i *Index) below(file string) []entry {
	first, _ := i.search(file)
	end, _ := i.search(file + "\x00")
	if end > first {
		return i.entries[first:end]
	}
	first, _ = i.search(file + "/")
	end, _ = i.search(file + "0") // the character after the slash
	return i.entries[first:end]
}

// skipping returns an index in which git takes some paths for unchanged. Each gets the given entry, which is that of
// the last commit, or for the zero value none. It returns nil if the index would be the same.
func (i *Index) skipping(committed map[string]entry, idBytes int) []byte {
	var entries []entry
	differs := false
	stagesOthers := false
	for _, e := range i.entries {
		wanted, isSkipped := committed[e.path]
		// In a sparse index, such an entry stands for a directory that git leaves alone already.
		if !isSkipped || e.mode == treeMode {
			entries = append(entries, e)
			continue
		}
		differs = true
		stagesOthers = stagesOthers || wanted.id != e.id || wanted.mode != e.mode
	}
	for _, file := range slices.Sorted(maps.Keys(committed)) {
		wanted := committed[file]
		_, isListed := i.search(file)
		if wanted.id == "" || !isListed && i.Has(file) {
			continue
		}
		differs = true
		stagesOthers = stagesOthers || !isListed
		stat := make([]byte, statBytes)
		binary.BigEndian.PutUint32(stat[modeOffset:], wanted.mode)
		entries = append(entries, entry{path: file, id: wanted.id, stat: string(stat), furtherFlags: skipWorktreeFlag})
	}
	if !differs {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	content := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x03"), uint32(len(entries)))
	for _, e := range entries {
		content = appendEntry(content, e)
	}
	// TREE spares git reading the last commit, but holds only for the same entries. The others are caches too.
	for _, name := range []string{"TREE", "sdir"} {
		if data, found := i.extensions[name]; found && (name == "sdir" || !stagesOthers) {
			content = binary.BigEndian.AppendUint32(append(content, name...), uint32(len(data)))
			content = append(content, data...)
		}
	}
	return withChecksum(content, idBytes)
}

// appendEntry writes an entry of an index in version 3.
func appendEntry(content []byte, e entry) []byte {
	start := len(content)
	content = append(content, e.stat...)
	content = append(content, e.id...)
	flags := e.flags&^(nameLengthBits|extendedFlag) | uint16(min(len(e.path), nameLengthBits))
	if e.furtherFlags == 0 {
		content = binary.BigEndian.AppendUint16(content, flags)
	} else {
		content = binary.BigEndian.AppendUint16(content, flags|extendedFlag)
		content = binary.BigEndian.AppendUint16(content, e.furtherFlags)
	}
	content = append(content, e.path...)
	return append(content, make([]byte, 8-(len(content)-start)%8)...)
}

// packOf returns a pack that has one blob, and its index. Unlike a loose object, it needs no new directory.
func packOf(blob string, id objectID) map[string]string {
	const header = "PACK\x00\x00\x00\x02\x00\x00\x00\x01"
	// The first byte has the kind and four bits of the size, and the rest of the size follows.
	packed := bytes.NewBuffer(binary.AppendUvarint([]byte{0x80 | blobObject<<4 | byte(len(blob)&15)}, uint64(len(blob)>>4)))
	compressor := zlib.NewWriter(packed)
	_, _ = compressor.Write([]byte(blob)) // a buffer takes everything
	_ = compressor.Close()
	pack := withChecksum(append([]byte(header), packed.Bytes()...), len(id))
	packID := pack[len(pack)-len(id):]

	index := []byte("\xfftOc\x00\x00\x00\x02")
	for firstByte := range 256 {
		count := uint32(0)
		if firstByte >= int(id[0]) {
			count = 1
		}
		index = binary.BigEndian.AppendUint32(index, count)
	}
	index = append(index, id...)
	index = binary.BigEndian.AppendUint32(index, crc32.ChecksumIEEE(packed.Bytes()))
	index = binary.BigEndian.AppendUint32(index, uint32(len(header)))
	index = withChecksum(append(index, packID...), len(id))
	name := fmt.Sprintf("objects/pack/pack-%x", packID)
	return map[string]string{name + ".pack": string(pack), name + ".idx": string(index)}
}

func replaceRef(id objectID) string { return "refs/replace/" + id.String() }

// withReplacements returns the files that give the repository a ref from each of the sorted objects to the stub.
func (r Repo) withReplacements(replaced []objectID, stub objectID) (map[string]string, error) {
	if r.hasReftable() {
		var refs []namedID
		for _, id := range replaced {
			refs = append(refs, namedID{name: replaceRef(id), id: stub})
		}
		return r.withTable(refs, len(stub))
	}
	packed, err := fsinfo.ReadFile(filepath.Join(r.CommonDir, "packed-refs"), maxRefs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Without the first line, which says that the refs are sorted, git sorts them itself.
	var refs strings.Builder
	for line := range strings.Lines(string(packed)) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " refs/replace/")
		_, isOurs := slices.BinarySearchFunc(replaced, name, func(id objectID, name string) int {
			return strings.Compare(id.String(), name)
		})
		if !strings.HasPrefix(line, "#") && (name == "" || !isOurs) {
			refs.WriteString(line)
		}
	}
	for _, id := range replaced {
		refs.WriteString(stub.String() + " " + replaceRef(id) + "\n")
	}
	return map[string]string{"packed-refs": refs.String()}, nil
}

// A namedID is a ref. One without an id is deleted.
type namedID struct {
	name string
	id   objectID
}

// withTable puts a table of sorted refs on top of a reftable's stack.
func (r Repo) withTable(refs []namedID, idBytes int) (map[string]string, error) {
	list, err := fsinfo.ReadFile(tableList(r.CommonDir), maxPointer)
	if err != nil {
		return nil, err
	}
	// A table's name starts with the first and the last number of its updates.
	var first, last uint64
	for _, name := range strings.Fields(string(list)) {
		if _, err := fmt.Sscanf(name, "0x%x-0x%x-", &first, &last); err != nil {
			return nil, fmt.Errorf("the reftable %q has a name of an unknown form", name)
		}
	}
	table, err := tableOf(refs, idBytes, last+1)
	name := fmt.Sprintf("0x%012x-0x%012[1]x-%08x.ref", last+1, crc32.ChecksumIEEE(table))
	return map[string]string{"reftable/" + name: string(table), "reftable/tables.list": string(list) + name + "\n"}, err
}

// tableOf returns a table with one block, in which only the first record has its whole name.
func tableOf(refs []namedID, idBytes int, update uint64) ([]byte, error) {
	const hasOneID = 1
	header := []byte("REFT\x01\x00\x00\x00")
	header = binary.BigEndian.AppendUint64(header, update)
	header = binary.BigEndian.AppendUint64(header, update)
	if idBytes == 32 {
		header[4] = 2
		header = append(header, "s256"...)
	}
	table := append(slices.Clone(header), refBlock, 0, 0, 0)
	firstRecord := len(table)
	previous := ""
	for _, ref := range refs {
		name := ref.name
		kind := hasOneID
		if ref.id == "" {
			kind = deleted
		}
		shared, _ := commonEnds([]byte(name), []byte(previous))
		table = appendOffset(table, shared)
		table = appendOffset(table, (len(name)-shared)<<3|kind)
		table = append(table, name[shared:]...)
		table = append(table, 0) // the number of its update, from the table's first
		table = append(table, ref.id...)
		previous = name
	}
	table = append(table, 0, 0, byte(firstRecord), 0, 1) // the one place at which a search can start
	if len(table) > maxTableBlock {
		return nil, fmt.Errorf("its history has %d versions of hidden files, which is more than a reftable can hide; "+
			"work in a shallow clone", len(refs))
	}
	binary.BigEndian.PutUint32(table[len(header):], refBlock<<24|uint32(len(table)))
	const sections = 5 // the table has no index, objects or logs, so each starts at 0
	end := append(slices.Clone(header), make([]byte, 8*sections)...)
	end = binary.BigEndian.AppendUint32(end, crc32.ChecksumIEEE(end))
	return append(table, end...), nil
}

// appendOffset writes what cursor.offset reads, for a number below 16,512.
func appendOffset(content []byte, value int) []byte {
	if value < 0x80 {
		return append(content, byte(value))
	}
	return append(content, 0x80|byte(value>>7-1), byte(value&0x7f))
}
