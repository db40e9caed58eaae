package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	cacheVersion = 1
	// Servers get mended, so what one refused is tried again after a while.
	quirksLife = 7 * 24 * time.Hour
)

// Card is what is remembered about one endpoint.
type Card struct {
	Version int       `json:"version"`
	Model   string    `json:"model"`
	Facts   llm.Facts `json:"facts"`
	Checked time.Time `json:"checked"`

	Quirks  json.RawMessage `json:"quirks,omitempty"`
	Learned time.Time       `json:"learned,omitzero"`
}

// Cache keeps one small file for each endpoint. It is only ever a shortcut, so
// its failures are not reported.
type Cache struct {
	Dir string
	mu  sync.Mutex
}

func (c *Cache) path(ep llm.Endpoint) string {
	sum := sha256.Sum256([]byte(ep.Name() + "\x00" + ep.BaseURL + "\x00" + ep.Format.Path()))
	return filepath.Join(c.Dir, fmt.Sprintf("%x.json", sum[:8]))
}

// Get returns an endpoint's card, if there is one.
func (c *Cache) Get(ep llm.Endpoint) (card Card, found bool) {
	data, _ := os.ReadFile(c.path(ep))
	if json.Unmarshal(data, &card) != nil || card.Version != cacheVersion {
		return Card{}, false
	}
	if time.Since(card.Learned) > quirksLife {
		card.Quirks = nil
	}
	return card, true
}

// Change updates an endpoint's card.
func (c *Cache) Change(ep llm.Endpoint, change func(*Card)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	card, _ := c.Get(ep)
	change(&card)
	card.Version, card.Model = cacheVersion, ep.Name()
	if data, err := json.Marshal(card); err == nil {
		_ = textfile.Write(c.path(ep), data, 0o600)
	}
}
