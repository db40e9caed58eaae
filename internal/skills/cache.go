package skills

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/talaria/talaria/internal/textfile"
)

const (
	// cacheVersion changes with what [Parse] makes of a file.
	cacheVersion = 1
	// Fewer skills than this are read as quickly as a cache is.
	worthCaching = 20
	// settledAfter is longer than any file system's tick, within which an edit might not change a file's time.
	settledAfter = 2 * time.Second
)

// cache spares reading and parsing the skills that have not changed. A nil one knows and keeps nothing.
type cache struct {
	Version int               `json:"version"`
	Skills  map[string]cached `json:"skills"` // by folder

	path string
	// current has those that were found this time, and changed says that one of them was read.
	current map[string]cached
	changed bool
}

type cached struct {
	Size, Modified int64
	Meta           Meta
}

func openCache(home string) *cache {
	c := &cache{path: filepath.Join(home, "cache", "skills.json"), current: map[string]cached{}}
	if data, _ := textfile.Read(c.path, 64<<20); json.Unmarshal(data, c) != nil || c.Version != cacheVersion { // any fault is a miss
		c.Skills = nil
	}
	return c
}

// stamp is false for a link, whose target must be checked each time.
func stamp(dir string) (_ cached, ok bool) {
	info, err := os.Lstat(filepath.Join(dir, Main))
	if err != nil || !info.Mode().IsRegular() || time.Since(info.ModTime()) < settledAfter {
		return cached{}, false
	}
	return cached{Size: info.Size(), Modified: info.ModTime().UnixNano()}, true
}

// skill returns the one in a folder, and calls read unless it is as it was.
func (c *cache) skill(dir string, read func() (Skill, bool)) (Skill, bool) {
	if c == nil {
		return read()
	}
	now, ok := stamp(dir)
	if before, known := c.Skills[dir]; ok && known && before.Size == now.Size && before.Modified == now.Modified {
		c.current[dir] = before
		return Skill{Meta: before.Meta, Dir: dir, main: Main}, true
	}
	s, found := read()
	if now.Meta = s.Meta; ok && found && s.Problem == "" && s.main == Main {
		c.current[dir], c.changed = now, true
	}
	return s, found
}

func (c *cache) save() {
	if len(c.current) == len(c.Skills) && !c.changed || len(c.current) < worthCaching && c.Skills == nil {
		return
	}
	c.Version, c.Skills = cacheVersion, c.current
	if data, err := json.Marshal(c); err == nil && os.MkdirAll(filepath.Dir(c.path), 0o700) == nil {
		_ = textfile.Write(c.path, data, 0o600) // or else they are read again
	}
}
