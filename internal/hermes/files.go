package hermes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/settings"
)

func (h *home) settings(ctx context.Context) error {
	return h.merge(ctx, config.YAMLFile, config.YAMLFile, func(ours, theirs string) (string, bool, error) {
		merged, did, err := config.MergeYAML(ours, theirs, h.Overwrite, &settings.File{}, "model")
		r := h.row("settings")
		for _, problem := range did.Invalid {
			r.leave(1, problem)
		}
		return merged, h.count(r, did), err
	})
}

func (h *home) count(r *Row, did config.Merged) (dropped bool) {
	r.Came, r.There = r.Came+len(did.Added), r.There+did.Same
	return h.conflict(r, did.Differing...)
}

func (h *home) variables(ctx context.Context) error {
	merge := func(ours, theirs string) (string, bool, error) {
		merged, did, err := config.MergeEnv(ours, theirs, h.Overwrite)
		return merged, h.count(h.row("variables"), did), err
	}
	err := h.merge(ctx, config.EnvFile, config.EnvFile, merge)
	if external := h.externalMemory(); external != "" && err == nil {
		err = h.merge(ctx, config.YAMLFile, config.EnvFile, func(ours, _ string) (string, bool, error) { return merge(ours, external) })
	}
	return err
}

// externalMemory returns the variables that lead to the same memories as Hermes's own files and defaults do.
func (h *home) externalMemory() (variables string) {
	var chosen struct {
		Memory struct {
			Provider string `yaml:"provider"`
		} `yaml:"memory"`
	}
	files, err := config.Load(h.from)
	if err == nil {
		_, _ = files.Decode(&chosen) // a mistake has been reported with the settings
	}
	service, ok := remote.Services[chosen.Memory.Provider]
	if !ok {
		return ""
	}
	var saved row
	text, _ := h.theirs(chosen.Memory.Provider + ".json")
	_ = json.Unmarshal([]byte(text), &saved) // it is optional
	scope := cmp.Or(saved.text("user_id"), saved.text("container_tag"), map[string]string{"mem0": "hermes-user", "supermemory": "hermes"}[chosen.Memory.Provider])
	for _, v := range [][2]string{
		{service.Key, saved.text("api_key")}, {service.Scope, strings.ReplaceAll(scope, "{identity}", h.profile)}, {service.URL, cmp.Or(saved.text("base_url"), saved.text("host"))},
	} {
		if v[1] != "" && files.Env[v[0]] == "" {
			variables += v[0] + "=" + strconv.Quote(v[1]) + "\n"
		}
	}
	return variables
}

// keys brings the pools' API keys. A login belongs to Hermes's client, and refreshing it here would end it there.
func (h *home) keys(ctx context.Context) error {
	var theirs struct {
		Providers map[string]json.RawMessage
		Pools     map[string][]row `json:"credential_pool"`
	}
	text, err := h.theirs("auth.json")
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	} else if json.Unmarshal([]byte(text), &theirs) != nil {
		return errors.New("auth.json is not valid")
	}
	r, logins := h.row("stored keys"), slices.Collect(maps.Keys(theirs.Providers))
	add := func(c *auth.Contents) error {
		for provider, entries := range theirs.Pools {
			for _, e := range entries {
				key := auth.NewKey(e.text("access_token"))
				key.Label, key.BaseURL = e.text("label"), e.text("base_url")
				switch {
				case e.text("auth_type") == "oauth":
					logins = append(logins, provider)
				case key.Token == "" || strings.HasPrefix(e.text("source"), "env:"): // it is in .env
				case slices.ContainsFunc(c.Pools[provider], func(old auth.Entry) bool { return old.Token == key.Token }):
					r.There++
				default:
					c.Pools[provider], r.Came = append(c.Pools[provider], key), r.Came+1
				}
			}
		}
		return nil
	}
	ours := auth.File{Home: h.to}
	if contents, failure := ours.Read(); h.DryRun && failure == nil {
		err = add(&contents)
	} else if err = failure; !h.DryRun {
		err = ours.Update(ctx, add)
	}
	for _, provider := range slices.Compact(slices.Sorted(slices.Values(logins))) {
		r.leave(1, "a login is Hermes's own; log in again with: talaria auth add "+provider)
	}
	return err
}

