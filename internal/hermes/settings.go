package hermes

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/settings"
)

// wholeSection is never mixed from the two sides.
const wholeSection = "model"

func (h *home) settings(ctx context.Context) error {
	return h.merge(ctx, config.YAMLFile, config.YAMLFile, func(ours, theirs string) (string, bool, error) {
		theirs, valid, err := config.MergeYAML("", theirs, false, &settings.File{})
		if err != nil {
			return "", false, err
		}
		r, all := h.row("settings"), tree(theirs)
		for _, problem := range valid.Invalid {
			r.leave(1, problem)
		}
		removed, _ := h.removedSettings(r, tree(ours), all, "")
		if theirs, err = without(ctx, theirs, removed); err != nil {
			return "", false, err
		}
		merged, did, err := config.MergeYAML(ours, theirs, h.Overwrite, &settings.File{}, wholeSection)
		h.recordSettings(tree(merged), all, "")
		var f settings.File
		_ = config.Parse(merged, &f) // every command tells of a mistake in it
		name := strings.ToLower(f.Display.Personality)
		if prompt.Manners(f.Agent.Personalities, f.Personalities)[name] == "" && !slices.Contains([]string{"", "none", "default", "neutral"}, name) {
			r.note(fmt.Sprintf("Talaria has no personality %q, so display.personality does nothing; define it with: talaria config set personalities.%[1]s TEXT", name))
		}
		return merged, h.count(r, did), err
	})
}

func tree(yaml string) (all map[string]any) {
	_ = config.Parse(strings.TrimPrefix(yaml, "\uFEFF"), &all) // the merge tells of a mistake
	return all
}

// section returns a setting's parts, if each can be named and merged on its own.
func section(key string, value any) map[string]any {
	parts, _ := value.(map[string]any)
	if key == wholeSection || len(parts) == 0 || strings.Contains(strings.Join(slices.Collect(maps.Keys(parts)), ""), ".") {
		return nil
	}
	return parts
}

func (h *home) recordSettings(ours, theirs map[string]any, prefix string) {
	for name, value := range theirs {
		mine, here := ours[name]
		if parts := section(prefix+name, value); parts != nil {
			inside, _ := mine.(map[string]any)
			h.recordSettings(inside, parts, prefix+name+".")
		} else if here && reflect.DeepEqual(mine, value) {
			h.came["setting "+prefix+name] = ""
		}
	}
}

// removedSettings lists what came before and is gone now, and says whether that is all of theirs.
func (h *home) removedSettings(r *Row, ours, theirs map[string]any, prefix string) (keys []string, all bool) {
	all = true
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		key, gone := prefix+name, false
		mine, here := ours[name]
		var some []string
		if parts := section(key, theirs[name]); parts != nil {
			inside, _ := mine.(map[string]any)
			some, gone = h.removedSettings(r, inside, parts, key+".")
		} else if gone = !here && h.cameBefore("setting "+key); gone {
			r.leave(1, whyRemoved, key)
		}
		if gone {
			some = []string{key}
		}
		keys, all = append(keys, some...), all && gone
	}
	return keys, all
}

// without deletes settings from a text. Only a file can be edited, so it makes one.
func without(ctx context.Context, yaml string, keys []string) (string, error) {
	if keys == nil {
		return yaml, nil
	}
	dir, err := os.MkdirTemp("", "talaria-migrate")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, config.YAMLFile)
	err = os.WriteFile(file, []byte(yaml), 0o600)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = config.Edit(ctx, dir, func(doc *config.Document) error { return doc.Delete(keys[i]) })
	}
	if err != nil {
		return "", err
	}
	return readText(file)
}
