package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/markdown"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

// relay drives one session while it has work, and turns its log into letters. Their keys
// are the entries' numbers, so going over the log again after a crash sends nothing twice.
type relay struct {
	shift
	waiter waiter
	id     string
	route  store.Route
	began  time.Time
	// inTurn says that a turn is open, and from who began it.
	inTurn bool
	from   core.Speaker
	spoken bool // its first message was
	preview
}

func (s shift) relay(id string) (err error) {
	r := &relay{shift: s, waiter: waiter{site: s.site}, id: id, began: time.Now().Truncate(time.Millisecond)}
	if r.route, err = s.db.Route(s.work, id); err != nil || r.route.Platform == "" {
		return err
	}
	ctx, cancel := context.WithCancel(s.work)
	events, relayed := make(chan core.Event, 64), r.route.Relayed
	var failure error
	go func() {
		defer close(events)
		for ev, err := range s.rt.Work(ctx, id, r.route.Relayed) {
			if failure = err; err == nil {
				events <- ev
			}
		}
	}()
	defer cancel()
	defer r.waiter.park(false)
	beat := time.NewTicker(previewEvery)
	defer beat.Stop()
	for {
		select {
		case <-beat.C:
			r.show()
		case ev, more := <-events:
			switch {
			case !more && s.work.Err() != nil:
				return nil
			case !more && (err != nil || failure != nil):
				return errors.Join(err, failure)
			case !more:
				return s.db.Relayed(s.work, id, relayed)
			case err != nil:
			case ev.Delta != nil:
				r.delta(*ev.Delta)
			default:
				if relayed, err = ev.Entry.Seq, r.entry(*ev.Entry); err != nil {
					cancel()
				}
			}
		}
	}
}

func (r *relay) entry(e core.Entry) error {
	m, isMessage := e.Body.(core.Message)
	if isMessage && m.Role == core.RoleUser && !r.inTurn {
		route, err := r.db.Route(r.work, r.id) // /resume may have moved it
		r.inTurn, r.from, r.route.Target, r.preview = true, m.From, route.Target, preview{}
		r.spoken = strings.Contains(m.Parts[len(m.Parts)-1].Text, spokenNote)
		return err
	}
	_, asks := e.Body.(core.Ask)
	end, ends := e.Body.(core.End)
	r.waiter.park(asks)
	ours := r.inTurn && r.from.ID != terminal || !r.inTurn && (isMessage || asks || ends || !e.Time.Before(r.began))
	if ends {
		r.inTurn = false
		r.turns.Add(1)
	}
	if !ours {
		return nil
	}
	key := fmt.Sprint("log:", r.id, ":", e.Seq)
	switch body := e.Body.(type) {
	case core.Message:
		return r.reply(key, body)
	case core.Ask:
		if r.from.Attended && time.Now().Before(body.Expires) {
			return r.ask(body)
		}
	case core.Started:
		r.started(body.Call)
	case core.Result:
		if body.Notice != "" { // a letter, as a preview may be skipped
			inChat := strings.NewReplacer(": talaria memory ", ": /memory ", ": talaria skills ", ": /skills ")
			return r.post(key, post.Content{Text: verbatim(inChat.Replace(body.Notice)), Quiet: true})
		}
	case core.Resumed:
	default:
		text := command.Remark(body)
		if ends && end.Reason == core.EndInterrupted && r.route.Draft == "" || body.Kind() == "answer" && !r.from.Attended {
			return nil
		} else if text != "" {
			return r.post(key, post.Content{Text: cond.If(end.Reason == core.EndFailed, "⚠️ ") + verbatim(text), Quiet: !ends})
		}
	}
	return nil
}

func (r *relay) reply(key string, m core.Message) error {
	text := m.Text()
	if m.Role != core.RoleAssistant {
		return nil
	}
	r.replied(m)
	if old, err := r.db.Letter(r.work, key); old.ID != 0 || err != nil {
		return err
	} else if strings.TrimSpace(text) == "" || post.Silent(text) && r.route.Draft == "" {
		return nil
	}
	c := post.Compose(text, func(path string) ([]byte, error) { return r.rt.ReadFile(r.work, r.id, path) })
	if mode, _ := r.db.Mark(r.work, command.VoiceMark(r.route.Target)); m.Calls() == nil && c.Text != "" && (mode == "tts" || mode == "on" && r.spoken) {
		if name, audio, err := r.rt.Speak(r.work, markdown.Spoken(c.Text), true); err != nil {
			c.Text += "\n\n" + verbatim("(This could not be spoken: "+err.Error()+")")
		} else {
			c.Files = append(c.Files, post.Parcel{Name: name, Kind: cond.Pick(strings.HasSuffix(name, ".ogg"), "voice", "audio"), Data: audio})
		}
	}
	if c.Quiet = m.Calls() != nil; r.inTurn && r.from.ID == "" {
		c.Text = "From the background:\n\n" + c.Text
	} else if c.Text == "" && r.route.Draft != "" {
		c.Text = "📎"
	}
	return r.post(key, c)
}

// post stores a letter, which takes the place of any draft.
func (r *relay) post(key string, c post.Content) error {
	if old, err := r.db.Letter(r.work, key); old.ID != 0 || err != nil {
		return err
	}
	c.Replaces = r.route.Draft
	l, err := r.office.Seal(key, r.route.Target, c)
	if err == nil {
		err = r.db.Post(r.work, l, r.id)
	}
	r.route.Draft, r.steps, r.stepsID = "", nil, ""
	r.carry(r.route.Target)
	return err
}
