package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/store"
)

const defaultParallel = 64

// scheduler is a site's view of its jobs. Only the gateway's loop touches the entries.
type scheduler struct {
	book  cron.Book
	slots chan struct{}
	jobs  jobsFile

	entries   []cron.Entry
	entriesOf string // the file's stamp
}

// jobsFile is jobs.json as it was last read.
type jobsFile struct {
	sync.Mutex
	stamp, unreadable string
	jobs              []cron.Job
}

// read returns the jobs that the file had before, if it says why it is unreadable now.
func (f *jobsFile) read(home string) (jobs []cron.Job, unreadable string) {
	f.Lock()
	defer f.Unlock()
	if stamp := stampOf(cron.Path(home)); stamp != f.stamp {
		jobs, err := cron.Load(home)
		if f.stamp, f.unreadable = stamp, ""; err != nil {
			f.unreadable = err.Error()
		} else {
			f.jobs = jobs
		}
	}
	return f.jobs, f.unreadable
}

func (s *site) readEntries() (err error) {
	s.entries, err = s.book.Entries(s.work, func() ([]cron.Job, error) {
		s.entriesOf = stampOf(cron.Path(s.home))
		jobs, _ := s.jobs.read(s.home) // the health says what is wrong
		return jobs, nil
	})
	if err != nil {
		s.entriesOf = ""
	}
	return err
}

// schedule claims the slots that are due, if asked to, and sees that each open run has a worker.
func (s *site) schedule(claim bool) error {
	open, err := s.db.OpenRuns(s.work)
	if err == nil {
		err = s.db.PullFiles(s.work)
	}
	if err == nil && stampOf(cron.Path(s.home)) != s.entriesOf {
		err = s.readEntries()
	}
	if err != nil {
		return err
	}
	running := map[string]bool{}
	for _, run := range open {
		running[run.Job] = true
	}
	var claims []store.Claim
	now := time.Now()
	for _, e := range s.entries {
		if due := e.Standing.Next; claim && e.Problem == "" && !due.IsZero() && !due.After(now) && !running[e.ID] {
			claims, running[e.ID] = append(claims, store.Claim{Job: e.ID, Due: due, Next: e.After(due, now)}), true
		}
	}
	if claims != nil {
		if err := errors.Join(s.db.Claim(s.work, claims), s.readEntries()); err != nil {
			return err
		}
	}
	return s.runs.Ensure(slices.Sorted(maps.Keys(running))...)
}

// definition returns a run's job. One that is missing is waited for, as an editor that is saving empties the file for a moment.
func (s *site) definition(run store.Run) (_ cron.Job, found bool) {
	jobs, unreadable := s.jobs.read(s.home)
	if i := slices.IndexFunc(jobs, func(j cron.Job) bool { return j.ID == run.Job }); i >= 0 {
		return jobs[i], true
	}
	return cron.Job{ID: run.Job, Name: run.Job, Problem: "the job was removed"}, unreadable == "" && time.Since(run.Due) > time.Minute
}

// Tick runs a home's open runs once, and with claim those that are due, and delivers what it can in a minute.
// A gateway may be running or not.
func Tick(ctx context.Context, home string, claim bool) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	s, err := openSite(&gateway{work: ctx, intake: ctx}, home)
	if err != nil {
		cancel()
		return err
	}
	defer func() { cancel(); err = errors.Join(err, s.close()) }()
	if _, unreadable := s.jobs.read(home); unreadable != "" {
		return errors.New(unreadable)
	}
	err = s.schedule(claim)
	s.runs.Finish()
	err = errors.Join(err, s.carryAll())
	for deadline := time.Now().Add(time.Minute); s.couriers.Len() > 0 && time.Now().Before(deadline) && keyed.Sleep(ctx, 20*time.Millisecond); {
		if backlogs, _ := s.db.Backlogs(ctx); !slices.ContainsFunc(backlogs, func(b store.Backlog) bool { return b.Error == "" }) && backlogs != nil {
			break // they stay in the outbox, and the job's status says so
		}
	}
	return err
}
