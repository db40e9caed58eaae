package cron

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/schedule"
	"github.com/talaria/talaria/internal/store"
)

// Request is what the tool, the slash command and the subcommand all ask. A field that is nil or "" changes nothing.
type Request struct {
	Action   string   `json:"action" enum:"create,list,update,pause,resume,run,remove,history"`
	Job      string   `json:"job_id,omitempty"`
	Schedule string   `json:"schedule,omitempty" jsonschema:"30m (once), every 2h, every sunday 9am, a cron expression or an ISO time"`
	Prompt   string   `json:"prompt,omitempty" jsonschema:"Self-contained: each run starts afresh"`
	Name     string   `json:"name,omitempty"`
	Deliver  string   `json:"deliver,omitempty" jsonschema:"Default: this chat. Or local, or PLATFORM[:CHAT]"`
	Zone     string   `json:"timezone,omitempty"`
	Repeat   *int     `json:"repeat,omitempty"`
	Skills   []string `json:"skills,omitempty"`
	Script   *string  `json:"script,omitempty" jsonschema:"One of the user's; its output joins the prompt"`
	NoAgent  *bool    `json:"no_agent,omitempty"`
	Context  []string `json:"context_from,omitempty"`
	Toolsets []string `json:"enabled_toolsets,omitempty"`
	Workdir  *string  `json:"workdir,omitempty"`
	Model    *Model   `json:"model,omitempty"`

	// These are people's alone.
	MaxCost               *float64     `json:"-"`
	AddSkills, DropSkills []string     `json:"-"`
	Origin                store.Target `json:"-"`
	Reason                string       `json:"-"`
	// ID is that of a new job. Creating it twice makes one.
	ID string `json:"-"`
}

// Model is a job's own.
type Model struct {
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

// NoScheduler is said wherever a job is made or looked at while nothing would run it.
const NoScheduler = "No gateway is running, so no job will run. Start one with \"talaria gateway install\" or \"talaria gateway run\"."

// Do carries out a request, and returns what came of it for programs and for people.
func (b Book) Do(ctx context.Context, r Request) (value any, text string, err error) {
	switch r.Action {
	case "list":
		value, text, err = b.list(ctx)
	case "history":
		return b.history(ctx, r.Job)
	case "run", "resend":
		return b.again(ctx, r)
	case "create", "update", "pause", "resume", "remove":
		value, text, err = b.change(ctx, r)
	default:
		err = fmt.Errorf("there is no action %q", r.Action)
	}
	if err == nil && r.Action != "remove" && r.Action != "pause" && !b.Store.Served(ctx) {
		text += "\n" + NoScheduler
	}
	return value, text, err
}

func (b Book) change(ctx context.Context, r Request) (any, string, error) {
	var j Job
	err := b.rewrite(ctx, func(jobs []Job) (_ []Job, err error) {
		i := slices.IndexFunc(jobs, func(old Job) bool { return old.ID == r.ID })
		if r.Action != "create" {
			if i, err = Find(jobs, r.Job); err != nil {
				return nil, err
			}
		} else if i < 0 {
			i, jobs = len(jobs), append(jobs, Job{ID: cmp.Or(r.ID, newID())})
		}
		if j = jobs[i]; r.Action == "remove" {
			return slices.Delete(jobs, i, i+1), nil
		}
		fields, err := b.fields(ctx, r, j, jobs)
		if err == nil {
			j, err = j.with(fields)
		}
		if jobs[i] = j; err == nil && j.Problem != "" && r.Action != "pause" {
			err = errors.New(j.Problem)
		}
		return jobs, err
	})
	if err != nil {
		return nil, "", err
	} else if r.Action == "remove" {
		return map[string]string{"removed": j.ID}, fmt.Sprintf("Removed %s (%s).", j.Name, j.ID), b.Store.Unschedule(ctx, j.ID)
	}
	entries, err := b.Entries(ctx, func() ([]Job, error) { return []Job{j}, nil })
	if err != nil {
		return nil, "", err
	}
	v := b.view(ctx, entries[0])
	return v, v.describe(3), nil
}

func newID() string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return fmt.Sprintf("%x", random)
}

