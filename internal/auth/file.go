// Package auth keeps credentials: the keys and logins in auth.json, the pools that
// rotate them, and the OAuth flows that obtain them.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	fileName    = "auth.json"
	fileVersion = 1
)

// Entry is one credential.
type Entry struct {
	ID     string `json:"id"`
	Label  string `json:"label,omitempty"`
	Type   string `json:"auth_type"` // api_key or oauth
	Source string `json:"source"`    // manual, or the variable or setting that holds it
	Token  string `json:"access_token"`
	// BaseURL names the one host that gets it. Empty means the provider's own.
	BaseURL string `json:"base_url,omitempty"`

	RefreshToken string `json:"refresh_token,omitempty"`
	ExpiresAt    int64  `json:"expires_at_ms,omitempty"`
	ClientID     string `json:"client_id,omitempty"`
}

// NewKey returns an entry for a key that the user gave.
func NewKey(key string) Entry {
	return Entry{ID: strings.ToLower(rand.Text()[:8]), Type: "api_key", Source: "manual", Token: key}
}

// IsLogin reports whether the entry came from OAuth and can expire.
func (e Entry) IsLogin() bool { return e.Type == "oauth" }

// Fingerprint names the credential in shared state, and reveals nothing of it.
func (e Entry) Fingerprint() string {
	identity := e.Token
	if e.IsLogin() {
		identity = e.ID
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))[:24]
}

// Contents is auth.json.
type Contents struct {
	Version int                `json:"version"`
	Pools   map[string][]Entry `json:"credential_pool"`
	// Clients are the client ids that providers issued to this home, and Host is
	// the name under which they know it.
	Clients map[string]string `json:"issued_clients,omitempty"`
	Host    string            `json:"host_id,omitempty"`
}

// File is the auth.json of a home.
type File struct{ Home string }

// Read returns the file's contents. A missing file is an empty one.
func (f File) Read() (Contents, error) {
	path := filepath.Join(f.Home, fileName)
	data, err := textfile.Read(path, 1<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Contents{}, err
	}
	c, _, err := parse(textfile.Clean(data))
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return c, err
}

// Update reads, changes and saves the file under one lock, across processes.
func (f File) Update(ctx context.Context, change func(*Contents) error) error {
	var failed error
	err := config.Rewrite(ctx, f.Home, fileName, func(text, _ string) (string, error) {
		c, all, err := parse(text)
		if err != nil {
			return "", err
		}
		if failed = change(&c); failed != nil {
			return "", failed
		}
		// Over all that was there, so that keys of other programs survive.
		data, _ := json.Marshal(c)
		_ = json.Unmarshal(data, &all)
		data, err = json.MarshalIndent(all, "", "  ")
		return string(data) + "\n", err
	})
	if failed != nil {
		return failed // without the file's name, which is not at fault
	}
	return err
}

func parse(text string) (c Contents, all map[string]json.RawMessage, err error) {
	if strings.TrimSpace(text) != "" {
		if err = errors.Join(json.Unmarshal([]byte(text), &c), json.Unmarshal([]byte(text), &all)); err != nil {
			return c, nil, errors.New("it is not valid; mend it, or delete it and run: talaria auth add")
		}
	}
	if c.Version > fileVersion {
		return c, nil, fmt.Errorf("it has format %d; update Talaria", c.Version)
	}
	if c.Version = fileVersion; c.Pools == nil {
		c.Pools = map[string][]Entry{}
	}
	if c.Clients == nil {
		c.Clients = map[string]string{}
	}
	return c, all, nil
}
