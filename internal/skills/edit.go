package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/textfile"
)

// Edit is a change to one skill. Its paths are below the home's skills folder.
type Edit struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Own says that the skill is the agent's.
	Own   bool       `json:"own,omitempty"`
	Files []FileEdit `json:"files,omitempty"`
	// Shown is the diff that matters, where the files are a copy of a skill from elsewhere.
	Shown string `json:"shown,omitempty"`
	// Archive is where the folder goes instead.
	Archive string `json:"archive,omitempty"`
}

// FileEdit is a file before and after. Nil is no file.
type FileEdit struct {
	Name string `json:"name"`
	Old  []byte `json:"old"`
	New  []byte `json:"new"`
}

// Apply implements [journal.Edit].
func (e *Edit) Apply(ctx context.Context, home string, undo bool) (err error) {
	dir := filepath.Join(home, Kind, e.Dir)
	if e.Archive != "" {
		err = move(dir, filepath.Join(home, Kind, e.Archive), undo)
	} else {
		err = e.write(dir, undo)
	}
	if err != nil || !e.Own {
		return err
	}
	return changeUsage(ctx, home, e.Name, func(r record) {
		r.count("patch_count", "last_patched_at")
		r["created_by"], r["created_at"], r["state"] = ByAgent, cmp.Or(r["created_at"], r["last_patched_at"]), "active"
		if data, err := os.ReadFile(filepath.Join(dir, Main)); err == nil {
			r["agent_hash"] = digest(data)
		} else if r["state"] = "archived"; r["agent_hash"] == nil {
			r["agent_hash"] = "" // so that a skill which takes its name is not taken for the agent's
		}
	})
}

func move(from, to string, back bool) error {
	if back {
		from, to = to, from
	}
	_, missing := os.Lstat(from)
	if _, free := os.Lstat(to); free == nil && missing == nil {
		return fmt.Errorf("%s is in the way; move it first", to)
	} else if free == nil {
		return nil
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(from, to))
}

func (e *Edit) write(dir string, undo bool) error {
	files := slices.Clone(e.Files)
	for i, f := range files {
		if undo {
			files[i].Old, files[i].New = f.New, f.Old
		}
		now, err := textfile.Read(filepath.Join(dir, f.Name), MaxFile)
		is := func(content []byte) bool { return (err != nil) == (content == nil) && bytes.Equal(now, content) }
		if !is(f.Old) && !is(f.New) {
			return fmt.Errorf("%s %w", filepath.Join(dir, f.Name), journal.ErrChanged)
		}
	}
	for _, f := range files {
		file := filepath.Join(dir, f.Name)
		if f.New != nil {
			if err := textfile.Write(file, f.New, 0o644); err != nil {
				return err
			}
		} else if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for f.New == nil && file != dir {
			file = filepath.Dir(file)
			if info, err := os.Lstat(file); err == nil && info.IsDir() {
				_ = os.Remove(file) // only if it is empty now
			}
		}
	}
	return nil
}

// Diff implements [journal.Edit].
func (e *Edit) Diff() (diff string) {
	if e.Archive != "" {
		return fmt.Sprintf("%s moves to %s", e.Dir, e.Archive)
	}
	if e.Shown != "" {
		return "The skill is copied into the home, with this change:\n" + strings.TrimRight(e.Shown, "\n")
	}
	for _, f := range e.Files {
		diff += FileDiff(path.Join(e.Dir, f.Name), f.Old, f.New)
	}
	return strings.TrimRight(diff, "\n")
}

// FileDiff shows how a file changes.
func FileDiff(name string, before, after []byte) string {
	if !bytes.Equal(before, after) && (textfile.IsBinary(before) || textfile.IsBinary(after)) {
		return name + " is not text, and changes\n"
	}
	return udiff.Unified("a/"+name, "b/"+name, textfile.Clean(before), textfile.Clean(after))
}

// ArchivePath is a fresh place for a skill that is put away.
func ArchivePath(name string) string {
	return path.Join(".archive", name+time.Now().Format("-20060102-150405.000"))
}

// Curate archives the agent's own skills that have been unused for so long, and returns a line about each.
func (l Library) Curate(ctx context.Context, idle time.Duration) (notices []string, err error) {
	usage := readUsage(l.dir())
	for _, s := range l.All() {
		if s.Origin != ByAgent || usage[s.Name]["pinned"] == true || s.lastUsed.IsZero() || time.Since(s.lastUsed) < idle {
			continue
		}
		out, err := l.Journal.Do(ctx, core.Invocation{}, Kind, "unused since "+s.lastUsed.Format(time.DateOnly), func() (journal.Plan, error) {
			if _, err := os.Stat(s.Dir); err != nil {
				return journal.Plan{}, nil // another process was first
			}
			return l.archive(s), nil
		})
		if err != nil {
			return notices, err
		} else if out.Notice != "" {
			notices = append(notices, out.Notice)
		}
	}
	return notices, nil
}

func (l Library) archive(s Skill) journal.Plan {
	edit := l.editOf(s)
	edit.Archive = ArchivePath(s.Name)
	return journal.Plan{Edit: edit, Summary: "Archived the skill " + s.Name, Text: "It is archived."}
}

func (l Library) editOf(s Skill) *Edit {
	dir, _ := filepath.Rel(l.dir(), s.Dir)
	return &Edit{Name: s.Name, Dir: filepath.ToSlash(dir), Own: s.Origin == ByAgent}
}
