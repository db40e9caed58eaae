package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/textfile"
)

const (
	// File holds the routes that were made by command, by name.
	File      = "webhook_subscriptions.json"
	maxFile   = 4 << 20
	noSecret  = "INSECURE_NO_AUTH"
	toLog     = "log"
	toComment = "github_comment"
)

// Route is what to do with the events that are posted to one address.
type Route struct {
	Description string `json:"description,omitempty"`
	Secret      string `json:"secret,omitempty"`
	Events      words  `json:"events,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	Skills      words  `json:"skills,omitempty"`
	Deliver     string `json:"deliver,omitempty"`
	// Extra holds templates for chat_id and thread_id, or repo and pr_number.
	Extra map[string]any `json:"deliver_extra,omitempty"`
	// Only says that the filled-in prompt is delivered as it is, with no model.
	Only bool `json:"deliver_only,omitempty"`

	// Hermes's filters and script are read only to refuse them: passing over them would let more in.
	Filters any `json:"filters,omitempty"`
	Script  any `json:"script,omitempty"`

	// Fixed says that it is in config.yaml, and Problem why it cannot be used.
	Fixed   bool   `json:"-"`
	Problem string `json:"-"`
}

// words is a list, which may be written as one text with commas.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(w))
	}
	*w = Words(text)
	return nil
}

// Words splits at commas. An event's name may have spaces.
func Words(text string) (all []string) {
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word != "" {
			all = append(all, word)
		}
	}
	return all
}

// Routes returns those of the file, and those of the settings, which beat them. Each has its secret.
func (a *Adapter) Routes() (map[string]Route, error) {
	written, err := a.subscriptions()
	all := map[string]Route{}
	for name, raw := range written {
		all[name] = a.parse(name, raw, false)
	}
	for name, raw := range a.fixed {
		all[name] = a.parse(name, raw, true)
	}
	return all, err
}

func (a *Adapter) parse(name string, raw json.RawMessage, fixed bool) (r Route) {
	err := json.Unmarshal(raw, &r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be of the kind %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	r.Fixed, r.Secret, r.Deliver = fixed, cmp.Or(strings.TrimSpace(r.Secret), a.secret), cmp.Or(strings.TrimSpace(r.Deliver), toLog)
	if !strings.Contains(r.Deliver, ":") { // a chat's id keeps its case
		r.Deliver = strings.ToLower(r.Deliver)
	}
	if err = cmp.Or(err, a.check(name, r)); err != nil {
		r.Problem = err.Error()
	}
	return r
}

func (a *Adapter) check(name string, r Route) error {
	switch {
	case name == "" || len(name) > 64 || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return errors.New("a route's name has up to 64 letters, digits, - and _")
	case r.Secret == "":
		return errors.New("it has no secret; give it one, or set WEBHOOK_SECRET")
	case r.Secret == noSecret && !a.loopback():
		return errors.New(noSecret + " is allowed only while WEBHOOK_HOST is a loopback address")
	case r.Filters != nil || r.Script != nil:
		return errors.New("filters and script are not supported; remove them, and choose by events")
	case r.Only && r.Deliver == toLog:
		return errors.New("deliver_only needs a place to deliver to")
	case r.Deliver == toComment && (r.Extra["repo"] == nil || r.Extra["pr_number"] == nil) && r.Extra != nil:
		return errors.New("deliver_extra needs both repo and pr_number, or neither")
	}
	return nil
}

func (a *Adapter) subscriptions() (map[string]json.RawMessage, error) {
	all, path := map[string]json.RawMessage{}, filepath.Join(a.home, File)
	data, err := textfile.Read(path, maxFile)
	if text := strings.TrimSpace(textfile.Clean(data)); err == nil && text != "" && text != "null" {
		err = json.Unmarshal([]byte(text), &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w; mend it or remove it", path, err)
	}
	return all, nil
}

// Subscribe adds a route to the file, or replaces one.
func (a *Adapter) Subscribe(ctx context.Context, name string, r Route) error {
	raw, err := json.Marshal(r)
	if problem := a.parse(name, raw, false).Problem; problem != "" {
		err = errors.New(problem)
	}
	return a.update(ctx, name, func(all map[string]json.RawMessage) error { all[name] = raw; return err })
}

// Remove takes a route out of the file.
func (a *Adapter) Remove(ctx context.Context, name string) error {
	return a.update(ctx, name, func(all map[string]json.RawMessage) error {
		before := len(all)
		if maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool { return key == name }); len(all) == before {
			return Unknown(name)
		}
		return nil
	})
}

// Unknown is the error for a name that no route has.
func Unknown(name string) error {
	return fmt.Errorf("there is no route %q; \"talaria webhook list\" shows them", name)
}

func (a *Adapter) update(ctx context.Context, name string, change func(map[string]json.RawMessage) error) error {
	if a.fixed[name] != nil {
		return fmt.Errorf("the route %s is in config.yaml; change it there", name)
	}
	lock := flock.New(filepath.Join(a.home, "."+File+".lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	all, err := a.subscriptions()
	if err != nil {
		return err
	} else if err := change(all); err != nil {
		return err
	}
	data, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	return textfile.WriteWithin(filepath.Join(a.home, File), append(data, '\n'), 0o600, maxFile)
}
