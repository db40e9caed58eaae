// Package llmtest is a scripted model server for tests and benchmarks. It speaks
// all three wire formats, and refuses what the real providers' documents say that
// they refuse. It shares no code with the encoders that it checks.
package llmtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The formats, by their names in the settings.
const (
	Chat      = "chat_completions"
	Responses = "codex_responses"
	Anthropic = "anthropic_messages"
)

// Formats lists them all.
var Formats = []string{Chat, Responses, Anthropic}

// Request is a request that passed the checks, in a form common to all formats.
type Request struct {
	Format   string
	Header   http.Header
	Body     []byte
	Time     time.Time
	Model    string
	System   string
	Tools    []string
	Messages []Message
	TextOnly bool
}

// Message is a user's or an assistant's message, or one tool result.
type Message struct {
	Role      string // user, assistant or tool
	Text      string
	Reasoning string
	Images    int
	Calls     []Call
	CallID    string // of a result
}

// Call is a tool call. The server makes up an ID if it is empty.
type Call struct{ ID, Name, Args string }

// Tool builds a call from pairs of argument name and value.
func Tool(name string, pairs ...any) Call {
	args := object{}
	for pair := range slices.Chunk(pairs, 2) {
		args[fmt.Sprint(pair[0])] = pair[1]
	}
	return Call{Name: name, Args: marshal(args)}
}

// Key returns the credential that came with the request.
func (r Request) Key() string {
	return cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Results returns the text of every tool result, oldest first.
func (r Request) Results() (texts []string) {
	for _, m := range r.Messages {
		if m.Role == "tool" {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// Reply is what the server sends, or how it fails.
type Reply struct {
	Reasoning string
	Text      string
	Calls     []Call
	// Truncated ends the reply at the output limit.
	Truncated bool

	// Status refuses the request, with Text as the error's message.
	Status int
	Header http.Header
	// Fault spoils the stream after its content.
	Fault Fault
	// Raw replaces the whole body.
	Raw string
}

// Fault is a way for a stream to go wrong.
type Fault int

// The faults.
const (
	Cut        Fault = iota + 1 // it ends with no finish frame
	Overloaded                  // an error event comes
	Stall                       // only keep-alives come, until the client leaves
	Malformed                   // an event is not JSON
)

// Text is a reply with only text.
func Text(text string) Reply { return Reply{Text: text} }

// Calls is a reply with only calls.
func Calls(calls ...Call) Reply { return Reply{Calls: calls} }

// Script decides each reply. It is called concurrently.
type Script func(Request) Reply

// InOrder gives the replies one after another, and then the last again.
func InOrder(replies ...Reply) Script {
	var mu sync.Mutex
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	}
}

// Server is a running scripted server on loopback.
type Server struct {
	*httptest.Server
	script    Script
	unchecked bool

	mu       sync.Mutex
	requests []Request
	refusals []string
}

// Start starts a server. The caller closes it.
func Start(script Script) *Server {
	s := &Server{script: script}
	s.Server = httptest.NewServer(s)
	return s
}

// StartUnchecked starts a server for benchmarks, which takes any request from any
// client. It fills in only a request's Format, Header, Body and Time, and keeps none.
func StartUnchecked(script Script) *Server {
	s := &Server{script: script, unchecked: true}
	s.Server = httptest.NewServer(s)
	return s
}

// Requests returns the valid requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns why each invalid request was refused.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

type format struct {
	name   string
	parse  func(*Request) error
	stream func(r Request, reply Reply) (content, finish []object)
}

var formats = map[string]format{
	"/v1/chat/completions": {Chat, parseChat, streamChat},
	"/v1/responses":        {Responses, parseResponses, streamResponses},
	"/v1/messages":         {Anthropic, parseAnthropic, streamAnthropic},
}

// Parse checks the body of a request to a path such as /v1/messages.
func Parse(path string, header http.Header, body []byte) (Request, error) {
	f := formats[path]
	req := Request{Format: f.name, Header: header, Body: body, Time: time.Now()}
	err := f.parse(&req)
	if err == nil {
		err = checkHistory(req)
	}
	return req, err
}

func (s *Server) admit(r *http.Request, body []byte) (Request, error) {
	if s.unchecked {
		return Request{Format: formats[r.URL.Path].name, Header: r.Header, Body: body, Time: time.Now()}, nil
	}
	req, err := Parse(r.URL.Path, r.Header, body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.refusals = append(s.refusals, req.Format+": "+err.Error())
	} else {
		s.requests = append(s.requests, req)
	}
	return req, err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f, ok := formats[r.URL.Path]
	body, err := io.ReadAll(r.Body)
	if !ok || err != nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	req, err := s.admit(r, body)
	if err != nil {
		refuse(w, Reply{Status: http.StatusBadRequest, Text: err.Error()})
		return
	}

	reply := s.script(req)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		refuse(w, reply)
		return
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("c%04d%04d", len(req.Messages), i))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if reply.Raw != "" {
		_, _ = io.WriteString(w, reply.Raw)
		return
	}
	content, finish := f.stream(req, reply)
	send(w, content...)
	spoilOrFinish(w, r, f.name, reply.Fault, finish)
}

func spoilOrFinish(w http.ResponseWriter, r *http.Request, format string, fault Fault, finish []object) {
	switch fault {
	case Cut:
	case Malformed:
		_, _ = io.WriteString(w, "data: {\"choices\": [{\"del\n\n")
	case Overloaded:
		send(w, map[string]object{
			Chat:      {"choices": []any{}, "error": object{"code": 502, "message": "Overloaded"}},
			Responses: {"type": "response.failed", "response": object{"error": object{"code": "server_error", "message": "Overloaded"}}},
			Anthropic: {"type": "error", "error": object{"type": "overloaded_error", "message": "Overloaded"}},
		}[format])
	case Stall:
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, ": keep-alive\n\n")
			send(w, map[string]object{
				Chat:      {"choices": []object{{"delta": object{"content": ""}}}},
				Responses: {"type": "response.in_progress"},
				Anthropic: {"type": "ping"},
			}[format])
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(10 * time.Second):
			case <-r.Context().Done():
			}
		}
	default:
		if send(w, finish...); format == Chat {
			_, _ = io.WriteString(w, "data: [DONE]\n\n")
		}
	}
}

func refuse(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, cmp.Or(reply.Raw, marshal(object{"error": object{"message": reply.Text}})))
}

type object = map[string]any

func send(w io.Writer, events ...object) {
	for _, e := range events {
		if kind, ok := e["type"]; ok {
			_, _ = fmt.Fprintf(w, "event: %s\n", kind)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", marshal(e))
	}
}

func marshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// halves splits a text, so that every reply really streams in pieces.
func halves(text string) []string {
	runes := []rune(text)
	return slices.DeleteFunc([]string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}, func(s string) bool { return s == "" })
}

// sign stands for a provider's signature, valid for one model and one text.
func sign(model, text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(model+"\x00"+text)))
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
