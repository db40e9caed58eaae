package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/termtext"
)

var errAnswered = errors.New("that question has been answered, or has expired")

func askKey(session, ask string) string { return "log:" + session + ":" + ask }

// ask puts a question to the chat. A member's approval goes to the owners' home channel.
func (r *relay) ask(ask core.Ask) error {
	button := func(label, answer string) channel.Button {
		return channel.Button{Label: label, Data: r.id + " " + strings.TrimPrefix(ask.ID, "ask_") + " " + answer}
	}
	key, c := askKey(r.id, ask.ID), post.Content{Text: ask.Text}
	if !ask.Approval {
		for i, choice := range ask.Choices {
			c.Text += fmt.Sprintf("\n%d. %s", i+1, choice)
			c.Buttons = append(c.Buttons, button(fmt.Sprintf("%.40s", choice), fmt.Sprint(i+1)))
		}
		return r.post(key, c)
	}
	c.Text = "⚠️ The agent wants to:\n" + fenced(termtext.Spell(scan.Reveal(strings.Replace(ask.Text, ", with: ", ", with:\n\n", 1))))
	if ask.Detail != "" {
		c.Text += "\n" + fenced(clip.Ends(scan.Reveal(ask.Detail), 6000))
	}
	if c.Buttons = []channel.Button{button("Allow once", "o")}; len(ask.Grants) > 0 {
		c.Buttons = append(c.Buttons, button("This session", "s"), button("Always", "a"))
	}
	c.Buttons = append(c.Buttons, button("Deny", "d"))
	now, err := r.rt.Status(r.work, r.id)
	if err != nil || now.Guest == "" {
		c.Text += fmt.Sprintf("\n%s, within %s.", r.howToAnswer(r.route.Platform, ask, "/approve or /deny"), timeLeft(ask.Expires))
		return errors.Join(err, r.post(key, c))
	}
	homes, err := r.office.Homes(r.work)
	if len(homes) == 0 {
		return errors.Join(err, r.rt.Submit(r.work, r.id, core.Input{Key: key, Op: core.Reply{Ask: ask.ID, Owner: true, Text: "No owner can be reached."}}))
	}
	c.Text = "For the member " + verbatim(now.Guest) + ":\n" + c.Text + "\n" + r.howToAnswer(homes[0].Platform, ask, "Press a button") + "."
	return errors.Join(r.send(r.work, key, homes[0], c), r.post(key+":member", post.Content{Text: "That needs an owner's approval. I have asked."}))
}

// howToAnswer gives a question a code where there are no buttons, so that any owner can answer it from any chat.
func (r *relay) howToAnswer(platform string, ask core.Ask, otherwise string) string {
	code := fmt.Sprintf("%.3x", sha256.Sum256([]byte(askKey(r.id, ask.ID))))
	if line, err := r.office.Line(platform); err != nil || !line.Traits().NoButtons {
		return otherwise
	} else if r.db.SetMark(r.work, "question:"+code, r.id+" "+strings.TrimPrefix(ask.ID, "ask_")) != nil {
		return otherwise
	}
	return fmt.Sprintf("Send `/approve %s` or `/deny %[1]s`", code)
}

// typedPress returns the Data of the button that a text such as "/approve 3fa9c1 always" stands for, if any.
func (s *site) typedPress(text string) string {
	words := append(strings.Fields(strings.ToLower(text)), "", "", "")
	answer := map[string]string{"/approve": "o", "/approvesession": "s", "/approvealways": "a", "/deny": "d"}[words[0]+words[2]]
	if answer == "" || words[1] == "" {
		return ""
	} else if question, _ := s.db.Mark(s.work, "question:"+words[1]); question != "" { // or else it is read as any command
		return question + " " + answer
	}
	return ""
}

// saw reports whether a question waits, and was sent before this message was written. A message
// that lay in the backlog answers nothing that was asked since.
func (c *seat) saw(now talaria.Status) bool {
	const skew = 5 * time.Second
	if now.Ask == nil {
		return false
	}
	l, _ := c.db.Letter(c.work, askKey(now.ID, now.Ask.ID)) // without it, it was not seen
	return l.ID != 0 && !l.Time.After(c.stored.Time) && l.Time.Before(c.Sent.Add(skew))
}

func choice(ask core.Ask, text string) string {
	if n, _ := strconv.Atoi(text); n >= 1 && n <= len(ask.Choices) {
		return ask.Choices[n-1]
	}
	return text
}

func (c *seat) Decide(_ context.Context, reply core.Reply) (string, error) {
	now, err := c.status()
	if err != nil || !c.saw(now) || !now.Ask.Approval {
		return "No approval is waiting in this conversation.", err
	}
	return c.answer(now, reply)
}

func (c *seat) answer(now talaria.Status, reply core.Reply) (string, error) {
	if time.Now().After(now.Ask.Expires) {
		return "", errAnswered
	}
	reply.Ask, reply.Owner = now.Ask.ID, true
	said := "Denied."
	if reply.Approved {
		said = "Approved."
	}
	if reply.Scope != core.Once {
		said = fmt.Sprintf("Approved, and granted %s: %s.", map[core.Scope]string{core.ForSession: "for this session", core.Always: "for good"}[reply.Scope], strings.Join(now.Ask.Grants, ", "))
	} else if !now.Ask.Approval {
		said = "You chose: " + reply.Text
	}
	// It is said first, so that it comes before what follows from it.
	return "", errors.Join(c.send(c.work, "reply:"+c.stored.Key, c.target(), post.Content{Text: verbatim(said), Quiet: true}), c.submit(now.ID, reply))
}

// press answers the one question that a button names.
func (c *seat) press() (string, error) {
	words := strings.Fields(c.Pressed)
	if len(words) != 3 {
		return "", errAnswered
	}
	now, err := c.rt.Status(c.work, words[0])
	switch {
	case err != nil || now.Ask == nil || now.Ask.ID != "ask_"+words[1]:
		return "", errAnswered
	case !c.arrival.Owner && (now.Ask.Approval || now.ID != c.lane.Session):
		return "", errors.New("only an owner can answer that")
	case !now.Ask.Approval:
		return c.answer(now, core.Reply{Text: choice(*now.Ask, words[2])})
	}
	scope, approved := map[string]core.Scope{"o": core.Once, "s": core.ForSession, "a": core.Always}[words[2]]
	return c.answer(now, core.Reply{Approved: approved, Scope: scope})
}

func timeLeft(until time.Time) string {
	left := time.Until(until).Round(time.Second)
	if left < 2*time.Minute {
		return fmt.Sprintf("%.0f seconds", left.Seconds())
	}
	return fmt.Sprintf("%.0f minutes", left.Minutes())
}
