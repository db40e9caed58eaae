package remote

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/backend"
)

const (
	maxListingBytes    = 8 << 20
	maxPackedFileBytes = 1 << 20
	maxCachedBytes     = 4 * maxAnswerBytes
)

// bulky folders are seldom searched, so each is fetched only when a walk enters it.
var bulky = []string{".git", "node_modules", ".venv", "venv", "__pycache__", "target"}

// tree saves a search a round trip for each file: it fetches the listing and the small
// files of a whole folder at once. What did not fit is fetched when it is asked for.
type tree struct {
	files

	mu       sync.Mutex
	dirs     map[string][]fs.DirEntry // only whole listings
	infos    map[string]fileInfo
	packed   map[string]bool
	contents map[string][]byte
	cached   int
}

func (f files) Tree(dir string) (backend.Files, error) {
	t := &tree{
		files: f, dirs: map[string][]fs.DirEntry{}, infos: map[string]fileInfo{},
		packed: map[string]bool{}, contents: map[string][]byte{},
	}
	if err := t.list(clean(dir)); err != nil {
		return nil, err
	}
	return t, t.pack(clean(dir))
}

func clean(name string) string { return path.Clean(filepath.ToSlash(name)) }

// pruning is the part of a find expression that stays out of bulky folders.
func pruning() []string {
	return strings.Fields("-type d ( -name " + strings.Join(bulky, " -o -name ") + " ) -prune")
}

func (t *tree) list(dir string) error {
	listing, err := t.do("list", dir, nil, append([]string{strconv.Itoa(maxListingBytes)}, pruning()...)...)
	if err != nil {
		return err
	}
	dirs, last := map[string][]fs.DirEntry{".": nil}, "."
	for _, info := range parseListing(listing) {
		last = info.path
		t.infos[path.Join(dir, last)] = info
		dirs[path.Dir(last)] = append(dirs[path.Dir(last)], fs.FileInfoToDirEntry(info))
		if info.IsDir() && !slices.Contains(bulky, info.Name()) {
			dirs[last] = nil
		}
	}
	if len(listing) == maxListingBytes { // find goes depth first, so only these were cut short
		for delete(dirs, "."); last != "."; last = path.Dir(last) {
			delete(dirs, last)
		}
	}
	for name, entries := range dirs {
		t.dirs[path.Join(dir, name)] = sortedByName(entries)
	}
	return nil
}

func (t *tree) pack(dir string) error {
	t.packed[dir] = true
	small := []string{"-o", "-type", "f", "-size", "-" + strconv.Itoa(maxPackedFileBytes) + "c"}
	archives, err := t.do("pack", dir, nil, slices.Concat([]string{strconv.Itoa(maxAnswerBytes)}, pruning(), small)...)
	if t.cached += len(archives); t.cached > maxCachedBytes {
		t.contents, t.cached = map[string][]byte{}, len(archives)
	}
	unpack(archives, func(name string, content []byte) { t.contents[path.Join(dir, name)] = content })
	return err
}

// unpack reads the whole files of tar archives that follow each other, the last perhaps cut short.
func unpack(archives []byte, found func(name string, content []byte)) {
	rest := bytes.NewBuffer(archives)
	for archive := tar.NewReader(rest); rest.Len() > 0; {
		switch header, err := archive.Next(); {
		case err == io.EOF:
			rest = bytes.NewBuffer(bytes.TrimLeft(rest.Bytes(), "\x00"))
			archive = tar.NewReader(rest)
		case err != nil:
			return
		case header.Typeflag == tar.TypeReg && header.Size <= int64(rest.Len()):
			found(header.Name, rest.Bytes()[:header.Size])
		}
	}
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name = clean(name)
	if _, listed := t.dirs[name]; !listed && t.infos[name].IsDir() {
		if err := t.list(name); err != nil {
			return nil, err
		}
	}
	if entries, listed := t.dirs[name]; listed {
		return slices.Clone(entries), nil
	}
	return t.files.ReadDir(name)
}

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	t.mu.Lock()
	info, known := t.infos[clean(name)]
	t.mu.Unlock()
	if known && info.mode.Type() != fs.ModeSymlink {
		return info, nil
	}
	return t.files.Stat(name)
}

func (t *tree) Open(name string) (io.ReadCloser, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name = clean(name)
	info, known := t.infos[name]
	_, held := t.contents[name]
	if dir := path.Dir(name); known && !held && !t.packed[dir] && info.mode.IsRegular() && info.size < maxPackedFileBytes {
		if err := t.pack(dir); err != nil {
			return nil, err
		}
	}
	if content, held := t.contents[name]; held {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	return t.files.Open(name)
}
