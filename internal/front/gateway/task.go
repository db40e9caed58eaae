package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

const workerBrief = "You are the worker of one task on a board, and nobody is watching. End by calling kanban_complete, with a summary that whoever " +
	"comes next can work from, or kanban_block if you need a person or an approval. Ending any other way counts as a failure. " +
	"Other tasks cannot read a scratch workspace, so put what they need in the summary."

// taskLock and a task's id make the lock of its worker, which is freed when that dies.
const taskLock = "task_"

// attempt takes a task's open run from wherever it stands to its end. One that its worker has not ended has failed.
func (s shift) attempt(task string) error {
	if err := s.openBoard(); err != nil {
		return err
	}
	held, unlock, err := s.board.Store.TryLock(s.work, taskLock+task)
	if unlock == nil {
		return err
	}
	defer unlock()
	s.work = held
	var run store.TaskRun
	err = s.board.Store.ReadCards(s.work, func(c *store.Cards) error {
		if runs := c.Runs(task); len(runs) > 0 {
			run = runs[len(runs)-1]
		}
		return nil
	})
	if err != nil || run.Session == "" || !run.Ended.IsZero() {
		return err
	}
	failure := keyed.Safely(func() error { return s.asAssignee(run) })
	if s.cutOff(failure) {
		return nil
	}
	return s.board.Fail(s.work, run, clip.Ends(s.rt.Mask(failure.Error()), 1500), s.settings().Kanban)
}

// asAssignee opens a runtime for the one task, so the profile need not be served, and what the worker started ends with it.
// It always returns why the run has failed, if it is still open.
func (s shift) asAssignee(run store.TaskRun) error {
	if home, err := config.Home(s.board.Root, run.Profile); err == nil && s.db.Cluster != nil {
		if cfg, err := settings.Load(home); err == nil && cfg.Database.URL == "" { // another node would begin the task again
			return fmt.Errorf("the profile %s is not in the cluster; run: talaria -p %[1]s db migrate-to URL", run.Profile)
		}
	}
	rt, err := talaria.Open(s.work, talaria.Options{Home: s.board.Root, Profile: run.Profile})
	if err != nil {
		return err
	}
	defer rt.Close()
	if err = s.drive(rt, run); errors.Is(err, store.ErrUnreachable) {
		return err
	}
	return errors.New(rt.Mask(err.Error()))
}

func (s shift) drive(rt *talaria.Runtime, run store.TaskRun) error {
	t, told, err := s.board.Brief(s.work, run.Task)
	if err == nil {
		err = s.ensureWorker(rt, t, run.Session)
	}
	if err != nil {
		return err
	}
	limit, began := time.Duration(t.MaxRuntime)*time.Second, time.Now()
	overdue := func() bool { return limit > 0 && time.Since(began) > limit }

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(s.work)
	defer cancel()
	watching.Go(func() {
		for keyed.Sleep(ctx, tick) {
			if overdue() || s.stopped(run) {
				_ = rt.Submit(ctx, run.Session, core.Input{Op: core.Cancel{}}) // or else at the next tick
			}
		}
	})

	var outcome core.Outcome
	for ev, err := range rt.Run(ctx, run.Session, core.Input{Key: "task", Op: core.Say{Text: told.Text, Mode: core.Queue, Untrusted: told.Untrusted}}) {
		if outcome.Observe(ev); err != nil {
			return err
		}
	}
	if outcome.End.Reason == core.EndCancelled && overdue() {
		return fmt.Errorf("it was stopped after its max runtime of %v", limit)
	} else if err := outcome.Err(); err != nil {
		return err
	}
	return fmt.Errorf("its worker ended without completing or blocking it, and said: %s", outcome.Text)
}

// stopped reports whether the task has been taken from a run.
func (s shift) stopped(run store.TaskRun) (taken bool) {
	_ = s.board.Store.ReadCards(s.work, func(c *store.Cards) error { // the dispatcher reports a store that fails
		taken = c.RunOf(run.Session).Outcome == board.Stopped
		return nil
	})
	return taken
}

func (s shift) ensureWorker(rt *talaria.Runtime, t store.Task, id string) error {
	if _, err := rt.Status(s.work, id); !errors.Is(err, talaria.ErrNoSession) {
		return err
	} else if rt.Tools(board.Name) == nil {
		return fmt.Errorf("the profile %s could not finish a task; take kanban out of its agent.disabled_toolsets", t.Assignee)
	}
	dir, err := s.board.Prepare(s.work, t, rt.Home())
	if err == nil {
		_, err = rt.Create(s.work, talaria.SessionOptions{
			ID: id, Source: board.Name, Job: "kanban:" + t.ID, Dir: dir, Skills: t.Skills, Brief: workerBrief, Without: []string{"cronjob", "messaging", "clarify"},
		})
	}
	if err == nil {
		err = rt.Rename(s.work, id, fmt.Sprintf("%.70s, %s", rt.Mask(t.Title), t.ID))
	}
	return err
}