func (h *home) soul(ctx context.Context) error {
	name := func(home string) string {
		if _, err := os.Stat(filepath.Join(home, "SOUL.md")); err != nil {
			if _, err := os.Stat(filepath.Join(home, "soul.md")); err == nil {
				return "soul.md"
			}
		}
		return "SOUL.md"
	}
	return h.merge(ctx, name(h.from), name(h.to), func(ours, theirs string) (string, bool, error) {
		switch r := h.row("soul"); {
		case strings.Join(strings.Fields(ours), " ") == strings.Join(strings.Fields(theirs), " "):
			r.There++
		case strings.TrimSpace(ours) == "" || prompt.IsStarter([]byte(ours)):
			r.Came++
			return theirs, false, nil
		case h.conflict(r, "SOUL.md"):
			return theirs, true, nil
		}
		return ours, false, nil
	})
}

func (h *home) memory(ctx context.Context) (err error) {
	for _, target := range memory.Targets {
		err = errors.Join(err, h.merge(ctx, memory.File(h.from, target), memory.File(h.to, target), func(ours, theirs string) (string, bool, error) {
			merged, added, there := memory.Merge(ours, theirs)
			r := h.row(map[string]string{"user": "user entries", "memory": "memory entries"}[target])
			r.Came, r.There = r.Came+added, r.There+there
			return merged, false, nil
		}))
	}
	return err
}

func (h *home) jobs(ctx context.Context) error {
	name := filepath.Join("cron", "jobs.json")
	return h.merge(ctx, name, name, func(ours, theirs string) (string, bool, error) {
		var mine, other struct{ Jobs []row }
		if err := decodeLoosely(theirs, &other); err != nil && decodeLoosely(theirs, &other.Jobs) != nil {
			return "", false, err
		}
		if err := decodeLoosely(cmp.Or(ours, "{}"), &mine); err != nil {
			return "", false, fmt.Errorf("in Talaria's own: %w", err)
		}
		r := h.row("cron jobs")
		for _, job := range other.Jobs {
			if slices.ContainsFunc(mine.Jobs, func(old row) bool { return old.text("id") == job.text("id") }) {
				r.There++
			} else {
				mine.Jobs, r.Came = append(mine.Jobs, job), r.Came+1
			}
		}
		if r.Came == 0 {
			return ours, false, nil
		}
		r.Notes = append(r.Notes, "they are stored, but Talaria has no scheduler to run them yet")
		return encode(row{"version": 1, "jobs": mine.Jobs, "updated_at": time.Now().Format(time.RFC3339)}), false, nil
	})
}

// pairings brings who is approved. Codes that still wait would expire first.
func (h *home) pairings(ctx context.Context) (err error) {
	to := filepath.Join("platforms", "pairing")
	for _, dir := range []string{"pairing", to} {
		entries, _ := os.ReadDir(filepath.Join(h.from, dir))
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), "-approved.json") {
				err = errors.Join(err, h.mergeObject(ctx, filepath.Join(dir, entry.Name()), filepath.Join(to, entry.Name()), "", func(string) bool { return true }, h.row("pairings")))
			}
		}
	}
	return err
}

// mergeObject adds the wanted members that ours lacks, of a file's JSON object or of one inside it.
func (h *home) mergeObject(ctx context.Context, from, to, inside string, wanted func(key string) bool, r *Row) error {
	return h.merge(ctx, from, to, func(ours, theirs string) (string, bool, error) {
		var mine, other map[string]any
		if err := cmp.Or(decodeLoosely(theirs, &other), decodeLoosely(cmp.Or(strings.TrimSpace(ours), "{}"), &mine)); err != nil || mine == nil {
			return ours, false, err
		}
		into := mine
		if inside != "" {
			if into, _ = mine[inside].(map[string]any); into == nil {
				into = map[string]any{}
			}
			mine[inside] = into
			other, _ = other[inside].(map[string]any)
		}
		for key, value := range other {
			if _, has := into[key]; has {
				r.There++
			} else if wanted(key) {
				into[key], r.Came = value, r.Came+1
			}
		}
		return encode(mine), false, nil
	})
}

// decodeLoosely takes the raw control characters that Hermes leaves in strings.
func decodeLoosely(text string, v any) error {
	var mended strings.Builder
	inString, escaped := false, false
	for _, r := range text {
		if inString && r < ' ' {
			fmt.Fprintf(&mended, `\u%04x`, r)
		} else {
			mended.WriteRune(r)
		}
		inString, escaped = inString != (r == '"' && !escaped), inString && r == '\\' && !escaped
	}
	dec := json.NewDecoder(strings.NewReader(mended.String()))
	dec.UseNumber() // a chat's id has more digits than a float keeps
	return dec.Decode(v)
}

func encode(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(v) // it came from JSON
	return b.String()
}
