package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const cacheName = "cache"

var errDamaged = errors.New("the stored copy is missing or damaged")

// shelf is the folder of the store that belongs to one workspace.
type shelf struct {
	dir string
	// durable makes writes wait for the disk. Without it a power cut can spoil the newest
	// files, so every read checks what it gets.
	durable bool
	added   int64 // bytes written
}

func (s Store) shelfOf(root string) *shelf {
	return &shelf{dir: filepath.Join(s.home(), digest([]byte(root))[:32])}
}

// newLock shares a fixed set of files among all shelves, since a lock file cannot safely be removed.
func (s *shelf) newLock() *flock.Flock {
	home, id := filepath.Split(s.dir)
	return flock.New(filepath.Join(home, "lock-"+id[:min(2, len(id))]))
}

func (s *shelf) file(name string) string { return filepath.Join(s.dir, name) }

// write needs the lock, which is what makes one temporary name enough.
func (s *shelf) write(name string, data []byte) error {
	f, err := os.OpenFile(s.file("new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && s.durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	s.added += int64(len(data))
	return os.Rename(f.Name(), s.file(name))
}

func (s *shelf) put(data []byte) (hash string, err error) {
	hash = digest(data)
	if info, err := os.Stat(s.file(hash)); err == nil && info.Size() == int64(len(data)) && !s.durable {
		return hash, nil
	}
	return hash, s.write(hash, data)
}

func (s *shelf) get(hash string) ([]byte, error) {
	data, err := os.ReadFile(s.file(hash))
	if errors.Is(err, fs.ErrNotExist) || err == nil && digest(data) != hash {
		// With these gone, the next snapshot stores the content afresh.
		_, _ = os.Remove(s.file(cacheName)), os.Remove(s.file(hash))
		return nil, fmt.Errorf("%w; try another checkpoint", errDamaged)
	}
	return data, err
}

// cache is empty if it cannot be read, which costs only time.
func (s *shelf) cache() tree {
	data, _ := os.ReadFile(s.file(cacheName))
	t, _ := parseTree(string(data))
	return t
}
