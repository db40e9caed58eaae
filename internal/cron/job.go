// Package cron keeps the scheduled jobs: their definitions in cron/jobs.json, which people
// edit, and what running them changes in the database.
package cron

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/schedule"
	"github.com/talaria/talaria/internal/store"
)

// Options is the cron section of the settings.
type Options struct {
	Wrap          bool          `yaml:"wrap_response"`
	Parallel      int           `yaml:"max_parallel_jobs"`
	ScriptTimeout time.Duration `yaml:"script_timeout_seconds" min:"1"`
	RunTimeout    time.Duration `yaml:"run_timeout_seconds" min:"1"`
	MaxCost       float64       `yaml:"max_cost"`
}

// Defaults returns the options of someone who has set none.
func Defaults() Options {
	return Options{Wrap: true, ScriptTimeout: 2 * time.Minute, RunTimeout: time.Hour, MaxCost: 1}
}

// Withheld names the toolsets that a run never has.
func Withheld() []string { return []string{"cronjob", "messaging", "clarify", "memory"} }

// Job is a definition. Problem says why it cannot run, if it cannot.
type Job struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Prompt   string `json:"prompt"`
	Schedule timing `json:"schedule"`
	Zone     string `json:"timezone"`
	Repeat   repeat `json:"repeat"`
	Enabled  *bool  `json:"enabled"`
	State    string `json:"state"`
	Why      string `json:"paused_reason"`
	// Seed is when the first run is due. After that the database knows.
	Seed string `json:"next_run_at"`

	Deliver  words   `json:"deliver"`
	Origin   *origin `json:"origin"`
	Skills   words   `json:"skills"`
	Skill    string  `json:"skill"`
	Model    string  `json:"model"`
	Provider string  `json:"provider"`
	BaseURL  string  `json:"base_url"`
	Script   string  `json:"script"`
	NoAgent  bool    `json:"no_agent"`
	Context  words   `json:"context_from"`
	Toolsets words   `json:"enabled_toolsets"`
	Workdir  string  `json:"workdir"`
	MaxCost  float64 `json:"max_cost"`

	Problem string `json:"-"`
	raw     string
}

// These take what people write by hand as well as what Hermes writes.
type (
	timing struct {
		schedule.Schedule
		text string
	}
	repeat struct {
		Times     int `json:"times"`
		Completed int `json:"completed"`
	}
	words  []string
	id     string
	origin struct {
		Platform string `json:"platform"`
		Chat     id     `json:"chat_id"`
		Thread   id     `json:"thread_id"`
	}
)

func (t *timing) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &t.text) == nil {
		return nil
	}
	return json.Unmarshal(data, &t.Schedule)
}

func (r *repeat) UnmarshalJSON(data []byte) error {
	type plain repeat
	if json.Unmarshal(data, &r.Times) == nil {
		return nil
	}
	return json.Unmarshal(data, (*plain)(r))
}

func (w *words) UnmarshalJSON(data []byte) error {
	var list string
	if json.Unmarshal(data, &list) != nil {
		return json.Unmarshal(data, (*[]string)(w))
	}
	for word := range strings.SplitSeq(list, ",") {
		if word = strings.TrimSpace(word); word != "" {
			*w = append(*w, word)
		}
	}
	return nil
}

func (i *id) UnmarshalJSON(data []byte) error {
	if text := strings.Trim(string(data), `"`); text != "null" {
		*i = id(text)
	}
	return nil
}

const maxPromptBytes = 100_000

func parseJob(raw string) (j Job) {
	err := json.Unmarshal([]byte(strict(raw)), &j)
	j.raw, j.ID = raw, strings.TrimSpace(j.ID)
	if j.ID == "" {
		j.ID = fmt.Sprintf("%x", sha256.Sum256([]byte(cmp.Or(j.Name, j.Prompt+j.Script, raw))))[:12]
	}
	if j.Name = cmp.Or(j.Name, fmt.Sprintf("%.50s", strings.Join(strings.Fields(j.Prompt), " ")), j.Script, j.ID); j.Skills == nil && j.Skill != "" {
		j.Skills = words{j.Skill}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		j.Problem = fmt.Sprintf("%s cannot be a %s", mismatch.Field, mismatch.Value)
	} else if err != nil {
		j.Name, j.Problem = fmt.Sprintf("%.50s", strings.Join(strings.Fields(raw), " ")), "it is not JSON: "+err.Error()
	} else if err = j.check(); err != nil {
		j.Problem = err.Error()
	}
	return j
}

