package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/textfile"
)

const catalogLife = 24 * time.Hour

// defaultTaps are searched until the user removes them.
var defaultTaps = []string{"anthropics/skills", "openai/skills", "obra/superpowers"}

// Entry is a skill that a source offers.
type Entry struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`

	dir string
}

// entries lists the skills at or below the source's path, or else those of that name.
func (t tree) entries(s source) (all []Entry) {
	var named []Entry
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if dir := path.Dir(name); isMain(name) && !t[name].Link {
			meta, _ := skills.Parse(t[name].Data, path.Base(path.Join(strings.TrimSuffix(filepath.ToSlash(s.at), "/"+skills.Main), dir)))
			entry := Entry{s.id(dir), meta.Name, meta.Description, dir}
			if s.path == "" || strings.HasPrefix(dir+"/", s.path+"/") {
				all = append(all, entry)
			} else if skills.Same(s.path, meta.Name) || s.path == path.Base(dir) {
				named = append(named, entry)
			}
		}
	}
	if all == nil {
		return named
	}
	return all
}

type catalog struct {
	Version int       `json:"version"`
	Fetched time.Time `json:"fetched"`
	Entries []Entry   `json:"entries"`
}

// List returns what a source offers. It is remembered for a day, and for longer if
// the source cannot be reached; that is then the error beside the entries.
func (h Hub) List(ctx context.Context, id string, fresh bool) ([]Entry, error) {
	s, ok := parseSource(id)
	if !ok {
		return nil, fmt.Errorf("%q is not a source; %s", id, forms)
	}
	file := filepath.Join(h.Journal.Home, "cache", "skills", fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(s.id(s.path)))))
	var kept catalog
	if data, _ := os.ReadFile(file); json.Unmarshal(data, &kept) != nil || kept.Version != 1 {
		kept = catalog{}
	}
	if !fresh && s.kind != "folder" && time.Since(kept.Fetched) < catalogLife {
		return kept.Entries, nil
	}
	files, err := h.fetch(ctx, s, true)
	if err != nil {
		return kept.Entries, err
	}
	kept = catalog{1, time.Now(), files.entries(s)}
	data, _ := json.Marshal(kept)
	_ = textfile.Write(file, data, 0o600) // it is only a shortcut
	return kept.Entries, nil
}

// Search ranks what some sources offer, or with none the taps. An empty query gives it
// all. The error tells of those that failed.
func (h Hub) Search(ctx context.Context, query string, sources []string, fresh bool) (_ []Entry, err error) {
	if len(sources) == 0 {
		if sources, err = h.Taps(); err != nil {
			return nil, err
		}
	}
	lists, failures := make([][]Entry, len(sources)), make([]error, len(sources))
	var wg sync.WaitGroup
	for i, id := range sources {
		wg.Go(func() { lists[i], failures[i] = h.List(ctx, id, fresh) })
	}
	wg.Wait()
	all := slices.Concat(lists...)
	if query != "" {
		all = skills.Rank(all, query, func(e Entry) (string, string) { return e.Name, e.Description })
	}
	return all, errors.Join(failures...)
}

var tapsFile = filepath.Join(skills.Kind, ".hub", "taps.json")

type tap struct {
	Repo string `json:"repo"`
	Path string `json:"path,omitempty"`
}

// taps has Hermes's format, and the default ones that were removed.
type taps struct {
	Version int      `json:"version"`
	Taps    []tap    `json:"taps"`
	Removed []string `json:"removed,omitempty"`
}

// Taps lists the sources that a search looks in.
func (h Hub) Taps() ([]string, error) {
	var t taps
	err := readJSON(filepath.Join(h.Journal.Home, tapsFile), &t)
	all := slices.DeleteFunc(slices.Clone(defaultTaps), func(id string) bool { return slices.Contains(t.Removed, id) })
	for _, tap := range t.Taps {
		if !slices.Contains(all, tap.Repo) {
			all = append(all, tap.Repo)
		}
	}
	return all, err
}

// Tap adds a source, which must have skills, or removes one.
func (h Hub) Tap(ctx context.Context, id string, add bool) error {
	now, err := h.Taps()
	if s, ok := parseSource(id); ok && !slices.Contains(now, id) {
		id = s.id(s.path)
	}
	if !add && !slices.Contains(now, id) {
		return cmp.Or(err, fmt.Errorf("%s is not a tap; see: talaria skills tap list", id))
	} else if add {
		if entries, err := h.List(ctx, id, true); err != nil || len(entries) == 0 {
			return cmp.Or(err, fmt.Errorf("%s has no %s", id, skills.Main))
		}
	}
	var t taps
	return changeJSON(ctx, h.Journal.Home, tapsFile, &t, func() {
		t.Version, t.Taps = 1, slices.DeleteFunc(t.Taps, func(old tap) bool { return old.Repo == id })
		if add {
			t.Taps = append(t.Taps, tap{Repo: id})
		} else if slices.Contains(defaultTaps, id) && !slices.Contains(t.Removed, id) {
			t.Removed = append(t.Removed, id)
		}
	})
}

func readJSON(file string, v any) error {
	data, err := textfile.Read(file, 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err = cmp.Or(err, decode(textfile.Clean(data), v)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func decode(text string, v any) error {
	var header struct{ Version int }
	switch {
	case strings.TrimSpace(text) == "":
	case json.Unmarshal([]byte(text), &header) == nil && header.Version > 1:
		return fmt.Errorf("it has format %d; update Talaria", header.Version)
	case json.Unmarshal([]byte(text), v) != nil:
		return errors.New("it is not valid; mend it or delete it")
	}
	return nil
}

func changeJSON(ctx context.Context, home, name string, v any, change func()) error {
	return config.Rewrite(ctx, home, name, func(text, _ string) (string, error) {
		if err := decode(text, v); err != nil {
			return "", err
		}
		change()
		data, err := json.MarshalIndent(v, "", "  ")
		return string(data) + "\n", err
	})
}
