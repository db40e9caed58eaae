package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/textfile"
)

const forms = "give OWNER/REPO/PATH on GitHub, a git address, well-known:URL, the URL of a SKILL.md or an archive, or a folder"

// Hub serves one home.
type Hub struct {
	skills.Library
	// HTTP is nil for a hub that keeps off the network, and lists only what it remembers.
	HTTP *http.Client
}

// Package is a skill that has been fetched, and not yet installed.
type Package struct {
	Entry
	Source   string         `json:"source"`
	Hash     string         `json:"hash"`
	Findings []scan.Finding `json:"findings"`
	Files    tree           `json:"-"`
}

// Fetch gets the one skill that an identifier, or a name in the taps, stands for, and scans it.
func (h Hub) Fetch(ctx context.Context, id string) (p Package, err error) {
	s, ok := parseSource(id)
	if !ok {
		all, err := h.Search(ctx, "", nil, false)
		if p.Entry, err = only(slices.DeleteFunc(all, func(e Entry) bool { return !skills.Same(e.Name, id) }), id, err); err != nil {
			return p, err
		}
		s, _ = parseSource(p.ID)
	}
	files, err := h.fetch(ctx, s, false)
	if p.Entry, err = only(files.entries(s), id, err); err != nil {
		return p, err
	}
	if len(files[path.Join(p.dir, skills.Main)].Data) > skills.MaxFile {
		return p, fmt.Errorf("its %s is over the limit of 1 MiB", skills.Main)
	}
	p.Source, p.Files = s.kind, tree{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f := files[name]
		if name, inside := strings.CutPrefix(name, p.dir+"/"); inside || p.dir == "." {
			if p.Findings = append(p.Findings, f.scan(name)...); !f.Link {
				p.Files[name] = f
			}
		}
	}
	p.Hash = p.Files.hash()
	return p, nil
}

// only returns the one entry, or the one whose folder holds the others.
func only(entries []Entry, id string, failure error) (Entry, error) {
	slices.SortStableFunc(entries, func(a, b Entry) int { return len(a.dir) - len(b.dir) })
	if len(entries) == 0 {
		return Entry{}, cmp.Or(failure, fmt.Errorf("%s is no skill; look with \"talaria skills search\", or %s", id, forms))
	}
	var ids []string
	for _, e := range entries {
		if top := entries[0].dir; top != "." && !strings.HasPrefix(e.dir, top+"/") {
			ids = append(ids, e.ID)
		}
	}
	if len(ids) > 1 {
		return Entry{}, fmt.Errorf("%s could be any of %d skills; name one, such as:\n  %s", id, len(ids), strings.Join(ids[:min(len(ids), 20)], "\n  "))
	}
	return entries[0], nil
}

func (f File) scan(name string) []scan.Finding {
	switch magic := string(f.Data[:min(len(f.Data), 4)]); {
	case scan.Reveal(name) != name || strings.Contains(name, "\n"):
		return []scan.Finding{{File: scan.Reveal(name), What: "has hidden characters in its name", Danger: true}}
	case f.Link:
		return []scan.Finding{{File: name, What: "is a link", Text: "it is left out"}}
	case textfile.IsBinary(f.Data) && name != skills.Main && (f.Executable || magic == "\x7fELF" || magic == "\xcf\xfa\xed\xfe" || strings.HasPrefix(magic, "MZ")):
		return []scan.Finding{{File: name, What: "is a compiled program", Text: "it cannot be scanned"}}
	case textfile.IsBinary(f.Data) && name != skills.Main:
		return nil
	}
	return scan.Text(name, textfile.Clean(f.Data))
}

func (t tree) hash() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(sum, "%q %d\n%s", name, len(t[name].Data), t[name].Data)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// Pin is an installed skill in the lock file, which has Hermes's format.
type Pin struct {
	Source    string   `json:"source"`
	ID        string   `json:"identifier"`
	Verdict   string   `json:"scan_verdict"`
	Hash      string   `json:"content_hash"`
	Path      string   `json:"install_path"`
	Files     []string `json:"files"`
	Installed string   `json:"installed_at"`
	Updated   string   `json:"updated_at"`
}

type lock struct {
	Version   int            `json:"version"`
	Installed map[string]Pin `json:"installed"`
}

var lockFile = filepath.Join(skills.Kind, skills.LockFile)

// Pins returns the installed skills, by name.
func (h Hub) Pins() (map[string]Pin, error) {
	var l lock
	err := readJSON(filepath.Join(h.Journal.Home, lockFile), &l)
	maps.DeleteFunc(l.Installed, func(_ string, pin Pin) bool { return !filepath.IsLocal(pin.Path) || filepath.Clean(pin.Path) == "." })
	return l.Installed, err
}

func (h Hub) path(name string) string { return filepath.Join(h.Journal.Home, skills.Kind, name) }

