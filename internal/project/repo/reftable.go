package repo

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// A reftable is the part of a stack of git's tables that Paddock needs. Git's technical/reftable page has the format.
type reftable struct {
	// refs holds what the files of the usual format would: an id in hexadecimal, or "ref: " and a name.
	refs map[string]string
	// stashLog holds the id of each stash, by the key of its entry in the log. If it is nil, logs are not read.
	stashLog map[string]string
	// logged gets each id in any ref's log, if it is not nil.
	logged map[string]bool
}

// The types of block, and of a ref's value.
const (
	refBlock = 'r'
	logBlock = 'g'
	footer   = 'R'

	deleted     = 0
	withPeeled  = 2
	symbolicRef = 3
)

// ReftableList returns the file that git replaces at each change to HEAD in a reftable. In the usual format there is none.
func (r Repo) ReftableList() string { return tableList(r.GitDir) }

func tableList(gitDir string) string { return filepath.Join(gitDir, "reftable", "tables.list") }

func (r Repo) hasReftable() bool { return r.CommonDir != "" && fsinfo.Exists(tableList(r.CommonDir)) }

// readReftable returns no refs at all if a table cannot be read, since an older one may hold what is no longer true.
func readReftable(gitDir string) reftable {
	t := reftable{refs: map[string]string{}}
	if !t.readStack(gitDir) {
		return reftable{}
	}
	return t
}

// readStashLog returns the ids of all the stashes that can be read.
func readStashLog(gitDir string) []string {
	t := reftable{refs: map[string]string{}, stashLog: map[string]string{}}
	t.readStack(gitDir)
	return slices.Sorted(maps.Values(t.stashLog))
}

// readStack reads the tables from the oldest on, so that a later one has the say.
func (t reftable) readStack(gitDir string) bool {
	list, err := fsinfo.ReadFile(tableList(gitDir), maxPointer)
	for _, name := range strings.Fields(string(list)) {
		if !filepath.IsLocal(name) {
			return false
		}
		content, err := fsinfo.ReadFile(filepath.Join(gitDir, "reftable", name), maxRefs)
		if err != nil || !t.readTable(content) {
			return false
		}
	}
	return err == nil
}

func (t reftable) readTable(content []byte) bool {
	c := &cursor{rest: content}
	signature := string(c.take(5))
	c.take(19) // the size of a block, and the range of updates
	idBytes := 20
	if signature == "REFT\x02" && string(c.take(4)) == "s256" {
		idBytes = 32
	}
	// The length of the first block counts the file's header too.
	header := len(content) - len(c.rest)
	for !c.failed && (signature == "REFT\x01" || signature == "REFT\x02") {
		c.rest = bytes.TrimLeft(c.rest, "\x00")
		start := c.uint32()
		kind := byte(start >> 24)
		size := int(start&0xffffff) - 4 - header
		header = 0
		switch {
		case kind == footer, kind == logBlock && t.stashLog == nil:
			return true
		case kind == logBlock:
			c.failed = !readRecords(c.inflate(size), idBytes, t.readLog)
		case kind == refBlock:
			c.failed = !readRecords(c.take(size), idBytes, t.readRef) || c.failed
		default:
			c.take(size)
		}
	}
	return false
}

// inflate reads a zlib stream of that many bytes. It returns nothing for a damaged one.
func (c *cursor) inflate(size int) []byte {
	compressed := bytes.NewReader(c.rest)
	stream, err := zlib.NewReader(compressed)
	if err != nil {
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(stream, int64(size)+1))
	if err != nil || len(content) != size {
		return nil
	}
	c.take(len(c.rest) - compressed.Len())
	return content
}

// readRecords decodes the key of each record of a block, and leaves its value to read.
func readRecords(block []byte, idBytes int, read func(c *cursor, key string, kind, idBytes int)) bool {
	if len(block) < 2 {
		return false
	}
	restarts := int(binary.BigEndian.Uint16(block[len(block)-2:]))
	end := len(block) - 2 - 3*restarts
	if end < 0 {
		return false
	}
	c := &cursor{rest: block[:end]}
	key := ""
	// Keys share their starts, so a small block could stand for gigabytes of them.
	room := 256 * len(block)
	for len(c.rest) > 0 {
		shared := c.offset()
		sizeAndKind := c.offset()
		room -= shared
		if shared < 0 || shared > len(key) || room < 0 {
			return false
		}
		key = key[:shared] + string(c.take(sizeAndKind>>3))
		read(c, key, sizeAndKind&7, idBytes)
	}
	return !c.failed
}

func (t reftable) readRef(c *cursor, name string, kind, idBytes int) {
	c.offset() // the number of the update
	switch kind {
	case deleted:
		delete(t.refs, name)
	case symbolicRef:
		t.refs[name] = "ref: " + string(c.take(c.offset()))
	default:
		t.refs[name] = hex.EncodeToString(c.take(idBytes))
		if kind == withPeeled {
			c.take(idBytes)
		}
	}
}

func (t reftable) readLog(c *cursor, key string, kind, idBytes int) {
	if kind == deleted {
		delete(t.stashLog, key)
		return
	}
	c.take(idBytes) // the earlier id
	id := hex.EncodeToString(c.take(idBytes))
	c.take(c.offset()) // the name
	c.take(c.offset()) // the address
	c.offset()         // the time
	c.take(2)          // the zone
	c.take(c.offset()) // the message
	if t.logged != nil {
		t.logged[id] = true
	}
	if strings.HasPrefix(key, "refs/stash\x00") {
		t.stashLog[key] = id
	}
}
