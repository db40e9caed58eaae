package skills

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/textfile"
)

// UsageFile says who wrote each skill and when it was used. It has Hermes's format.
const UsageFile = ".usage.json"

// record keeps fields that it does not know.
type record map[string]any

type usage map[string]record

func readUsage(dir string) (u usage) {
	data, _ := textfile.Read(filepath.Join(dir, UsageFile), 16<<20)
	_ = json.Unmarshal([]byte(textfile.Clean(data)), &u) // without it every skill is the user's, which is safe
	return u
}

func changeUsage(ctx context.Context, home, name string, change func(record)) error {
	return config.Rewrite(ctx, home, filepath.Join(Kind, UsageFile), func(text, _ string) (string, error) {
		var u usage
		if _ = json.Unmarshal([]byte(text), &u); u == nil {
			u = usage{}
		}
		if u[name] == nil {
			u[name] = record{}
		}
		u[name]["version"] = 1
		change(u[name])
		data, err := json.MarshalIndent(u, "", "  ")
		return string(data) + "\n", err
	})
}

func (r record) count(counter, when string) {
	n, _ := r[counter].(float64)
	r[counter], r[when] = n+1, time.Now().UTC().Format(time.RFC3339)
}

// byAgent reports whether the agent wrote a skill, and nobody has edited it since.
func (u usage) byAgent(s Skill) bool {
	r := u[s.Name]
	if r["created_by"] != ByAgent {
		return false
	}
	data, _ := s.Read(s.main)
	return r["agent_hash"] == nil || r["agent_hash"] == digest(data)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:16] }

func (u usage) lastUse(name string) (last time.Time) {
	for _, key := range []string{"created_at", "last_used_at", "last_viewed_at", "last_patched_at"} {
		text, _ := u[name][key].(string)
		if at, _ := time.Parse(time.RFC3339, text); at.After(last) {
			last = at
		}
	}
	return last
}

// LockFile lists the skills that the hub installed.
var LockFile = filepath.Join(".hub", "lock.json")

// installedNames returns their names, by their folders.
func installedNames(dir string) map[string]string {
	var lock struct {
		Installed map[string]struct {
			Path string `json:"install_path"`
		}
	}
	data, _ := textfile.Read(filepath.Join(dir, LockFile), 16<<20)
	_ = json.Unmarshal([]byte(textfile.Clean(data)), &lock) // they then count as the user's
	names := map[string]string{}
	for name, pin := range lock.Installed {
		names[filepath.Join(dir, pin.Path)] = Slug(name)
	}
	return names
}
