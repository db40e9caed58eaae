package hermes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/textfile"
)

func (h *home) skills(ctx context.Context) (err error) {
	from := filepath.Join(h.from, skills.Kind)
	ours := skills.In(filepath.Join(h.to, skills.Kind))
	var taken []string // the names whose records come too
	for _, s := range skills.In(from) {
		name, _ := filepath.Rel(h.from, s.Dir)
		to := name
		inPlace := slices.ContainsFunc(ours, func(mine skills.Skill) bool { return mine.Dir == filepath.Join(h.to, name) })
		if i := slices.IndexFunc(ours, func(mine skills.Skill) bool { return skills.Same(mine.Name, s.Name) }); i >= 0 && !inPlace {
			to, _ = filepath.Rel(h.to, ours[i].Dir)
		}
		r := h.row("skills")
		came := r.Came
		if err = errors.Join(err, h.copy(name, to, r)); r.Came > came {
			taken = append(taken, s.Name)
		}
	}
	wanted := func(name string, _ bool) bool { return slices.Contains(taken, name) }
	for file, inside := range map[string]string{skills.UsageFile: "", skills.LockFile: "installed"} {
		file = filepath.Join(skills.Kind, file)
		err = errors.Join(err, h.mergeObject(ctx, file, file, inside, wanted))
	}
	for _, name := range []string{".archive", filepath.Join(".hub", "taps.json")} {
		name = filepath.Join(skills.Kind, name)
		if _, missing := os.Stat(filepath.Join(h.to, name)); missing != nil {
			err = errors.Join(err, h.copy(name, name, &Row{}))
		} else if h.cameBefore(fileKey(name)) {
			h.see(name)
		}
	}
	return err
}

func (h *home) scripts(context.Context) (err error) {
	entries, _ := os.ReadDir(filepath.Join(h.from, "scripts"))
	for _, entry := range entries {
		name := filepath.Join("scripts", entry.Name())
		err = errors.Join(err, h.copy(name, name, h.row("scripts")))
	}
	return err
}

func fileKey(name string) string { return "file " + filepath.ToSlash(name) }

// copy brings a file or a folder as one thing.
func (h *home) copy(name, as string, r *Row) (err error) {
	from, to := filepath.Join(h.from, name), filepath.Join(h.to, as)
	files := filesIn(from, ".", 0)
	for _, file := range files {
		h.see(filepath.Join(name, file))
	}
	_, missing := os.Lstat(to)
	switch key := fileKey(name); {
	case files == nil:
		return nil
	case missing != nil || !slices.ContainsFunc(files, func(file string) bool { return !sameFile(filepath.Join(from, file), filepath.Join(to, file)) }):
		if !h.admit(r, key, filepath.ToSlash(as), missing == nil) {
			return nil
		}
	case !h.conflict(r, filepath.ToSlash(as)):
		return nil
	}
	defer func() {
		if h.came[fileKey(name)] = ""; err != nil {
			delete(h.came, fileKey(name))
		}
	}()
	if h.DryRun {
		return nil
	} else if paths.Within(paths.Real(h.Source), paths.Real(filepath.Dir(to))) {
		return fmt.Errorf("%s leads into the source, so nothing is written there", to)
	}
	stage := filepath.Join(h.to, ".migrate-copy")
	defer os.RemoveAll(stage)
	err = os.RemoveAll(stage)
	for i := 0; i < len(files) && err == nil; i++ {
		err = textfile.Copy(filepath.Join(from, files[i]), filepath.Join(stage, files[i]))
	}
	if err == nil && missing == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(h.kept(as)), 0o700), os.Rename(to, h.kept(as)))
	}
	if err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(stage, to))
}

// filesIn lists the regular files at or below a path, through links.
func filesIn(root, name string, depth int) (files []string) {
	const maxDepth = 12 // ends a circle of links
	info, err := os.Stat(filepath.Join(root, name))
	if err != nil || info.Name() == "__pycache__" || depth > maxDepth {
		return nil
	} else if info.Mode().IsRegular() {
		return []string{name}
	}
	entries, _ := os.ReadDir(filepath.Join(root, name))
	for _, entry := range entries {
		files = append(files, filesIn(root, filepath.Join(name, entry.Name()), depth+1)...)
	}
	return files
}

func sameFile(a, b string) bool {
	first, errA := textfile.Read(a, 1<<30)
	second, errB := textfile.Read(b, 1<<30)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
