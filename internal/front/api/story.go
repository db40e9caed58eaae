package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/summary"
)

// event is one of a run's.
type event struct {
	Event     string  `json:"event"`
	RunID     string  `json:"run_id"`
	Timestamp float64 `json:"timestamp"`
	Delta     string  `json:"delta,omitempty"`
	Text      string  `json:"text,omitempty"`
	Tool      string  `json:"tool,omitempty"`
	Call      string  `json:"tool_call_id,omitempty"`
	Preview   string  `json:"preview,omitempty"`
	// Error is a boolean for a tool and a text for a run, as in Hermes.
	Error any `json:"error,omitempty"`
	*question
	Choice string  `json:"choice,omitempty"`
	Output *string `json:"output,omitempty"`
	Usage  *usage  `json:"usage,omitempty"`

	// Its place is an entry and the bytes of text since, which is the same live and from the log.
	seq, offset int64
}

type question struct {
	ID       string    `json:"approval_id"`
	Question string    `json:"description"`
	Command  string    `json:"command,omitempty"`
	Detail   string    `json:"detail,omitempty"`
	Choices  []string  `json:"choices,omitempty"`
	Expires  time.Time `json:"expires"`
	approval bool
}

type usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
	Total  int `json:"total_tokens"`
}

// story is what has happened in one turn. A copy of it stays as it is.
type story struct {
	core.Outcome
	key         string
	begun       bool
	events      []event
	asking      *question
	used        core.Usage
	lastMessage int64

	calls       map[string]core.Call
	seq, offset int64
	// draft is the text that has been told since the last entry.
	draft []byte
}

func (s *story) ended() bool { return s.End.Reason != "" }

func (s *story) usage() *usage {
	return &usage{s.used.Input, s.used.Output, s.used.Input + s.used.Output}
}

func (s *story) status() string {
	switch s.End.Reason {
	case "":
		if s.asking != nil {
			return "waiting_for_approval"
		}
		if s.begun {
			return "running"
		}
		return "queued"
	case core.EndDone:
		return "completed"
	case core.EndCancelled, core.EndInterrupted:
		return "cancelled"
	}
	return "failed"
}

// failure is an error if the turn has nothing to show. One that met a limit may have a last word.
func (s *story) failure() error {
	if s.End.Reason == core.EndFailed || s.Text == "" && s.status() == "failed" {
		return refuse(http.StatusBadGateway, string(s.End.Reason), "%v", s.Err())
	}
	return nil
}

func (s *story) tell(at time.Time, e event) {
	s.offset += int64(len(e.Delta))
	e.RunID, e.Timestamp, e.seq, e.offset = s.key, float64(at.UnixMilli())/1000, s.seq, s.offset
	s.events = append(s.events, e)
}

func (s *story) observe(ev core.Event) {
	if ev.Entry != nil {
		if m, ok := ev.Entry.Body.(core.Message); ok && m.Key == s.key {
			s.begun, s.calls = true, map[string]core.Call{}
		}
	}
	switch {
	case !s.begun || s.ended():
	case ev.Entry != nil:
		s.Observe(ev)
		s.entry(*ev.Entry)
	case ev.Delta.Kind == core.DeltaText:
		s.draft = append(s.draft, ev.Delta.Text...)
		s.tell(time.Now(), event{Event: "message.delta", Delta: ev.Delta.Text})
	case ev.Delta.Kind == core.DeltaNotice && len(s.draft) > 0:
		s.void(time.Now())
	}
}

// void takes back the text since the last entry: the model's reply is begun again.
func (s *story) void(at time.Time) {
	s.draft, s.offset = nil, s.offset+1
	s.tell(at, event{Event: "message.reset"})
}

func (s *story) entry(e core.Entry) {
	if m, ok := e.Body.(core.Message); ok && m.Role == core.RoleAssistant {
		s.finishText(e.Time, m)
	}
	s.seq, s.offset, s.draft = e.Seq, 0, nil
	switch body := e.Body.(type) {
	case core.Message:
		s.message(e, body)
	case core.Resumed:
		s.tell(e.Time, event{Event: "message.reset"})
	case core.Started:
		call := s.calls[body.Call]
		s.tell(e.Time, event{Event: "tool.started", Tool: call.Name, Call: call.ID, Preview: summary.Subject(call)})
	case core.Result:
		s.tell(e.Time, event{Event: "tool.completed", Tool: s.calls[body.Call].Name, Call: body.Call, Preview: clip.Ends(body.Text, 500), Error: body.Status != core.StatusOK})
	case core.Ask:
		s.asking = &question{body.ID, body.Text, summary.Subject(s.calls[body.Call]), body.Detail, body.Choices, body.Expires, body.Approval}
		if body.Approval {
			s.asking.Choices = []string{"once", "session", "always", "deny"}
		}
		s.tell(e.Time, event{Event: "approval.request", Call: body.Call, question: s.asking})
	case core.Answer:
		s.asking = nil
		s.tell(e.Time, event{Event: "approval.responded", Text: body.Text, Choice: cond.Pick(body.Approved, cmp.Or(string(body.Scope), "once"), "deny")})
	case core.End:
		end := event{Event: "run." + s.status(), Output: new(s.Text), Usage: s.usage()}
		if s.asking = nil; end.Event == "run.failed" {
			end.Error = s.Err().Error()
		}
		s.tell(e.Time, end)
	}
}

// finishText tells what of a reply was not streamed, as when it is read from the log.
func (s *story) finishText(at time.Time, m core.Message) {
	var whole strings.Builder
	for _, part := range m.Parts {
		if part.Kind == core.PartText {
			whole.WriteString(part.Text)
		}
	}
	rest, agrees := strings.CutPrefix(whole.String(), string(s.draft))
	if !agrees && strings.TrimSpace(rest) == strings.TrimSpace(string(s.draft)) {
		return
	} else if !agrees {
		s.void(at)
	}
	if rest != "" {
		s.tell(at, event{Event: "message.delta", Delta: rest})
	}
}

func (s *story) message(e core.Entry, m core.Message) {
	s.lastMessage = e.Seq
	s.used.Input, s.used.Output = s.used.Input+m.Usage.Input, s.used.Output+m.Usage.Output
	s.used.CacheRead, s.used.Reasoning = s.used.CacheRead+m.Usage.CacheRead, s.used.Reasoning+m.Usage.Reasoning
	var thoughts []string
	for _, part := range m.Parts {
		if part.Call != nil {
			s.calls[part.Call.ID] = *part.Call
		} else if part.Kind == core.PartReasoning && part.Text != "" {
			thoughts = append(thoughts, part.Text)
		}
	}
	if thoughts != nil {
		s.tell(e.Time, event{Event: "reasoning.available", Text: strings.Join(thoughts, "\n\n")})
	}
}

// prose turns events into one text, for formats that have nothing else. A paragraph ends at each tool and each reset.
type prose struct {
	strings.Builder
	broken bool
}

func (p *prose) next(e event) (piece string) {
	if e.Delta == "" {
		p.broken = p.Len() > 0
		return ""
	}
	piece, p.broken = cond.If(p.broken, "\n\n")+e.Delta, false
	p.WriteString(piece)
	return piece
}
