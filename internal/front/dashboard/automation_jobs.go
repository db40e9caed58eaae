package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/store"
)

const (
	automationRunsShown   = 20
	automationOutputBytes = 20_000
)

type automationJob struct{ cron.View }

// automationUnmasked is a text to edit, or "" if saving it as it is shown would lose a secret in it.
func automationUnmasked(text string) string {
	if strings.Contains(text, secrets.Mark) {
		return ""
	}
	return text
}

func (j automationJob) status() string {
	switch j.State {
	case "error":
		return "broken"
	case "running":
		return j.Last.State
	}
	return j.State
}

func (j automationJob) route(method, verb string) string {
	return method + " /api/jobs/" + url.PathEscape(j.ID) + verb
}

func automationJobs(v visit) (all []automationJob, _ error) {
	views, err := v.JobViews(v.ctx)
	for _, view := range views {
		all = append(all, automationJob{view})
	}
	return all, err
}

// automationPlaces are where a job's output can go, with the place where it goes now first.
func automationPlaces(v visit, now string) []destination {
	all := []destination{{path: "local", label: "Keep it here"}}
	for _, p := range v.Jobs.Enabled() {
		if p.Name != webhook.Name {
			all = append(all, destination{path: p.Name, label: "Send it to " + p.Title})
		}
	}
	first := destination{path: now, label: "Send it to " + strings.Replace(now, "origin", "the chat that asked", 1)}
	if i := slices.IndexFunc(all, func(d destination) bool { return d.path == now }); i >= 0 {
		first = all[i]
		all = slices.Delete(all, i, i+1)
	}
	return append([]destination{first}, all...)
}

func automationShowJobs(v visit) (page, error) {
	jobs, err := automationJobs(v)
	return automationPage("Jobs", automationJobList(jobs, v.Store.Served(v.ctx), automationPlaces(v, "local"))), err
}

type automationRun struct {
	store.Run
	output, trouble string
}

func automationShowJob(v visit) (page, error) {
	jobs, err := automationJobs(v)
	i := slices.IndexFunc(jobs, func(j automationJob) bool { return j.ID == v.r.PathValue("id") })
	if i < 0 {
		return page{}, cmp.Or(err, fmt.Errorf("%w; the job may have been removed", errNotFound))
	}
	job := jobs[i]
	stored, err := v.Store.Runs(v.ctx, job.ID, automationRunsShown)
	runs := make([]automationRun, len(stored))
	for i, run := range stored {
		run.Due = run.Due.In(v.Runtime.Now().Location())
		if runs[i].Run = run; !run.Ended.IsZero() { // until then its text is the request
			runs[i].output = clip.Ends(v.Runtime.Mask(v.Jobs.Output(run)), automationOutputBytes)
			runs[i].trouble = v.Runtime.Mask(strings.TrimSpace(run.Text + " " + v.Jobs.Delivery(v.ctx, run)))
		}
	}
	return automationPage(job.Name, automationJobDetail(job, runs, v.Store.Served(v.ctx), automationPlaces(v, job.Deliver))), err
}
