package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	maxMirroredBytes = 32 << 20
	maxMirroredFiles = 20_000
	// clockGrain is how long a file can change again and keep its time.
	clockGrain = 2 * time.Second
)

var errLink = errors.New("links are not followed; put the file or folder itself there")

// mirroredRoots leaves out the webhooks' routes, which hold secrets.
func mirroredRoots() []string {
	return []string{"SOUL.md", "soul.md", "cron/jobs.json", "platforms/pairing", "memories", "people", "scripts", "skills"}
}

func under(name, root string) bool { return name == root || strings.HasPrefix(name, root+"/") }

// mirrored passes over secrets, locks, files that are being written, and what tools make for one machine.
func mirrored(name string) bool {
	local := func(part string) bool {
		return slices.Contains([]string{".env", ".lock", ".git", ".venv", "node_modules", "__pycache__", ".DS_Store"}, part) ||
			strings.HasPrefix(part, ".talaria-") || strings.HasSuffix(part, ".swp") || strings.HasSuffix(part, ".md.lock")
	}
	return slices.ContainsFunc(mirroredRoots(), func(root string) bool { return under(name, root) }) &&
		!under(name, "skills/.hub/installing") && !slices.ContainsFunc(strings.Split(name, "/"), local)
}

// version is a file's content. The stamp, if it has one, spares reading it again.
type version struct {
	Hash  string `json:"hash"`
	Stamp string `json:"stamp,omitempty"`
}

func hashOf(data []byte, executable bool) string {
	return fmt.Sprintf("%x%s", sha256.Sum256(data), cond.If(executable, "x"))
}

func isExecutable(hash string) bool { return strings.HasSuffix(hash, "x") }

// tree is what a home holds of the mirrored files.
type tree struct {
	home  string
	files map[string]version
	// left says why a file or a folder cannot be shared. It is neither sent, replaced nor taken for deleted.
	left map[string]string
}

func scanTree(home string, known map[string]version) tree {
	t := tree{home, map[string]version{}, map[string]string{}}
	top, err := os.ReadDir(home) // by which the soul is found once where case does not count
	for _, root := range mirroredRoots() {
		first, _, _ := strings.Cut(root, "/")
		if err != nil {
			t.left[root] = err.Error()
		} else if !slices.ContainsFunc(top, func(e fs.DirEntry) bool { return e.Name() == first }) {
			continue
		} else if file, err := inHome(home, root); err != nil {
			t.left[root] = err.Error()
		} else {
			info, err := os.Lstat(file)
			t.visit(root, info, err, known)
		}
	}
	return t
}

func (t tree) visit(name string, info fs.FileInfo, err error, known map[string]version) {
	switch {
	case err != nil:
	case !fs.ValidPath(name):
		err = errors.New("its name is not UTF-8; rename it")
	case info.Mode()&fs.ModeSymlink != 0:
		err = errLink
	case info.IsDir():
		var entries []fs.DirEntry
		entries, err = os.ReadDir(filepath.Join(t.home, name))
		for _, entry := range entries {
			if inner := path.Join(name, entry.Name()); mirrored(inner) {
				if len(t.files) >= maxMirroredFiles {
					err = fmt.Errorf("a home shares up to %d files; move some out", maxMirroredFiles)
					break
				}
				info, err := entry.Info()
				t.visit(inner, info, err, known)
			}
		}
	default:
		err = t.add(name, info, known[name])
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.left[strings.ToValidUTF8(name, "?")] = err.Error()
	}
}

func (t tree) add(name string, info fs.FileInfo, known version) error {
	v := version{known.Hash, fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())}
	if v != known {
		data, err := t.read(name)
		if err != nil {
			return err
		}
		v.Hash = hashOf(data, info.Mode()&0o100 != 0 || runtime.GOOS == "windows" && isExecutable(known.Hash))
	}
	if time.Since(info.ModTime()) < clockGrain {
		v.Stamp = ""
	}
	t.files[name] = v
	return nil
}

func (t tree) read(name string) ([]byte, error) {
	return textfile.Read(filepath.Join(t.home, name), maxMirroredBytes)
}

func (t tree) leaves(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if t.left[name] != "" {
			return true
		}
	}
	return false
}

// replace gives a file new content, or with no hash removes it, unless it has changed since the scan.
func (t tree) replace(name, hash string, data []byte) error {
	file, err := inHome(t.home, name)
	if err != nil {
		return err
	}
	was := t.files[name].Hash
	if now, err := t.read(name); !errors.Is(err, fs.ErrNotExist) && (err != nil || hashOf(now, isExecutable(was)) != was) {
		return errors.Join(errors.New("something else is in its place"), err)
	} else if hash != "" {
		return put(file, data, cond.Pick[fs.FileMode](isExecutable(hash), 0o700, 0o600))
	} else if err := os.Remove(file); err != nil {
		return err
	}
	for dir := path.Dir(name); strings.Contains(dir, "/") && os.Remove(filepath.Join(t.home, dir)) == nil; { // while they are empty
		dir = path.Dir(dir)
	}
	return nil
}

// inHome returns the place of a name from the database, which must not lead anywhere else.
func inHome(home, name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", errors.New("no file can have that name here; rename it")
	}
	file := filepath.Join(paths.Real(home), local)
	if paths.Real(file) != file {
		return "", errLink
	}
	return file, nil
}

func put(file string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	} else if err := textfile.Write(file, data, mode); err != nil {
		return err
	}
	return os.Chmod(file, mode)
}
