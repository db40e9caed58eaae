package api

import (
	"cmp"

	"github.com/talaria/talaria/core"
)

type completionRequest struct {
	Model    string    `json:"model,omitempty"`
	Messages []message `json:"messages"`
	Stream   bool      `json:"stream,omitempty"`
}

type completion struct {
	ID      string           `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	Model   string           `json:"model"`
	Choices []choice         `json:"choices"`
	Usage   *completionUsage `json:"usage,omitempty"`
}

type choice struct {
	Index   int     `json:"index"`
	Message *said   `json:"message,omitempty"`
	Delta   *said   `json:"delta,omitempty"`
	Finish  *string `json:"finish_reason"`
}

type said struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type completionUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

func (c *call) complete(req completionRequest) (out completion, _ error) {
	t, err := c.begin("chatcmpl-", place{}, "", req.Messages, false)
	if err != nil {
		return out, err
	}
	out = completion{ID: t.ID, Object: "chat.completion", Created: t.Time.Unix(), Model: cmp.Or(req.Model, c.model)}
	var each func(event) error
	if req.Stream {
		out.Object, each = "chat.completion.chunk", c.chunks(&out)
		_ = c.send("", "", out.with(choice{Delta: &said{Role: "assistant"}})) // a client that has gone is noticed below
	}
	end, err := c.stay(t, each)
	if err = cmp.Or(err, end.failure()); err != nil {
		return out, err
	}
	finish := "stop"
	if end.End.Reason != core.EndDone {
		finish = "length"
	}
	out.Usage = &completionUsage{end.used.Input, end.used.Output, end.usage().Total}
	if !req.Stream {
		return out.with(choice{Message: &said{"assistant", end.Text}, Finish: &finish}), nil
	}
	return out, cmp.Or(c.send("", "", out.with(choice{Delta: &said{}, Finish: &finish})), c.write("data: [DONE]\n\n"))
}

func (c completion) with(only choice) completion {
	c.Choices = []choice{only}
	return c
}

func (c *call) chunks(blank *completion) func(event) error {
	var text prose
	return func(e event) error {
		chunk := blank.with(choice{Delta: &said{Content: text.next(e)}})
		if status := map[string]string{"tool.started": "running", "tool.completed": "completed"}[e.Event]; status != "" {
			// It is a chunk too, as OpenAI's clients take every event for one.
			return c.send("", "hermes.tool.progress", struct {
				completion
				Tool   string `json:"tool"`
				Label  string `json:"label"`
				Call   string `json:"toolCallId"`
				Status string `json:"status"`
			}{chunk, e.Tool, e.Preview, e.Call, status})
		} else if e.Delta == "" {
			return nil
		}
		return c.send("", "", chunk)
	}
}
