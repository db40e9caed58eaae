package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/zalando/go-keyring"
)

// Source says where a secret is kept, if not in .env.
type Source struct {
	Keyring bool   `yaml:"keyring"`
	Command string `yaml:"command"`
}

// A password manager may be waiting for a fingerprint.
const commandTimeout = 2 * time.Minute

// service keeps the profiles apart in the keyring, and stays the same if a home is moved.
func service(profile string) string { return "talaria/" + profile }

// Get fetches a secret. A command is the user's own, so it runs unconfined, and its first line counts.
func (s Source) Get(profile, name string) (value string, err error) {
	if s.Command == "" {
		if value, err = keyring.Get(service(profile), name); err != nil {
			err = fmt.Errorf("the keyring does not give %s (%w); unlock it, or run: talaria secrets set %[1]s", name, err)
		}
		return value, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", s.Command)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd", "/C", "%TALARIA_COMMAND%") // as an argument, its quotes would be escaped
		cmd.Env = append(os.Environ(), "TALARIA_COMMAND="+s.Command)
	}
	cmd.Stderr, cmd.WaitDelay = os.Stderr, time.Second
	out, err := cmd.Output()
	if value, _, _ = strings.Cut(strings.TrimSpace(string(out)), "\n"); err != nil || value == "" {
		return "", fmt.Errorf("the command for %s gave no secret (%w); try it by hand", name, cmp.Or(err, errors.New("it printed nothing")))
	}
	return strings.TrimSpace(value), nil
}

// Store puts a secret in the system's keyring.
func Store(profile, name, value string) error {
	if err := keyring.Set(service(profile), name, value); err != nil {
		return fmt.Errorf("there is no keyring to use (%w); leave out --keyring to keep it in .env", err)
	}
	return nil
}

// Forget takes a secret out of the system's keyring.
func Forget(profile, name string) error {
	if err := keyring.Delete(service(profile), name); !errors.Is(err, keyring.ErrNotFound) {
		return err
	}
	return nil
}

// Vault fetches each secret when it is first wanted, and makes it known to a masker.
type Vault struct {
	Sources map[string]Source
	Profile string
	Masker  *Masker

	mu       sync.Mutex
	fetched  map[string]string
	problems []error
}

// Get returns "" for a secret that has no source, or whose source fails.
func (v *Vault) Get(name string) string {
	source := v.Sources[name]
	if source == (Source{}) {
		return ""
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.fetched == nil {
		v.fetched = map[string]string{}
	}
	if _, tried := v.fetched[name]; !tried {
		value, err := source.Get(v.Profile, name)
		v.Masker.Add(name, value)
		v.fetched[name], v.problems = value, append(v.problems, err)
	}
	return v.fetched[name]
}

// Err tells of the sources that have failed.
func (v *Vault) Err() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return errors.Join(v.problems...)
}
