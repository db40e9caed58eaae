package board

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/talaria/talaria/internal/store"
)

// A run's outcome is the status that its own worker gave the task, or one of these.
const (
	Failed = "failed"
	// Stopped says that someone else moved the task, so its worker must stop.
	Stopped = "stopped"
)

const usualTTL = 15 * time.Minute

var dispatcher = Request{Author: "dispatcher"}

// Survey is what there is for a dispatcher to do.
type Survey struct {
	Running []store.TaskRun
	// Next are the ready tasks for which there is room.
	Next []store.Task
	Owed []store.TaskEvent
}

// Survey costs one look-up while no board has been used.
func (b Board) Survey(ctx context.Context, o Options) (s Survey, err error) {
	err = b.Store.ReadCards(ctx, func(c *store.Cards) error {
		if c.Revision() == 0 {
			return nil
		}
		s.Running, s.Owed = c.OpenRuns(), c.Owed()
		if room := o.MaxInProgress - len(s.Running); room > 0 {
			s.Next = c.Tasks(store.TaskFilter{Status: Ready, Assigned: true, Limit: room})
		}
		return nil
	})
	return s, err
}

// Claim returns the run that a worker is to drive: the task's open one, or a new one if it is ready and
// there is room. Otherwise the run has no session.
func (b Board) Claim(ctx context.Context, id string, o Options) (run store.TaskRun, err error) {
	err = b.Store.ChangeCards(ctx, func(c *store.Cards) error {
		a := b.act(c, dispatcher)
		t, err := a.find(id)
		if run = a.openRun(id); t.Status == Ready && t.Assignee != "" && len(c.OpenRuns()) < o.MaxInProgress {
			run = a.claim(t, 0)
		}
		return err
	})
	return run, err
}

// claim begins a run. With no ttl it is a worker's, whose session is named now so that it is found after a crash.
func (a *act) claim(t store.Task, ttl time.Duration) store.TaskRun {
	run := store.TaskRun{Task: t.ID, Attempt: len(a.Runs(t.ID)) + 1, Profile: cmp.Or(t.Assignee, a.profile), Began: time.Now()}
	if ttl == 0 {
		run.Session = fmt.Sprint(sessionPrefix(t.ID), run.Attempt)
	} else {
		run.Expires = run.Began.Add(ttl)
	}
	t.Status = Running
	a.PutRun(run)
	a.save(t, Running, run.Session)
	return run
}

func sessionPrefix(task string) string { return Name + "_" + task + "_" }

func (a *act) claimByHand(t store.Task) error {
	if t.Status != Ready {
		return fmt.Errorf("%s is %s; only a ready task can be claimed", t.ID, t.Status)
	}
	a.claim(t, cmp.Or(a.TTL, usualTTL))
	return nil
}

// heartbeat renews a claim by hand. A worker's needs none, as its lock shows that it lives.
func (a *act) heartbeat(t store.Task) error {
	run := a.openRun(t.ID)
	if run.Task == "" || a.Agent != nil && run != a.own {
		return fmt.Errorf("you have no claim on %s, which is %s", t.ID, t.Status)
	} else if run.Session == "" {
		run.Expires = time.Now().Add(cmp.Or(a.TTL, usualTTL))
		a.PutRun(run)
	}
	a.save(t, "heartbeat", a.Text)
	return nil
}

// openRun returns the zero one for a task that is not running.
func (a *act) openRun(task string) store.TaskRun {
	if runs := a.Runs(task); len(runs) > 0 && runs[len(runs)-1].Ended.IsZero() {
		return runs[len(runs)-1]
	}
	return store.TaskRun{}
}

func (a *act) endRun(run store.TaskRun, outcome, note string) {
	if run.Task != "" {
		run.Ended, run.Outcome, run.Note = time.Now(), outcome, note
		a.PutRun(run)
	}
}

// Fail takes a task back from a run, unless that has ended or been renewed. It blocks one that keeps failing.
func (b Board) Fail(ctx context.Context, run store.TaskRun, why string, o Options) error {
	return b.Store.ChangeCards(ctx, func(c *store.Cards) error {
		a := b.act(c, dispatcher)
		t, err := a.find(run.Task)
		if open := a.openRun(run.Task); err != nil || open.Attempt != run.Attempt || open.Expires.After(time.Now()) {
			return err
		}
		a.endRun(run, Failed, why)
		t.Status, t.Failures = Todo, t.Failures+1
		a.save(t, Failed, why)
		if t.Failures >= cmp.Or(t.MaxRetries, o.FailureLimit) {
			t.Status, t.Summary = Blocked, fmt.Sprintf("Failure %d in a row: %s", t.Failures, why)
			a.save(t, Blocked, t.Summary)
		}
		a.settle(t.ID)
		return nil
	})
}