// misaddressed says what is wrong with a job's targets, which depends on the home's plugins.
func (j Job) misaddressed(s post.Settings) string {
	for place := range strings.SplitSeq(strings.ToLower(j.Targets()), ",") {
		platform, _, _ := strings.Cut(strings.TrimSpace(place), ":")
		if _, known := s.Lookup(platform); !known && !slices.Contains([]string{"local", "origin", "all"}, platform) {
			return fmt.Sprintf("deliver names %q, which is no place to send to; write local, origin, all or a platform such as telegram", platform)
		}
	}
	return ""
}

func (j Job) check() error {
	switch _, err := time.LoadLocation(j.Zone); {
	case len(j.ID) > 64 || strings.Trim(strings.ToLower(j.ID), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return errors.New("an id has up to 64 letters, digits, - and _")
	case err != nil:
		return fmt.Errorf("%w; give a timezone such as Europe/Berlin", err)
	case j.NoAgent && j.Script == "":
		return errors.New("no_agent needs a script")
	case !j.NoAgent && strings.TrimSpace(j.Prompt) == "" && len(j.Skills) == 0:
		return errors.New("it needs a prompt or a skill")
	case len(j.Prompt) > maxPromptBytes:
		return fmt.Errorf("the prompt is over %d bytes; put it in a skill", maxPromptBytes)
	case j.Workdir != "" && !filepath.IsAbs(j.Workdir):
		return errors.New("workdir must be an absolute path")
	case j.BaseURL != "":
		return errors.New("a job takes no base_url; define the server under custom_providers, and name that as its provider")
	case j.MaxCost < 0:
		return errors.New("max_cost is in dollars, from 0")
	}
	return nil
}

// Paused reports whether someone, or a run of failures, has stopped the job.
func (j Job) Paused() bool { return j.Enabled != nil && !*j.Enabled || j.State == "paused" }

// When is the schedule as people read it.
func (j Job) When() string {
	s := j.Schedule
	return cmp.Or(s.text, s.Display, s.Expr, s.RunAt, "every "+strconv.FormatFloat(s.Minutes, 'f', -1, 64)+"m")
}

// From is the chat in which it was made, if any.
func (j Job) From() store.Target {
	if j.Origin == nil {
		return store.Target{}
	}
	return store.Target{Platform: j.Origin.Platform, Chat: string(j.Origin.Chat), Thread: string(j.Origin.Thread)}
}

// Targets is where its output goes.
func (j Job) Targets() string {
	return cmp.Or(strings.Join(j.Deliver, ","), cond.Pick(j.Origin == nil, "local", "origin"))
}

// ScriptPath returns a job's script, which must lie in the home's scripts folder.
func ScriptPath(home, name string) (string, error) {
	dir := filepath.Join(home, "scripts")
	path := paths.Abs(dir, name)
	if info, err := os.Stat(path); err != nil || info.IsDir() || !paths.Within(paths.Real(dir), paths.Real(path)) {
		return "", fmt.Errorf("there is no script %q in %s; the user has to put it there", name, dir)
	}
	return path, nil
}

// hostZone names the system's zone, so that a job keeps it when the system moves. It is "" if that is unknown.
func hostZone() string {
	link, _ := os.Readlink("/etc/localtime")
	_, name, _ := strings.Cut(link, "zoneinfo/")
	if chosen, set := os.LookupEnv("TZ"); set {
		name = cmp.Or(strings.TrimPrefix(chosen, ":"), "UTC")
	}
	if _, err := time.LoadLocation(name); err != nil {
		return ""
	}
	return name
}

func location(name string) *time.Location {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if name == "" || err != nil {
		return time.Local
	}
	zones.Store(name, zone)
	return zone
}

var zones sync.Map