// fields checks a request, and returns what it changes in a job's definition.
func (b Book) fields(ctx context.Context, r Request, j Job, all []Job) (map[string]any, error) {
	now := time.Now().Format(time.RFC3339)
	switch r.Action {
	case "pause":
		return map[string]any{"enabled": false, "state": "paused", "paused_at": now, "paused_reason": r.Reason}, nil
	case "resume":
		return map[string]any{"enabled": true, "state": "scheduled", "paused_at": nil, "paused_reason": nil, "next_run_at": nil}, nil
	}
	fields := r.plainFields(j)
	if r.Action == "create" {
		if r.Schedule == "" {
			return nil, errors.New(`give a schedule, such as 30m, "every 2h" or "every day 7am"`)
		}
		fields["created_at"], fields["enabled"], fields["timezone"] = now, true, cmp.Or(r.Zone, b.zone())
		if fields["deliver"] = cmp.Or(r.Deliver, "local"); r.Origin.Chat != "" {
			fields["origin"], fields["deliver"] = r.Origin, cmp.Or(r.Deliver, "origin")
		}
	}
	if _, err := b.Resolve(ctx, r.Deliver, cmp.Or(j.From(), r.Origin)); err != nil {
		return nil, err
	}
	if r.Script != nil && *r.Script != "" {
		if _, err := ScriptPath(b.Home, *r.Script); err != nil {
			return nil, err
		}
	}
	if r.Workdir != nil && *r.Workdir != "" {
		if info, err := os.Stat(*r.Workdir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the workdir %s is not a folder", *r.Workdir)
		}
	}
	for _, name := range slices.Concat(r.Skills, r.AddSkills) {
		if _, err := b.Library.Find(name); err != nil {
			return nil, fmt.Errorf("%w; see: talaria skills list", err)
		}
	}
	for _, other := range r.Context {
		if _, err := Find(all, other); err != nil {
			return nil, fmt.Errorf("context_from: %w", err)
		}
	}
	if r.Schedule == "" {
		return fields, nil
	}
	at := time.Now().In(location(cmp.Or(r.Zone, j.Zone, b.zone())))
	s, err := schedule.Parse(r.Schedule, at)
	if strings.EqualFold(r.Schedule, "every") {
		err = errors.New(`put the schedule in quotes, as in "every 2h"`)
	}
	if err != nil {
		return nil, err
	}
	next, err := s.Next(at)
	fields["schedule"], fields["schedule_display"], fields["next_run_at"] = s, s.Display, next.Format(time.RFC3339Nano)
	if r.Repeat == nil && j.Schedule.Kind == "once" {
		fields["repeat"] = nil
	}
	if !j.Paused() {
		fields["state"] = "scheduled"
	}
	return fields, err
}

func (r Request) plainFields(j Job) map[string]any {
	fields := map[string]any{}
	set := func(given bool, name string, value any) {
		if given {
			fields[name] = value
		}
	}
	for name, value := range map[string]string{"prompt": r.Prompt, "name": r.Name, "deliver": r.Deliver, "timezone": r.Zone} {
		set(value != "", name, value)
	}
	if r.Skills != nil || r.AddSkills != nil || r.DropSkills != nil {
		if r.Skills == nil {
			r.Skills = j.Skills
		}
		fields["skill"], fields["skills"] = nil, slices.DeleteFunc(slices.Concat(r.Skills, r.AddSkills), func(name string) bool { return slices.Contains(r.DropSkills, name) })
	}
	set(r.Script != nil, "script", r.Script)
	set(r.NoAgent != nil, "no_agent", r.NoAgent)
	set(r.Workdir != nil, "workdir", r.Workdir)
	set(r.MaxCost != nil, "max_cost", r.MaxCost)
	set(r.Context != nil, "context_from", r.Context)
	set(r.Toolsets != nil, "enabled_toolsets", r.Toolsets)
	set(r.Repeat != nil, "repeat", map[string]any{"times": r.Repeat})
	if r.Model != nil {
		fields["provider"], fields["model"], fields["base_url"] = r.Model.Provider, r.Model.Model, nil
	}
	return fields
}

func (b Book) find(name string) (Job, error) {
	jobs, err := Load(b.Home)
	if err != nil {
		return Job{}, err
	}
	i, err := Find(jobs, name)
	if err != nil {
		return Job{}, err
	}
	return jobs[i], nil
}

// again runs a job outside its schedule, or sends its last output once more.
func (b Book) again(ctx context.Context, r Request) (any, string, error) {
	j, err := b.find(r.Job)
	if err != nil {
		return nil, "", err
	}
	if r.Action == "run" {
		if j.Problem != "" {
			return nil, "", errors.New(j.Problem)
		}
		text := fmt.Sprintf("%s (%s) is due now.", j.Name, j.ID)
		if !b.Store.Served(ctx) {
			text += "\n" + NoScheduler
		}
		return j.ID, text, b.Store.Trigger(ctx, j.ID, time.Now())
	}
	runs, err := b.Store.Runs(ctx, j.ID, 1)
	if len(runs) == 0 {
		return nil, "", cmp.Or(err, errors.New("it has not run yet"))
	}
	letters, err := b.Store.Letters(ctx, "run:"+runs[0].Key)
	if letters = slices.DeleteFunc(letters, func(l store.Letter) bool { return l.State != store.Failed }); len(letters) == 0 {
		return nil, "", cmp.Or(err, errors.New("no delivery of its last run has failed"))
	}
	var places []string
	targets, _ := b.Resolve(ctx, j.Targets(), j.From()) // or else it goes where it was going
	for _, l := range letters {
		if len(targets) == 1 { // which may have been corrected
			l.Target = targets[0]
		}
		err, places = cmp.Or(err, b.Store.Resend(ctx, l)), append(places, l.String())
	}
	return j.ID, "Its last output is in the outbox again, for " + strings.Join(places, " and ") + ".", err
}
