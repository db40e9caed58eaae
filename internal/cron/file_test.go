package cron

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/testkit"
)

func names(jobs []Job) (all []string) {
	for _, j := range jobs {
		all = append(all, j.Name+cond.If(j.Problem != "", "!"))
	}
	return all
}

// D16
func TestAFileAsPeopleWriteItLosesOnlyItsBadJobs(t *testing.T) {
	home := testkit.Write(t, t.TempDir(), "cron/jobs.json", "\ufeff{\"tags\": [{}], \"jobs\" : [\r\n"+
		`{"name": "a", "prompt": "has } and \" and`+"\t"+`a tab", "schedule": "every day 7am", "skills": "x, y", "repeat": 3, "origin": {"platform": "discord", "chat_id": 123456789012345678901},}`+
		`{"name": "b", "id": "../up", "prompt": "p"}, {"name": "c", "prompt": "p", "enabled": "maybe"}, {"name": "d", "id": "d", "prompt": "p", "extra": null}, {"name": "e", "id": "d", "prompt": "p"},]}`)
	jobs, err := Load(home)
	testkit.OK(t, err)
	testkit.Equal(t, names(jobs), []string{"a", "b!", "c!", "d", "e!"})
	testkit.Equal(t, jobs[0].From().Chat+jobs[0].Skills[1]+jobs[0].When(), "123456789012345678901yevery day 7am")
	changed, err := jobs[0].with(map[string]any{"name": "z"})
	testkit.OK(t, err)
	testkit.Equal(t, changed.ID+changed.Prompt+changed.From().Chat, jobs[0].ID+jobs[0].Prompt+jobs[0].From().Chat)
}

func TestAFileThatCannotBeCutIsRefused(t *testing.T) {
	for text, says := range map[string]string{"{\"jobs\": [\n{\"prompt\": \"open}]}": "line 2", `{"job": []}`: "has the form", `{"version": 2, "jobs": []}`: "update Talaria"} {
		_, err := parse(text)
		testkit.Fails(t, err, says)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"jobs": [{"id": "a", "prompt": "x\\", "repeat": {"times": null}}, [1], {"schedule": 5}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		jobs, _ := parse(text)
		for _, j := range jobs {
			if again, err := j.with(nil); j.Problem == "" && (err != nil || again.Prompt != j.Prompt && !strings.ContainsAny(j.raw, "PROMT")) {
				t.Errorf("%q did not survive an edit: %v", j.raw, err)
			}
		}
	})
}
