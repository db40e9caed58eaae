package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

const (
	// ChatFileNote begins a line of a message's note, which ends with the path of a file.
	ChatFileNote = "A file came with it, and is at "

	chatSource = "dashboard"
	chatBrief  = "You are in a chat in the user's browser, where Markdown works. " +
		"To show a picture or hand over a file, write MEDIA:/absolute/path on a line of its own."
	uploadPatience = 15 * time.Minute
)

func chatRoutes() []route {
	upload := handle("POST /api/chat/files?session&name", scopeAdmin, http.StatusOK, "Keep the body as a file for a session, or for a new one", (*call).chatUpload)
	upload.serve = func(c *call) error { // its body is not JSON
		out, err := c.chatUpload(none{})
		if err == nil {
			c.reply(http.StatusOK, out)
		}
		return err
	}
	return []route{upload, handle("POST /api/chat", scopeAdmin, http.StatusOK, "Take a message or command once for each Idempotency-Key, and answer in events", (*call).chatEnter)}
}

type chatMessage struct {
	Session string    `json:"session,omitempty"`
	Text    string    `json:"text"`
	Mode    core.Mode `json:"mode,omitempty"`
	Files   []string  `json:"files,omitempty" jsonschema:"Paths from /api/chat/files"`
	Ask     string    `json:"ask,omitempty" jsonschema:"A question that the text answers, if it still waits. Words never approve."`
}

func (c *call) chatSeat(session string) *seat {
	return &seat{call: c, out: entered{Session: session}, source: chatSource, brief: chatBrief}
}

func (c *call) chatEnter(in chatMessage) (none, error) {
	s, again := c.chatSeat(in.Session), true
	if err := s.take(in.Files); err != nil {
		return none{}, theirs(err)
	}
	c.awaitReopening()
	r, err := c.once("chat_", false, func(*store.APIRequest) error { again = false; return nil })
	if err != nil {
		return none{}, err
	}
	release, err := c.hold(r.ID)
	if err != nil {
		return none{}, err
	}
	s.key = r.ID
	err = s.receive(in, again)
	release()
	if err != nil && LacksModel(err.Error()) {
		err = errors.New("there is no model yet; set one up in Settings, and send this again")
	}
	return none{}, s.answerWith(err)
}

// LacksModel knows the error whose advice is laid out for a terminal.
func LacksModel(trouble string) bool { return strings.HasPrefix(trouble, "no model is set up") }

// receive can be repeated: what it submits has the same keys, in the same session.
func (s *seat) receive(in chatMessage, again bool) error {
	if again && in.Session == "" {
		first, err := s.Store.APIRequests(s.work, store.APIRequest{ID: s.keyOf(0)}, 1)
		if err != nil {
			return err
		} else if first != nil {
			s.out.Session = first[0].Session
		}
	}
	if command.Is(s.Runtime(), in.Text) {
		if again && !command.Repeatable(s.Runtime(), in.Text) {
			s.out.Text = "That command had already arrived, so it was not run again."
			return nil
		}
	} else if in.Ask != "" && in.Files == nil {
		if now, err := s.Runtime().Status(s.work, in.Session); err == nil && now.Ask != nil && now.Ask.ID == in.Ask {
			return s.Submit(s.work, core.Reply{Ask: in.Ask, Text: in.Text})
		}
	}
	if strings.TrimSpace(in.Text) == "" && s.images == nil && in.Files != nil {
		in.Text = "See the attachment."
	}
	return s.run(in.Text, in.Mode)
}

// take notes where some files are, and readies the pictures among them for the model.
func (s *seat) take(files []string) error {
	if len(files) > engine.MaxImages {
		return fmt.Errorf("a message takes at most %d files; send the rest in another", engine.MaxImages)
	}
	for _, path := range files {
		if post.KindOf(path) == "image" {
			data, err := s.Runtime().ReadFile(s.ctx, s.Session(), path)
			if err != nil {
				return fmt.Errorf("%.200s cannot be attached: %w", path, err)
			} else if image, err := images.Fit(data); err == nil { // or it is a file like any other
				s.images = append(s.images, image)
			}
		}
		s.note += "\n" + ChatFileNote + path
	}
	return nil
}

type chatFile struct {
	Session string `json:"session"`
	Path    string `json:"path"`
}

func (c *call) chatUpload(none) (out chatFile, err error) {
	query := c.r.URL.Query()
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(uploadPatience)) // the standard server has deadlines
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, talaria.MaxFileBytes))
	if _, big := errors.AsType[*http.MaxBytesError](err); big {
		return out, refuse(http.StatusRequestEntityTooLarge, "body_too_large", "a file may have up to %d MiB; put a larger one in the workspace", talaria.MaxFileBytes>>20)
	} else if err != nil {
		return out, invalid("the file did not arrive: %v", err)
	}
	made, err := c.session(c.chatSeat(query.Get("session")).Ensure(c.ctx))
	if out.Session = made.Session.ID; err == nil {
		out.Path, err = c.Runtime.SaveFile(out.Session, cmp.Or(query.Get("name"), "file"), data)
	}
	return out, err
}

// Attends reports whether this server is seeing to a session's work.
func (s *Server) Attends(session string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.live {
		if t.Session == session {
			return true
		}
	}
	return false
}
