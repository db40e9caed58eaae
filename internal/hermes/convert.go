package hermes

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
)

// row is a session or a message, by its columns' names. Columns come and go between versions.
type row map[string]any

func (r row) text(column string) string {
	switch v := r[column].(type) {
	case nil:
		return ""
	case string:
		return strings.ToValidUTF8(v, "\uFFFD")
	case []byte:
		return strings.ToValidUTF8(string(v), "\uFFFD")
	default:
		data, _ := json.Marshal(v) // an export has decoded it
		return string(data)
	}
}

func (r row) number(column string) float64 {
	n, _ := strconv.ParseFloat(r.text(column), 64)
	return n
}

func (r row) time(column string, otherwise time.Time) time.Time {
	if seconds := r.number(column); seconds > 0 && seconds < 1e11 {
		return time.UnixMilli(int64(seconds * 1000))
	}
	return otherwise
}

var oddInID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\W|[^\w.-]`) })

// id keeps an id unless it could not name a file.
func (r row) id(column string) string {
	id := r.text(column)
	if plain := oddInID().ReplaceAllString(id, "_"); plain != id || len(id) > 128 {
		return fmt.Sprintf("%.100s_%.4x", plain, sha256.Sum256([]byte(id)))
	}
	return id
}

// Exported converts a line of "hermes sessions export", if it is one.
func Exported(line []byte) (archive.Session, bool) {
	var head row
	var body struct{ Messages []row }
	if json.Unmarshal(line, &head) != nil || json.Unmarshal(line, &body) != nil || body.Messages == nil || head.text("id") == "" {
		return archive.Session{}, false
	}
	s, _ := convert(head, body.Messages)
	return s, true
}

// convert makes a log of a session's messages, and counts those that have a place in it.
// Its setup has no prompt, tools or workspace: it gets those when it is first resumed.
func convert(head row, messages []row) (s archive.Session, count int) {
	s.Session = store.Session{ID: head.id("id"), Title: strings.Join(strings.Fields(head.text("title")), " "), Created: head.time("started_at", time.Unix(1, 0))}
	if s.Title != "" {
		s.Named = store.ByPerson
	}
	c := converter{model: "hermes/" + head.text("model"), at: s.Created, ids: map[string]bool{}}
	c.add(core.Setup{Source: cmp.Or(head.text("source"), "cli"), Parent: head.id("parent_session_id"), Model: head.text("model")})
	for _, m := range messages {
		c.at = m.time("timestamp", c.at)
		switch m.text("role") {
		case "user":
			c.endTurn()
			said := core.Message{Role: core.RoleUser, Parts: parts(m)}
			s.Title = cmp.Or(s.Title, store.FirstWords(said.Text()))
			c.say(said)
		case "assistant":
			c.reply(m)
		case "tool", "function":
			c.result(m)
		default: // a system prompt, or Hermes's own bookkeeping
			continue
		}
		count++
	}
	c.endTurn()
	s.Entries, s.Updated = c.log, c.at
	return s, count
}

type converter struct {
	log   []core.Entry
	model string
	at    time.Time
	ids   map[string]bool
	// open are the calls with no result yet: the id in Hermes, and ours.
	open           [][2]string
	inTurn, closed bool
}

func (c *converter) add(body core.Body) {
	n := int64(len(c.log))
	c.log = append(c.log, core.Entry{Seq: n + 1, Parent: n, Time: c.at, Body: body})
}

func (c *converter) say(m core.Message) {
	c.cutOff()
	c.add(m)
	c.inTurn, c.closed = true, m.Role == core.RoleAssistant && m.Calls() == nil
}

func (c *converter) cutOff() {
	for _, call := range c.open {
		c.add(session.CutOff(call[1], core.Output{}))
	}
	c.open = nil
}

func (c *converter) endTurn() {
	if c.cutOff(); c.inTurn && c.closed {
		c.add(core.End{Reason: core.EndDone})
	} else if c.inTurn {
		c.add(core.End{Reason: core.EndInterrupted})
	}
	c.inTurn = false
}

func (c *converter) reply(m row) {
	reply := core.Message{Role: core.RoleAssistant, Model: c.model}
	thought := core.Part{Kind: core.PartReasoning, Text: cmp.Or(m.text("reasoning"), m.text("reasoning_content"))}
	// Signed reasoning is kept. It is never sent, as no model of ours issued it.
	if signed := []byte(cmp.Or(m.text("reasoning_details"), m.text("codex_reasoning_items"))); json.Valid(signed) {
		thought.Opaque = signed
	}
	if strings.TrimSpace(thought.Text) != "" || thought.Opaque != nil {
		reply.Parts = []core.Part{thought}
	}
	reply.Parts = append(reply.Parts, parts(m)...)
	var calls []row
	_ = json.Unmarshal([]byte(m.text("tool_calls")), &calls) // most have none
	var open [][2]string
	for i, call := range calls {
		theirs := cmp.Or(call.text("id"), call.text("call_id"))
		if function, ok := call["function"].(map[string]any); ok {
			call = function
		}
		ours := theirs
		for n := i; ours == "" || c.ids[ours]; n++ {
			ours = fmt.Sprintf("call_%d_%d", len(c.log)+1, n)
		}
		c.ids[ours], open = true, append(open, [2]string{theirs, ours})
		reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &core.Call{ID: ours, Name: call.text("name"), Args: cmp.Or(call.text("arguments"), "{}")}})
	}
	c.say(reply)
	c.open = open
}

// result pairs by id, and else by order. One with no call is kept for search, and never sent.
func (c *converter) result(m row) {
	content := core.Message{Parts: parts(m)}
	r := core.Result{Status: core.StatusOK, Output: core.Output{Text: content.Text()}}
	for _, p := range content.Parts {
		if p.Image != nil {
			r.Images = append(r.Images, *p.Image)
		}
	}
	id := m.text("tool_call_id")
	i := slices.IndexFunc(c.open, func(call [2]string) bool { return call[0] == id })
	if i < 0 {
		i = slices.IndexFunc(c.open, func(call [2]string) bool { return call[0] == "" || id == "" })
	}
	if i >= 0 {
		r.Call = c.open[i][1]
		c.open = slices.Delete(c.open, i, i+1)
	}
	c.add(r)
}

// parts reads content, which is text or a list of texts and images.
func parts(m row) (all []core.Part) {
	text := m.text("content")
	encoded, marked := strings.CutPrefix(text, "\x00json:")
	_, decoded := m["content"].([]any)
	var list []row
	if !marked && !decoded || json.Unmarshal([]byte(encoded), &list) != nil {
		list = []row{{"text": encoded}}
	}
	for _, item := range list {
		address := item.text("image_url")
		if nested, ok := item["image_url"].(map[string]any); ok {
			address = row(nested).text("url")
		}
		if image, ok := inlineImage(address); ok {
			all = append(all, core.Part{Kind: core.PartImage, Image: &image})
		} else if address != "" {
			all = append(all, core.Part{Kind: core.PartText, Text: fmt.Sprintf("[image: %.200s]", address)})
		} else if text := item.text("text"); text != "" {
			all = append(all, core.Part{Kind: core.PartText, Text: text})
		}
	}
	return all
}

func inlineImage(address string) (core.Image, bool) {
	_, encoded, inline := strings.Cut(address, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !inline || err != nil {
		return core.Image{}, false
	}
	image, err := images.Fit(data)
	return image, err == nil
}
