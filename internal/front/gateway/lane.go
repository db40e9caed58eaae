package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/markdown"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

// The parts of an album or of a split paste come within this of each other.
const partGap = 1200 * time.Millisecond

// serve handles a lane's arrivals in order. None waits for a turn, so /stop and /approve never do.
func (s shift) serve(lane string) error {
	for s.work.Err() == nil {
		waiting, err := s.db.Arrivals(s.work, lane)
		if len(waiting) == 0 || err != nil {
			return err
		}
		if strings.HasPrefix(lane, eventLane) {
			if s.intake.Err() != nil {
				return nil
			} else if err := s.handleEvent(waiting[0]); err != nil {
				return err
			}
			continue
		}
		c := &seat{shift: s, stored: waiting[0]}
		if err := json.Unmarshal([]byte(c.stored.Body), &c.arrival); err != nil {
			return errors.Join(err, s.db.Handled(s.work, c.stored, false))
		}
		if c.Partial && !c.stored.Begun {
			if left := partGap - time.Since(waiting[len(waiting)-1].Time); left > 0 && time.Since(c.stored.Time) < 10*partGap {
				keyed.Sleep(s.work, left)
				continue
			}
			err = c.join(waiting[1:])
		}
		if err == nil {
			err = c.handle()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// join makes one message of several, for good: after a crash, more may have come.
func (c *seat) join(following []store.Arrival) error {
	through, last := c.stored.ID, c.arrival
	for _, a := range following {
		var next arrival
		if json.Unmarshal([]byte(a.Body), &next) != nil || !last.Partial || next.User != c.User || next.Pressed != "" ||
			strings.HasPrefix(next.Text, "/") || next.Sent.Sub(last.Sent) > 3*partGap {
			break
		}
		c.Text, c.Files = strings.TrimSpace(c.Text+"\n"+next.Text), append(c.Files, next.Files...)
		through, last = a.ID, next
	}
	body, err := json.Marshal(c.arrival)
	if c.stored.Body = string(body); err != nil {
		return err
	}
	return c.db.Begin(c.work, c.stored, through)
}

// handle tells the sender of whatever goes wrong. If even that cannot be stored, the message is tried again.
func (c *seat) handle() error {
	var reply string
	err := keyed.Safely(func() (err error) { reply, err = c.respond(); return err })
	if c.cutOff(err) {
		return nil
	} else if err != nil {
		c.log.Warn("a message was refused", "lane", c.stored.Lane, "error", err)
		problem, _, _ := strings.Cut(err.Error(), "\ngoroutine ")
		reply = "⚠️ " + problem
	}
	if reply != "" {
		if err := c.send(c.work, "reply:"+c.stored.Key, c.target(), post.Content{Text: c.rt.Mask(verbatim(reply))}); err != nil {
			return err
		}
	}
	return c.db.Handled(c.work, c.stored, c.heard)
}

func (c *seat) respond() (reply string, err error) {
	if c.lane, err = c.db.Lane(c.work, c.stored.Lane); err != nil {
		return "", err
	}
	if c.Pressed != "" {
		return c.press()
	} else if err := c.takeHandoff(); err != nil {
		return "", err
	}
	if !command.Is(c.rt, c.Text) {
		return c.say()
	}
	if !command.Repeatable(c.rt, c.Text) {
		if c.stored.Begun {
			return fmt.Sprintf("I was restarted in the middle of %s. See whether it took effect before you send it again.", strings.Fields(c.Text)[0]), nil
		} else if err := c.db.Begin(c.work, c.stored, 0); err != nil {
			return "", err
		}
	}
	reply, _, err = command.Run(c.work, c, c.Text)
	return reply, errors.Join(err, c.failure)
}

func (c *seat) takeHandoff() error {
	mark := command.HandoffMark(c.target())
	id, err := c.db.Mark(c.work, mark)
	if id == "" || !c.arrival.Owner {
		return err
	}
	if _, err := c.db.Get(c.work, id); err == nil {
		c.Open(id)
	}
	return errors.Join(c.failure, c.db.SetMark(c.work, mark, ""))
}

func (c *seat) say() (reply string, _ error) {
	now, err := c.status()
	if err != nil {
		return "", err
	}
	say := core.Say{Text: c.Text, Mode: core.Queue}
	switch {
	case c.saw(now) && !now.Ask.Approval && c.Text != "":
		return "", c.Submit(c.work, core.Reply{Ask: now.Ask.ID, Text: choice(*now.Ask, c.Text), Owner: true})
	case now.Ask != nil && now.Ask.Approval && c.arrival.Owner:
		reply = "An approval is waiting, and a message is no answer to it: send /approve or /deny. I will read yours afterwards."
	case now.Ask != nil && now.Ask.Approval:
		reply = "I am waiting for an owner's approval, and will read that afterwards."
	case now.Open && c.Sent.After(c.started) && time.Since(c.Sent) < time.Minute: // what piled up meanwhile was not meant to interrupt
		say.Mode = core.Mode(c.settings().Display.BusyMode)
	case c.expired(now):
		if c.Open(""); c.settings().Reset.Notify {
			reply = "This is a new session, as the last had gone quiet."
		}
	}
	if reply != "" { // first, so that it comes before the answer
		err = c.send(c.work, "notice:"+c.stored.Key, c.target(), post.Content{Text: reply, Quiet: true})
	}
	if err = cmp.Or(err, c.failure); err != nil {
		return "", err
	}
	return "", c.Submit(c.work, say)
}

// expired goes by the time of the arrival, so that handling it again decides the same.
func (c *seat) expired(now talaria.Status) bool {
	cfg := c.settings()
	at, mode := c.stored.Time.In(cfg.Zone), cfg.Reset.Mode
	boundary := time.Date(at.Year(), at.Month(), at.Day(), cfg.Reset.AtHour, 0, 0, 0, cfg.Zone)
	if boundary.After(at) {
		boundary = boundary.AddDate(0, 0, -1)
	}
	idle := at.Sub(c.lane.Active)
	// Someone who is chatting across the daily boundary is not cut off.
	daily := c.lane.Active.Before(boundary) && idle > 30*time.Minute
	return c.lane.Session != "" && !now.Open && !now.Due && c.rt.Processes(c.lane.Session) == nil &&
		(mode != "daily" && mode != "none" && idle > time.Duration(cfg.Reset.IdleMinutes)*time.Minute || mode != "idle" && mode != "none" && daily)
}

// verbatim makes a command's reply Markdown that reads as the text does. A table keeps its columns.
func verbatim(text string) string {
	if strings.Contains(text, "  ") {
		return fenced(text)
	}
	return markdown.Escape(text)
}

func fenced(text string) string {
	return "```\n" + strings.ReplaceAll(text, "```", "`\u200b`\u200b`") + "\n```"
}