// Install puts a package in place and pins it. With replace, whatever has its name is archived.
func (h Hub) Install(ctx context.Context, p Package, replace bool) error {
	return h.Journal.Locked(ctx, func() error {
		pins, err := h.Pins()
		now := time.Now().UTC().Format(time.RFC3339)
		pin := Pin{p.Source, p.ID, "safe", p.Hash, cmp.Or(pins[p.Name].Path, p.Name), slices.Sorted(maps.Keys(p.Files)), cmp.Or(pins[p.Name].Installed, now), now}
		if scan.Danger(p.Findings) != "" {
			pin.Verdict = "dangerous"
		} else if p.Findings != nil {
			pin.Verdict = "caution"
		}
		stage := h.path(filepath.Join(".hub", "installing"))
		defer os.RemoveAll(stage)
		if err = cmp.Or(err, os.RemoveAll(stage), p.Files.write(stage)); err != nil {
			return err
		}
		for _, dir := range h.inTheWay(p.Name, pin.Path) {
			if !replace {
				return fmt.Errorf("%s is in the way; add --force to archive it", dir)
			} else if err := h.archive(dir, p.Name); err != nil {
				return err
			}
		}
		if err := cmp.Or(h.pin(ctx, p.Name, &pin), os.MkdirAll(filepath.Dir(h.path(pin.Path)), 0o700)); err != nil {
			return err
		}
		return os.Rename(stage, h.path(pin.Path))
	})
}

func (h Hub) inTheWay(name, folder string) (dirs []string) {
	if _, err := os.Lstat(h.path(folder)); err == nil {
		dirs = []string{h.path(folder)}
	}
	if s, err := h.Find(name); err == nil && s.Origin != skills.Bundled && s.Origin != skills.External && s.Dir != h.path(folder) {
		dirs = append(dirs, s.Dir)
	}
	return dirs
}

func (t tree) write(dir string) error {
	for name, f := range t {
		mode := cond.Pick[fs.FileMode](f.Executable, 0o755, 0o644)
		if err := textfile.Write(filepath.Join(dir, name), f.Data, mode); err != nil {
			return err
		}
	}
	return nil
}

func (h Hub) archive(dir, name string) error {
	to := h.path(skills.ArchivePath(name))
	return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(dir, to))
}

func (h Hub) pin(ctx context.Context, name string, pin *Pin) error {
	l := lock{Installed: map[string]Pin{}}
	return changeJSON(ctx, h.Journal.Home, lockFile, &l, func() {
		if l.Version = 1; l.Installed == nil {
			l.Installed = map[string]Pin{}
		}
		if delete(l.Installed, name); pin != nil {
			l.Installed[name] = *pin
		}
	})
}

// Uninstall archives a skill that the hub installed.
func (h Hub) Uninstall(ctx context.Context, name string) error {
	return h.Journal.Locked(ctx, func() error {
		pins, err := h.Pins()
		pin, ok := pins[name]
		if !ok {
			return cmp.Or(err, h.notInstalled(name))
		}
		if err := h.archive(h.path(pin.Path), name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return h.pin(ctx, name, nil)
	})
}

func (h Hub) notInstalled(name string) error {
	switch s, err := h.Find(name); {
	case err != nil:
		return fmt.Errorf("%w; see: talaria skills list", err)
	case s.Origin == skills.Bundled:
		return fmt.Errorf("%s is part of Talaria; to hide it, list it under skills.disabled", s.Name)
	case s.Origin == skills.FromHub:
		return fmt.Errorf("the hub installed it as %s; give that name", s.Name)
	default:
		return fmt.Errorf("the hub did not install %s; delete %s, or list it under skills.disabled", s.Name, s.Dir)
	}
}

// Standing is how an installed skill compares with its pin.
type Standing struct {
	Name     string `json:"name"`
	Edited   bool   `json:"edited"`            // here
	Outdated bool   `json:"outdated"`          // its source has changed
	Updated  bool   `json:"updated,omitempty"` // just now
	Problem  string `json:"problem,omitempty"`
	// Newest is what its source has now, and Diff leads to that from what is here.
	Newest Package `json:"-"`
	Diff   string  `json:"-"`
}

// Check compares an installed skill with its pin and with its source.
func (h Hub) Check(ctx context.Context, name string, pin Pin) (s Standing) {
	here := &collector{files: tree{}}
	err := here.folder(h.path(pin.Path))
	s = Standing{Name: name, Edited: err == nil && here.files.hash() != pin.Hash}
	if s.Newest, err = h.Fetch(ctx, pin.ID); err != nil {
		s.Problem = err.Error()
		return s
	}
	same := s.Newest.Hash == here.files.hash()
	s.Newest.Name, s.Edited, s.Outdated = name, s.Edited && !same, s.Newest.Hash != pin.Hash && !same
	for _, file := range slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(here.files)), slices.Collect(maps.Keys(s.Newest.Files))...)))) {
		s.Diff += skills.FileDiff(file, here.files[file].Data, s.Newest.Files[file].Data)
	}
	return s
}
