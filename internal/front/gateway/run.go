package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/codepage"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

const (
	pauseAfterFailures = 5
	maxScriptBytes     = 50_000
	maxContextBytes    = 8000

	jobBrief = "This is a scheduled run, and nobody is watching. Your last message is delivered for you, so write it for its reader. " +
		"To attach a file, write MEDIA:/absolute/path on a line of its own. If there is nothing worth telling, answer only [SILENT]."
)

// run takes a job's open run from wherever it stands to its end.
func (s shift) run(id string) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.intake.Done():
		return nil
	}
	held, unlock, err := s.db.TryLock(s.work, "job_"+id)
	if unlock == nil {
		return err
	}
	defer unlock()
	s.work = held
	newest, err := s.db.Runs(s.work, id, 1)
	if len(newest) == 0 || !newest[0].Ended.IsZero() || s.intake.Err() != nil {
		return err
	}
	if err := s.db.PullFiles(s.work); err != nil {
		return err
	}
	run, output := newest[0], ""
	job, found := s.definition(run)
	if !found {
		return nil
	}
	run.Began = cmp.Or(run.Began, time.Now())
	err = keyed.Safely(func() (err error) { output, err = s.perform(job, &run); return err })
	if s.cutOff(err) {
		return nil
	}
	return s.finish(job, run, output, err)
}

func (s shift) perform(job cron.Job, run *store.Run) (output string, err error) {
	switch {
	case job.Problem != "":
		return "", errors.New(job.Problem)
	case run.State == "script":
		return "", errors.New("its script was cut off by a restart, and was not run again: it may have had effects")
	case run.State == "claimed" && job.Script != "":
		run.State = "script"
		if err = s.db.SaveRun(s.work, *run); err == nil {
			output, err = s.script(job)
		}
		if output, wakes := wakeLine(output); err != nil || !wakes {
			return "", err
		} else if job.NoAgent {
			return output, nil
		}
	}
	if run.State != "agent" {
		if run.Session, err = s.session(job); err != nil {
			return "", err
		}
		run.State, run.Text = "agent", s.request(job, output)
		if err := s.db.SaveRun(s.work, *run); err != nil {
			return "", err
		}
	}
	return s.turn(job, *run)
}

// wakeLine takes a last line such as {"wakeAgent": false} off a script's output.
func wakeLine(output string) (rest string, wakes bool) {
	at := strings.LastIndexByte(output, '\n') + 1
	var last struct{ WakeAgent *bool }
	if json.Unmarshal([]byte(output[at:]), &last) != nil || last.WakeAgent == nil {
		return output, true
	}
	return strings.TrimSpace(output[:at]), *last.WakeAgent
}

// script runs one of the user's own, outside the sandbox, with only the secrets that the settings pass on.
func (s shift) script(job cron.Job) (string, error) {
	path, err := cron.ScriptPath(s.home, job.Script)
	if err != nil {
		return "", err
	}
	program := "bash"
	if ext := filepath.Ext(path); ext != ".sh" && ext != ".bash" {
		if program, err = exec.LookPath(local.Python); err != nil {
			program = "python"
		}
	}
	stderr, err := os.CreateTemp("", "talaria-script")
	if err != nil {
		return "", err
	}
	defer os.Remove(stderr.Name())
	defer stderr.Close()
	cfg, output := s.settings(), clip.New(maxScriptBytes, filepath.Join(s.home, "cache", "scripts"))
	c := backend.Command{Script: fmt.Sprint("exec ", policy.Quote(program), " ", policy.Quote(path), " 2>", policy.Quote(stderr.Name())), Session: "job_" + job.ID, Output: output, Text: true}
	c.Dir, c.Workspace = cmp.Or(job.Workdir, filepath.Dir(path)), filepath.Dir(path)
	for _, name := range cfg.Terminal.Common.Passthrough {
		c.Env = append(c.Env, name+"="+cfg.Getenv(name))
	}
	p, err := s.host.Start(s.work, c)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(s.work, s.book.ScriptTimeout)
	defer cancel()
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Stop()
		return "", fmt.Errorf("its script was stopped after %v; cron.script_timeout_seconds allows more", s.book.ScriptTimeout)
	}
	text := strings.TrimSpace(s.rt.Mask(output.Finish()))
	if code := p.Exit().Code; code != 0 {
		complaint, _ := io.ReadAll(io.LimitReader(stderr, 1<<20))
		return "", fmt.Errorf("its script exited with %d: %s", code, clip.Ends(strings.TrimSpace(text+"\n"+codepage.String(complaint)), 1500))
	}
	return text, nil
}

func (s shift) session(job cron.Job) (id string, err error) {
	opts := talaria.SessionOptions{
		Source: "cron", Job: job.ID, Dir: job.Workdir, Skills: job.Skills, Brief: jobBrief, Budget: cmp.Or(job.MaxCost, s.book.MaxCost),
		Without: cron.Withheld(),
	}
	if len(job.Toolsets) > 0 {
		opts.Toolsets = job.Toolsets
	}
	if opts.Dir == "" {
		opts.Dir, err = s.rt.Workspace()
	}
	if err == nil {
		id, err = s.rt.Create(s.work, opts)
	}
	if err == nil {
		err = s.rt.Rename(s.work, id, fmt.Sprintf("%.80s, %s", job.Name, s.rt.Now().Format("Jan 2 15:04")))
	}
	if err == nil && s.settings().Approvals.CronMode == "approve" {
		err = s.rt.SetYolo(s.work, id, true)
	}
	return id, err
}

