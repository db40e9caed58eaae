package dashboard

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/summary"
)

// sessionsStep is a line of the timeline: a message, a call with its result, or with no role a remark.
type sessionsStep struct {
	core.Entry
	role       core.Role
	name, text string
	took       time.Duration
	usage      core.Usage
	cost       string
	status     core.Status
	takenBack  bool
}

// sessionsSteps keeps what was taken back, as its time and money were spent.
func sessionsSteps(log []core.Entry, free map[string]bool) (steps []sessionsStep) {
	kept, calls, started := map[int64]bool{}, map[string]core.Call{}, map[string]time.Time{}
	for _, e := range session.Conversation(log) {
		kept[e.Seq] = true
	}
	for i, e := range log[1:] {
		step := sessionsStep{Entry: e, text: command.Remark(e.Body), takenBack: !kept[e.Seq]}
		switch body := e.Body.(type) {
		case core.Started:
			started[body.Call] = e.Time
		case core.Result:
			step.role, step.name, step.text, step.status = core.RoleTool, calls[body.Call].Name, summary.Subject(calls[body.Call]), body.Status
			step.took = e.Time.Sub(cmp.Or(started[body.Call], e.Time))
		case core.Message:
			var tools []string
			for _, call := range body.Calls() {
				calls[call.ID], tools = call, append(tools, call.Name)
				delete(started, call.ID) // some providers use an id again
			}
			step.role, step.text = body.Role, command.Typed(body.Text())
			if body.Role == core.RoleUser {
				step.name = cond.Pick(body.From.ID == session.Runtime, "Talaria", "User")
				break
			}
			step.name, step.took, step.usage = cmp.Or(sessionsModel(body.Model), "Agent"), e.Time.Sub(log[i].Time), body.Usage
			if step.cost = "cost unknown"; body.Usage.Cost > 0 || free[body.Model] {
				step.cost = spend.Dollars(body.Usage.Cost)
			}
			if step.text == "" && tools != nil {
				step.text = "Calls " + strings.Join(tools, ", ")
			}
		}
		if step.role != "" || step.text != "" {
			steps = append(steps, step)
		}
	}
	return steps
}

// sessionsExcerpt masks before it cuts, or half a secret could show.
func (v visit) sessionsExcerpt(text string) string {
	const most = 400
	text = v.Runtime.Mask(text)
	if start := fmt.Sprintf("%.*s", most, text); start != text {
		return start + "…"
	}
	return text
}

func sessionsDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}
