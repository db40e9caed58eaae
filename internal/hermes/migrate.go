// Package hermes brings a Hermes home over. It only ever reads the source.
package hermes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// Migration is one to be made. It can be made again: what is there already is passed over.
type Migration struct {
	Source, Target string
	DryRun         bool
	// Overwrite lets Hermes's side win where the two differ. Ours is then kept in backups/.
	Overwrite bool
	Progress  func(string)

	Rows []*Row
	// Failed says that something could not be read or written.
	Failed bool
	began  time.Time
}

// Row is what became of one kind of thing.
type Row struct {
	Profile string   `json:"profile"`
	What    string   `json:"what"`
	Came    int      `json:"came"`
	There   int      `json:"already_here"`
	Left    int      `json:"left"`
	Notes   []string `json:"notes,omitempty"`
}

func (r *Row) leave(n int, why string) {
	if r.Left += n; n > 0 && why != "" && !slices.Contains(r.Notes, why) {
		r.Notes = append(r.Notes, why)
	}
}

// Check refuses a source that is not a Hermes home, or that overlaps ours.
func (m *Migration) Check() error {
	if source, target := paths.Real(m.Source), paths.Real(m.Target); paths.Within(source, target) || paths.Within(target, source) {
		return fmt.Errorf("%s and Talaria's home, %s, overlap; set TALARIA_HOME to a folder of its own", m.Source, m.Target)
	}
	for _, name := range []string{config.YAMLFile, config.EnvFile, store.File, "SOUL.md", "memories", "skills", config.ProfileDir} {
		if _, err := os.Stat(filepath.Join(m.Source, name)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s is not a Hermes home; name the folder that has config.yaml with --source", m.Source)
}

// Run brings over the home and its profiles. Trouble with one part does not stop the others.
func (m *Migration) Run(ctx context.Context) error {
	if err := m.Check(); err != nil {
		return err
	}
	m.began = time.Now()
	root, name := config.Locate(m.Target)
	first := &home{m, name, m.Source, m.Target}
	first.bring(ctx)
	entries, _ := os.ReadDir(filepath.Join(m.Source, config.ProfileDir))
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Type().IsRegular() || e.Name()[0] == '.' }) {
		profiles := first.row("profiles")
		to, err := config.ProfileHome(root, entry.Name())
		_, missing := os.Stat(to)
		switch {
		case err != nil || to == root:
			profiles.leave(1, entry.Name()+" cannot name a profile")
			continue
		case missing == nil:
			profiles.There++
		default:
			profiles.Came++
		}
		(&home{m, filepath.Base(to), filepath.Join(m.Source, config.ProfileDir, entry.Name()), to}).bring(ctx)
	}
	if sticky, _ := first.theirs(config.StickyFile); !slices.Contains([]string{"", config.DefaultProfile}, strings.TrimSpace(sticky)) {
		row := first.row("profiles")
		row.Notes = append(row.Notes, "to start in the one that Hermes does, run: talaria profile use "+strings.TrimSpace(sticky))
	}
	return ctx.Err()
}

// home is one profile on its way.
type home struct {
	*Migration
	profile, from, to string
}

// row returns this profile's row for something.
func (h *home) row(what string) *Row {
	i := slices.IndexFunc(h.Rows, func(r *Row) bool { return r.Profile == h.profile && r.What == what })
	if i < 0 {
		i, h.Rows = len(h.Rows), append(h.Rows, &Row{Profile: h.profile, What: what})
	}
	return h.Rows[i]
}

func (h *home) bring(ctx context.Context) {
	for _, part := range []struct {
		what  string
		bring func(context.Context) error
	}{
		{"settings", h.settings}, {"variables", h.variables}, {"stored keys", h.keys}, {"soul", h.soul}, {"memory entries", h.memory},
		{"skills", h.skills}, {"scripts", h.scripts}, {"cron jobs", h.jobs}, {"pairings", h.pairings}, {"sessions", h.sessions}, {"other", h.others},
	} {
		if ctx.Err() != nil {
			return
		}
		h.Progress(h.profile + ": " + part.what)
		var err error
		if !h.DryRun {
			err = os.MkdirAll(filepath.Join(h.to, "locks"), 0o700)
		}
		if err = cmp.Or(err, part.bring(ctx)); err != nil {
			h.row(part.what).leave(1, err.Error())
			h.Failed = true
		}
	}
}

const maxFile = 32 << 20

func readText(path string) (string, error) {
	data, err := textfile.Read(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return textfile.Clean(data), err
}

// theirs returns a file of the source, or "" if there is none.
func (h *home) theirs(name string) (string, error) { return readText(filepath.Join(h.from, name)) }

// merge rewrites a file of ours with one of theirs. change reports whether it dropped anything of ours.
func (h *home) merge(ctx context.Context, from, to string, change func(ours, theirs string) (merged string, dropped bool, err error)) error {
	theirs, err := h.theirs(from)
	if err != nil || strings.TrimSpace(theirs) == "" {
		return err
	}
	if h.DryRun {
		ours, err := readText(filepath.Join(h.to, to))
		if err == nil {
			_, _, err = change(ours, theirs)
		}
		return err
	}
	if paths.Within(paths.Real(h.Source), paths.Real(filepath.Join(h.to, to))) {
		return nil // ours is a link to theirs
	}
	return config.Rewrite(ctx, h.to, to, func(ours, _ string) (string, error) {
		merged, dropped, err := change(ours, theirs)
		if err == nil && dropped {
			err = textfile.Copy(filepath.Join(h.to, to), h.kept(to))
		}
		return merged, err
	})
}

// kept is where something of ours goes before it is overwritten.
func (h *home) kept(name string) string {
	return filepath.Join(h.to, store.BackupDir, h.began.Format("before-migrate-20060102-150405"), name)
}

// conflict counts things that differ on the two sides, and reports whether theirs win.
func (h *home) conflict(r *Row, names ...string) bool {
	if h.Overwrite {
		r.Came += len(names)
	} else {
		r.leave(len(names), "ours is kept, as it differs (--overwrite replaces it): "+strings.Join(names, ", "))
	}
	return h.Overwrite && len(names) > 0
}

// others names what has no place here.
func (h *home) others(context.Context) error {
	for name := range strings.FieldsSeq("plugins hooks skill-bundles mcp-tokens checkpoints kanban.db webhook_subscriptions.json gateway.json platforms/whatsapp whatsapp cron/output") {
		inside, _ := os.ReadDir(filepath.Join(h.from, name))
		if info, err := os.Stat(filepath.Join(h.from, name)); err == nil && (!info.IsDir() || len(inside) > 0) {
			h.row("other").leave(1, name+" stays in Hermes")
		}
	}
	return nil
}