func (s shift) request(job cron.Job, scripted string) string {
	text := cmp.Or(job.Prompt, "Follow the skill.")
	if job.Script != "" {
		text += "\n\n<script-output>\n" + scripted + "\n</script-output>"
	}
	var others []cron.Job
	if len(job.Context) > 0 {
		others, _ = cron.Load(s.home) // the scheduler reports a file that is wrong
	}
	parts := []string{text}
	for _, name := range job.Context {
		if i, err := cron.Find(others, name); err == nil && others[i].Problem == "" {
			parts = append(parts, fmt.Sprintf("<last-output job=%q>\n%s\n</last-output>", others[i].Name, clip.Ends(cmp.Or(s.book.LastOutput(others[i].ID), "(none yet)"), maxContextBytes)))
		}
	}
	return strings.Join(parts, "\n\n")
}

func (s shift) turn(job cron.Job, run store.Run) (string, error) {
	say := core.Say{Text: run.Text, Mode: core.Queue, Model: job.Model}
	if job.Provider != "" {
		say.Model = job.Provider + ":" + job.Model
	}
	return s.unattended(run.Session, say)
}

// unattended takes a session's one turn to its end, from wherever it stands.
func (s shift) unattended(session string, say core.Say) (string, error) {
	overdue := time.AfterFunc(s.book.RunTimeout, func() { _ = s.rt.Submit(s.work, session, core.Input{Op: core.Cancel{}}) })
	defer overdue.Stop()
	defer s.rt.Release(session)
	var outcome core.Outcome
	for ev, err := range s.rt.Run(s.work, session, core.Input{Key: "run", Op: say}) {
		if outcome.Observe(ev); err != nil {
			return "", err
		}
	}
	if outcome.End.Reason == core.EndCancelled && !overdue.Stop() {
		return "", fmt.Errorf("it was stopped after %v; cron.run_timeout_seconds allows more", s.book.RunTimeout)
	}
	return outcome.Text, outcome.Err()
}

// finish stores a run's end together with the letters that tell of it. Of failures in a row,
// the first is told, and the one that pauses the job.
func (s shift) finish(job cron.Job, run store.Run, output string, failure error) error {
	failures, err := s.db.Failures(s.work, job.ID)
	targets, unresolved := s.office.Resolve(s.work, job.Targets(), job.From())
	var c post.Content
	switch run.Ended, run.Text = time.Now(), ""; {
	case failure != nil:
		run.State, run.Text = "error", s.rt.Mask(failure.Error())
		s.log.Warn("a job failed", "job", job.ID, "session", run.Session)
		c.Text = fmt.Sprintf("⚠️ The job %s failed: %s", verbatim(job.Name), verbatim(clip.Ends(run.Text, 1500)))
		if targets == nil {
			targets, _ = s.office.Resolve(s.work, "origin", job.From())
		}
		if failures+1 >= pauseAfterFailures && !job.Paused() {
			c.Text += fmt.Sprintf("\n\nThat makes %d in a row, so it is paused. /cron resume %s starts it again.", failures+1, job.ID)
			_, _, _ = s.book.Do(s.work, cron.Request{Action: "pause", Job: job.ID, Reason: fmt.Sprint("it failed ", failures+1, " times in a row")}) // or else the next failure tries
		} else if failures > 0 {
			targets = nil
		}
	case post.Silent(output):
		run.State, targets = "silent", nil
	default:
		if run.State, c = "ok", s.compose(job, run, output); unresolved != nil {
			run.Text = "not delivered: " + unresolved.Error()
		}
		err = errors.Join(err, s.book.SaveOutput(job.ID, run.Began, output))
	}
	letters := make([]store.Letter, len(targets))
	for i, to := range targets {
		var unsealed error
		if letters[i], unsealed = s.office.Seal(fmt.Sprint("run:", run.Key, ":", i), to, c); unsealed != nil {
			return unsealed
		}
		letters[i].Mirror = true
		defer s.carry(to)
	}
	return errors.Join(err, s.db.SaveRun(s.work, run, letters...))
}

func (s shift) compose(job cron.Job, run store.Run, output string) post.Content {
	c := post.Content{Text: output}
	if run.Session != "" {
		c = post.Compose(output, func(path string) ([]byte, error) { return s.rt.ReadFile(s.work, run.Session, path) })
	}
	heading := "⏰ **" + verbatim(job.Name) + "**"
	if run.Began.Sub(run.Due) > 5*time.Minute {
		heading += ", which was due on " + run.Due.In(s.settings().Zone).Format("Monday at 15:04")
	}
	if s.book.Wrap {
		c.Text = heading + "\n\n" + c.Text
	}
	return c
}
