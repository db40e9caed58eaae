package checkpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type kind byte

const (
	regular kind = 'f'
	link    kind = 'l'
	folder  kind = 'd'
	absent  kind = '-'
	// unknown is what was not read: it is ignored, skipped, too large, special or unreadable.
	// Listing it keeps a later change of rules from making it look new.
	unknown kind = '?'
)

// entry is the state of one path.
type entry struct {
	kind kind
	perm fs.FileMode
	size int64
	hash string // of a file's content or a link's target
	// stamp changes whenever the file does. It is set only in the cache.
	stamp int64
}

func (e entry) hasContent() bool { return e.kind == regular || e.kind == link }

// tree is keyed by paths below the workspace, with slashes.
type tree map[string]entry

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isDigest(s string) bool {
	_, err := hex.DecodeString(s)
	return err == nil && len(s) == 2*sha256.Size
}

// encode gives a line for each path, in order. It is not JSON, because a name need not be UTF-8.
func (t tree) encode() []byte {
	data := make([]byte, 0, 128*len(t))
	for _, path := range slices.Sorted(maps.Keys(t)) {
		e := t[path]
		data = append(data, byte(e.kind), ' ')
		for _, n := range []int64{int64(e.perm), e.size, e.stamp} {
			data = append(strconv.AppendInt(data, n, 10), ' ')
		}
		data = append(append(data, e.hash...), ' ')
		data = append(strconv.AppendQuote(data, path), '\n')
	}
	return data
}

func parseTree(text string) (tree, error) {
	t := make(tree, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		path, e, ok := parseEntry(line)
		if !ok {
			return nil, fmt.Errorf("%w: %.80q", errDamaged, line)
		}
		t[path] = e
	}
	return t, nil
}

func parseEntry(line string) (path string, e entry, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
	if len(fields) != 6 || len(fields[0]) != 1 {
		return "", e, false
	}
	var numbers [3]int64
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.ParseInt(fields[1+i], 10, 64); err != nil {
			return "", e, false
		}
	}
	e = entry{kind(fields[0][0]), fs.FileMode(numbers[0]).Perm(), numbers[1], fields[4], numbers[2]}
	if ok = isDigest(e.hash); !e.hasContent() {
		ok = e.hash == "" && (e.kind == folder || e.kind == absent || e.kind == unknown)
	}
	path, err := strconv.Unquote(fields[5])
	return path, e, ok && err == nil && filepath.IsLocal(path)
}

// parents yields the folders above a path, from the top.
func parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// relative returns the key in a tree of a file below dir.
func relative(dir, file string) (path string, inside bool) {
	rel, err := filepath.Rel(dir, file)
	return filepath.ToSlash(rel), err == nil && rel != "." && filepath.IsLocal(rel)
}
