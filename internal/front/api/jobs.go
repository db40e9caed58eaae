package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/store"
)

type jobList struct {
	Jobs []cron.View `json:"jobs"`
}

type jobBody struct {
	Job cron.View `json:"job"`
}

// jobFields leaves out scripts and folders: those run on the host, or widen where a job may write.
type jobFields struct {
	Name     string   `json:"name,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	Prompt   string   `json:"prompt,omitempty"`
	Deliver  string   `json:"deliver,omitempty"`
	Zone     string   `json:"timezone,omitempty"`
	Repeat   *int     `json:"repeat,omitempty"`
	Skills   []string `json:"skills,omitempty"`
	Enabled  *bool    `json:"enabled,omitempty"`
}

// JobViews returns every job, with secrets masked.
func (s *Server) JobViews(ctx context.Context) ([]cron.View, error) {
	views, err := s.Jobs.Views(ctx)
	for i, v := range views {
		views[i].Name, views[i].Prompt, views[i].Why = s.Runtime.Mask(v.Name), s.Runtime.Mask(v.Prompt), s.Runtime.Mask(v.Why)
	}
	return views, err
}

func (c *call) listJobs(none) (jobList, error) {
	views, err := c.JobViews(c.ctx)
	return jobList{append([]cron.View{}, views...)}, err
}

func (c *call) job(id string) (jobBody, error) {
	views, err := c.JobViews(c.ctx)
	if i := slices.IndexFunc(views, func(v cron.View) bool { return v.ID == id }); i >= 0 {
		return jobBody{views[i]}, nil
	}
	return jobBody{}, cmp.Or(err, refuse(http.StatusNotFound, "not_found", "there is no job with the id %.100q", id))
}

func (c *call) readJob(none) (jobBody, error) { return c.job(c.r.PathValue("id")) }

func (c *call) do(request cron.Request) error {
	_, _, err := c.Jobs.Do(c.ctx, request)
	return theirs(err)
}

// The record of a job's request has the job in the place of a thread.
func changeJob(action string) func(*call, jobFields) (jobBody, error) {
	return func(c *call, f jobFields) (jobBody, error) {
		r, err := c.once("job_", false, func(r *store.APIRequest) (err error) {
			if r.Thread = r.ID[len(r.ID)-12:]; action != "create" {
				r.Thread = c.r.PathValue("id")
				if old, err := c.job(r.Thread); err != nil {
					return err
				} else if f.Schedule == old.Job.Schedule && f.Zone == "" && old.Job.State != "completed" && old.Job.State != "error" {
					f.Schedule = "" // a form sends it back with any other change, which must not move the next run
				}
			}
			err = c.do(cron.Request{Action: action, ID: r.Thread, Job: r.Thread, Name: f.Name, Schedule: f.Schedule, Prompt: f.Prompt, Deliver: f.Deliver, Zone: f.Zone, Repeat: f.Repeat, Skills: f.Skills})
			if err == nil && f.Enabled != nil {
				err = c.do(cron.Request{Action: cond.Pick(*f.Enabled, "resume", "pause"), Job: r.Thread})
			}
			return err
		})
		if err != nil {
			return jobBody{}, err
		}
		return c.job(r.Thread)
	}
}

func actOnJob(action string) func(*call, none) (jobBody, error) {
	return func(c *call, _ none) (jobBody, error) {
		before, err := c.readJob(none{})
		if err == nil {
			_, err = c.once("job_", false, func(*store.APIRequest) error { return c.do(cron.Request{Action: action, Job: before.Job.ID}) })
		}
		if err != nil || action == "remove" {
			return before, err
		}
		return c.readJob(none{})
	}
}
