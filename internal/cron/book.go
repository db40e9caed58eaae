package cron

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/schedule"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// Book is the jobs of one home.
type Book struct {
	Options
	*post.Office
	// Zone is that of the settings, or "".
	Zone    string
	Library skills.Library
}

func (b Book) zone() string { return cmp.Or(b.Zone, hostZone()) }

func (b Book) rewrite(ctx context.Context, change func([]Job) ([]Job, error)) error {
	return b.Store.ChangeFiles(ctx, func() error { return rewrite(ctx, b.Home, change) })
}

// Entry is a job and where it stands.
type Entry struct {
	Job
	Standing store.Schedule
}

// Entries joins definitions with what is stored, and works out the next run of each that is new or has changed.
// It loads them second, or an edit that came between would be taken back.
func (b Book) Entries(ctx context.Context, load func() ([]Job, error)) ([]Entry, error) {
	stored, err := b.Store.Schedules(ctx)
	if err == nil {
		err = b.Store.PullFiles(ctx)
	}
	if err != nil {
		return nil, err
	}
	jobs, err := load()
	if err != nil {
		return nil, err
	}
	all, zone := make([]Entry, len(jobs)), b.zone()
	var changed []store.Schedule
	for i, j := range jobs {
		j.Problem = cmp.Or(j.Problem, j.misaddressed(b.Settings))
		old, known := stored[j.ID]
		e := Entry{j, old}
		if spec := fmt.Sprint(j.Schedule, j.Zone, j.Paused(), j.Repeat.Times); j.Problem == "" && (spec != old.Spec || j.Seed != old.Seed) {
			e.Standing = store.Schedule{Job: j.ID, Spec: spec, Seed: j.Seed, Zone: cmp.Or(j.Zone, old.Zone, zone), Completed: old.Completed}
			if !known {
				e.Standing.Completed = j.Repeat.Completed
			}
			if err := e.plan(j.Seed != old.Seed, time.Now()); err != nil {
				e.Problem = "its schedule is wrong: " + err.Error()
			} else {
				changed = append(changed, e.Standing)
			}
		}
		all[i] = e
	}
	return all, b.Store.Reschedule(ctx, changed)
}

// plan takes the file's word for the next run only if that is new: a schedule that was edited by hand leaves the old one there.
func (e *Entry) plan(seeded bool, now time.Time) (err error) {
	zone := location(e.Standing.Zone)
	if e.Schedule.text != "" {
		if e.Schedule.Schedule, err = schedule.Parse(e.Schedule.text, now.In(zone)); err != nil {
			return err
		}
	}
	next, err := e.Schedule.Next(now.In(zone))
	if seed, failure := schedule.ParseTime(e.Seed, zone); seeded && failure == nil {
		next = seed
	}
	if !e.Paused() && e.State != "completed" && (e.Repeat.Times <= 0 || e.Standing.Completed < e.Repeat.Times) {
		e.Standing.Next = next
	}
	return err
}

// After returns the run that follows one which is due, or the zero time. Those that were missed are not made up.
func (e Entry) After(due, now time.Time) time.Time {
	zone, s := location(e.Standing.Zone), e.Schedule.Schedule
	if e.Schedule.text != "" {
		s, _ = schedule.Parse(e.Schedule.text, now.In(zone)) // a time that has passed has no next
	}
	if s.Kind == "once" || e.Repeat.Times > 0 && e.Standing.Completed+1 >= e.Repeat.Times {
		return time.Time{}
	}
	next, _ := s.Next(due.In(zone))
	if !next.After(now) {
		next, _ = s.Next(now.In(zone))
	}
	return next
}

// Upcoming returns up to n next runs, in the job's zone.
func (e Entry) Upcoming(n int) (times []time.Time) {
	for next := e.Standing.Next; !next.IsZero() && len(times) < n && e.Problem == ""; e.Standing.Completed++ {
		times = append(times, next.In(location(e.Standing.Zone)))
		next = e.After(next, next)
	}
	return times
}

// Find returns the one job that has an id, or a name in any case.
func Find(jobs []Job, name string) (int, error) {
	if i := slices.IndexFunc(jobs, func(j Job) bool { return j.ID == name }); i >= 0 {
		return i, nil
	}
	named := func(j Job) bool { return strings.EqualFold(j.Name, name) }
	i := slices.IndexFunc(jobs, named)
	if i < 0 {
		return 0, fmt.Errorf("there is no job %q; list them to see their ids", name)
	} else if slices.ContainsFunc(jobs[i+1:], named) {
		return 0, fmt.Errorf("several jobs are named %q; give an id", name)
	}
	return i, nil
}

const keptOutputs = 100

func (b Book) outputs(job string) []string {
	_ = b.Store.Fetch(context.Background(), "cron/output/"+job+"/") // or else this node's must do
	names, _ := filepath.Glob(filepath.Join(b.Home, "cron", "output", job, "*.md"))
	return names
}

// SaveOutput keeps what a run gave, and drops the oldest of a job's many.
func (b Book) SaveOutput(job string, began time.Time, text string) error {
	dir := filepath.Join(b.Home, "cron", "output", job)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for old := b.outputs(job); len(old) >= keptOutputs; old = old[1:] {
		_ = b.Store.Discard(context.Background(), old[0]) // the next run tries again
	}
	file := filepath.Join(dir, outputName(began))
	if err := textfile.Write(file, []byte(text), 0o600); err != nil {
		return err
	}
	return b.Store.Keep(context.Background(), file)
}

func outputName(began time.Time) string { return began.Local().Format("2006-01-02_15-04-05") + ".md" }

// Output is "" for a run that gave none, or whose output is no longer kept.
func (b Book) Output(run store.Run) string {
	if run.State != "ok" {
		return ""
	}
	name := "cron/output/" + run.Job + "/" + outputName(run.Began)
	_ = b.Store.Fetch(context.Background(), name)
	data, _ := textfile.Read(filepath.Join(b.Home, name), 4<<20) // as good as none
	return textfile.Clean(data)
}

// LastOutput is "" for a job that has given none.
func (b Book) LastOutput(job string) string {
	names := b.outputs(job)
	if names == nil {
		return ""
	}
	data, _ := textfile.Read(names[len(names)-1], 4<<20) // as good as none
	return textfile.Clean(data)
}

// Delivery says what keeps a run's output from having arrived, or "".
func (b Book) Delivery(ctx context.Context, run store.Run) string {
	letters, _ := b.Store.Letters(ctx, "run:"+run.Key) // the caller has just read the store
	var problems []string
	for _, l := range letters {
		switch l.State {
		case store.Failed:
			problems = append(problems, fmt.Sprintf("delivery to %s failed: %s", l.Target, l.Error))
		case store.Waiting:
			problems = append(problems, fmt.Sprintf("delivery to %s is being tried: %s", l.Target, cmp.Or(l.Error, "it is in the outbox")))
		}
	}
	return strings.Join(problems, "; ")
}
