package hermes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/talaria/talaria/internal/textfile"
)

// recordFile lists what has come into a home, so that what is removed there afterwards stays away.
const (
	recordFile    = "migrated.json"
	recordVersion = 1
)

const whyRemoved = "removed or changed here after an earlier run, so not brought again (delete " + recordFile + " to undo that)"

// record has a key for each thing. A key holds a name or a digest, never the content.
// Only a session has a value, which is the id of its newest copy.
type record struct {
	Version int               `json:"version"`
	Came    map[string]string `json:"came"`
}

func (h *home) readRecord() error {
	file, saved := filepath.Join(h.to, recordFile), record{}
	text, err := readText(file)
	switch {
	case err != nil:
		return err
	case text != "" && json.Unmarshal([]byte(text), &saved) != nil:
		return fmt.Errorf("%s is damaged; delete it, though what you have removed since the last run then comes again", file)
	case saved.Version > recordVersion:
		return fmt.Errorf("%s has format %d; update Talaria", file, saved.Version)
	}
	h.before, h.came = saved.Came, map[string]string{}
	maps.Copy(h.came, h.before)
	return nil
}

func (h *home) writeRecord() error {
	if h.DryRun || maps.Equal(h.before, h.came) {
		return nil
	}
	return textfile.Write(filepath.Join(h.to, recordFile), []byte(encode(record{recordVersion, h.came})), 0o600)
}

func (h *home) cameBefore(key string) bool {
	_, came := h.before[key]
	return came
}

// admit counts and records a thing, and reports whether to bring it: it is not here, and never was.
func (h *home) admit(r *Row, key, name string, here bool) bool {
	switch h.came[key] = ""; {
	case here:
		r.There++
	case h.cameBefore(key):
		r.leave(1, whyRemoved, name)
	default:
		r.Came++
		return true
	}
	return false
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
