// Package pairing lets an owner admit a stranger, by a code that the stranger is given in the chat.
// Its files are those of Hermes.
package pairing

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	alphabet    = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	codeLife    = time.Hour
	codeEvery   = 10 * time.Minute
	maxPending  = 3
	maxFailures = 5
	limitsFile  = "_rate_limits.json"
)

// Person is someone who has asked to be let in, or has been. Times are Unix seconds.
type Person struct {
	User     string  `json:"user_id,omitempty"`
	Name     string  `json:"user_name"`
	Created  float64 `json:"created_at,omitempty"`
	Approved float64 `json:"approved_at,omitempty"`
	Owner    bool    `json:"owner,omitempty"`
	// Chat is where they asked.
	Chat string `json:"chat_id,omitempty"`
}

// Book is the pairings of one platform in one home.
type Book struct {
	Home, Platform string
	// Store shares changes with other nodes. Reading needs none.
	Store *store.Store
}

func (b Book) path(name string) string { return filepath.Join(b.Home, "platforms", "pairing", name) }

func load[T any](path string) (all map[string]T, err error) {
	data, err := textfile.Read(path, 16<<20)
	if text := strings.TrimSpace(textfile.Clean(data)); errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil && text != "" && json.Unmarshal([]byte(text), &all) != nil {
		all, err = nil, fmt.Errorf("%s is not the JSON that it should be; mend it or delete it", path)
	}
	if all == nil {
		all = map[string]T{}
	}
	return all, err
}

// Approved returns those who have been let in, by their ids.
func (b Book) Approved() (map[string]Person, error) {
	return load[Person](b.path(b.Platform + "-approved.json"))
}

// Pending returns the requests that have not expired, by their codes.
func (b Book) Pending() (map[string]Person, error) {
	all, err := load[Person](b.path(b.Platform + "-pending.json"))
	maps.DeleteFunc(all, func(_ string, p Person) bool { return now()-p.Created > codeLife.Seconds() })
	return all, err
}

func now() float64 { return float64(time.Now().Unix()) }

type files struct {
	approved, pending map[string]Person
	limits            map[string]float64
}

func (b Book) update(ctx context.Context, change func(files) error) error {
	return b.Store.ChangeFiles(ctx, func() error { return b.rewrite(ctx, change) })
}

// rewrite saves what change leaves, also if it fails: a wrong code counts.
func (b Book) rewrite(ctx context.Context, change func(files) error) error {
	if err := os.MkdirAll(b.path(""), 0o700); err != nil {
		return err
	}
	lock := flock.New(b.path(".lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	approved, err1 := b.Approved()
	pending, err2 := b.Pending()
	limits, err3 := load[float64](b.path(limitsFile))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	maps.DeleteFunc(limits, func(key string, at float64) bool {
		return !strings.HasPrefix(key, "_failures") && now()-at > codeEvery.Seconds()
	})
	before := fmt.Sprint(approved, pending, limits)
	err := change(files{approved, pending, limits})
	if fmt.Sprint(approved, pending, limits) == before { // a stranger's flood costs no writes
		return err
	}
	for i, value := range []any{approved, pending, limits} {
		data, _ := json.MarshalIndent(value, "", "  ") // strings and numbers
		name := []string{b.Platform + "-approved.json", b.Platform + "-pending.json", limitsFile}[i]
		err = errors.Join(err, textfile.Write(b.path(name), data, 0o600))
	}
	return err
}

// Request returns a code for a stranger, or "" if they are to get no answer for now.
func (b Book) Request(ctx context.Context, p Person) (code string, err error) {
	err = b.update(ctx, func(f files) error {
		key := b.Platform + ":" + p.User
		if f.limits[key] > 0 || f.limits["_lockout:"+b.Platform] > now() {
			return nil
		}
		maps.DeleteFunc(f.pending, func(_ string, old Person) bool { return old.User == p.User })
		if len(f.pending) >= maxPending {
			return nil
		}
		letters := make([]byte, 8)
		_, _ = rand.Read(letters) // documented never to fail
		for i := range letters {
			letters[i] = alphabet[int(letters[i])%len(alphabet)]
		}
		code, p.Created = string(letters), now()
		f.pending[code], f.limits[key] = p, now()
		return nil
	})
	return code, err
}

// Approve lets in whoever was given a code.
func (b Book) Approve(ctx context.Context, code string, owner bool) (p Person, err error) {
	err = b.update(ctx, func(f files) error {
		failures, lockout := "_failures:"+b.Platform, "_lockout:"+b.Platform
		if left := f.limits[lockout] - now(); left > 0 {
			return fmt.Errorf("after %d wrong codes, pairing on %s is locked for %.0f more minutes", maxFailures, b.Platform, left/60)
		}
		code = strings.ToUpper(strings.TrimSpace(code))
		var found bool
		if p, found = f.pending[code]; !found {
			if f.limits[failures]++; f.limits[failures] >= maxFailures {
				f.limits[failures], f.limits[lockout] = 0, now()+codeLife.Seconds()
			}
			return fmt.Errorf("nobody on %s has that code, or it has expired; see: talaria pairing list", b.Platform)
		}
		delete(f.pending, code)
		delete(f.limits, failures)
		f.approved[p.User] = Person{Name: p.Name, Approved: now(), Owner: owner}
		return nil
	})
	return p, err
}

// Revoke shuts someone out again.
func (b Book) Revoke(ctx context.Context, user string) error {
	return b.update(ctx, func(f files) error {
		if _, found := f.approved[user]; !found {
			return fmt.Errorf("%s is not paired on %s; those who are: %s", user, b.Platform, cmp.Or(strings.Join(slices.Sorted(maps.Keys(f.approved)), ", "), "nobody"))
		}
		delete(f.approved, user)
		return nil
	})
}

// Clear drops every request.
func (b Book) Clear(ctx context.Context) error {
	return b.update(ctx, func(f files) error { clear(f.pending); return nil })
}
