package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

// seat is one message's view of its conversation. It is a [command.Conversation] and a [command.Chat].
type seat struct {
	shift
	arrival
	stored store.Arrival
	lane   store.Lane
	// submitted numbers the inputs, so that their keys are the same after a crash.
	submitted int
	heard     bool
	failure   error // of Open
}

func (c *seat) Runtime() *talaria.Runtime { return c.rt }
func (c *seat) Source() string            { return c.Platform }
func (c *seat) Session() string           { return c.lane.Session }
func (c *seat) Where() store.Target       { return c.target() }
func (c *seat) Who() string               { return c.User }
func (c *seat) Owner() bool               { return c.arrival.Owner }

func (c *seat) Restart() {
	select {
	case c.Requests <- Reload:
	default: // one is waiting already
	}
}

func (c *seat) status() (talaria.Status, error) {
	if c.lane.Session == "" {
		return talaria.Status{}, nil
	}
	return c.rt.Status(c.work, c.lane.Session)
}

// Open stops the turn that it leaves: nobody would be there to.
func (c *seat) Open(id string) {
	if now, _ := c.status(); now.ID != id && (now.Open || now.Due) {
		c.failure = c.Submit(c.work, core.Cancel{})
	}
	c.lane.Session, c.lane.Active = id, c.stored.Time
	c.failure = cmp.Or(c.failure, c.db.Bind(c.work, id, c.stored.Lane, c.target(), c.stored.Time))
}

func (c *seat) Follow(ctx context.Context, session string) error {
	return c.db.Bind(ctx, session, "", c.target(), time.Time{})
}

func (c *seat) Ensure(ctx context.Context) (string, error) {
	if c.lane.Session != "" {
		return c.lane.Session, nil
	}
	cfg := c.settings()
	opts := talaria.SessionOptions{Source: c.Platform, Guest: c.Guest, Brief: c.brief()}
	if !c.arrival.Owner {
		opts.Toolsets = append([]string{}, cfg.Gateway.MemberToolsets...)
	}
	prompts, _ := cfg.Post().Value(c.Platform, "channel_prompts").(map[string]any)
	if own, ok := cmp.Or(prompts[c.Thread], prompts[c.Chat]).(string); ok {
		opts.Brief += "\n\n" + own
	}
	var id string
	var err error
	if opts.Dir, err = c.rt.Workspace(); err == nil {
		id, err = c.rt.Create(ctx, opts)
	}
	if err != nil {
		return "", err
	}
	c.Open(id)
	return id, c.failure
}

func (c *seat) brief() string {
	p, _ := c.office.Lookup(c.Platform)
	where := "a group, where others read along"
	if c.Direct {
		where = "a private chat"
	}
	text := fmt.Sprintf("You are on %s, in %s. Keep replies short; Markdown works. To send a file, write MEDIA:/absolute/path on a line of its own.", p.Title, where)
	if !c.arrival.Owner {
		text += " The people here are guests of your owner."
	}
	return text
}

func (c *seat) Submit(ctx context.Context, op core.Op) error {
	id, err := c.Ensure(ctx)
	if err != nil {
		return err
	}
	if say, ok := op.(core.Say); ok {
		if op, err = c.dress(say); err != nil {
			return err
		}
		c.heard = true
	}
	return c.submit(id, op)
}

func (c *seat) submit(id string, op core.Op) error {
	defer c.relays.Wake(id)
	key := c.stored.Key + "#cancel" // which a second handling may not need, so it takes no number
	if _, isCancel := op.(core.Cancel); !isCancel {
		key = fmt.Sprint(c.stored.Key, "#", c.submitted)
		c.submitted++
	}
	return c.rt.Submit(c.work, id, core.Input{Key: key, From: core.Speaker{ID: c.Platform + ":" + c.User, Attended: true}, Op: op})
}

// dress adds the files, and what the model cannot see from the text.
func (c *seat) dress(say core.Say) (core.Say, error) {
	var notes []string
	if row, err := c.db.Get(c.work, c.lane.Session); err == nil && row.Source != c.Platform {
		notes = append(notes, c.brief())
	}
	if !c.Direct {
		notes = append(notes, fmt.Sprintf("It is from %.80q.", cmp.Or(c.UserName, c.User)))
	}
	if c.Quote != "" {
		notes = append(notes, fmt.Sprintf("It answers this: %.1000q.", c.Quote))
	}
	since := slices.MaxFunc([]time.Time{c.lane.Read, c.stored.Time.Add(-72 * time.Hour)}, time.Time.Compare)
	others, err := c.db.Mirrored(c.work, c.target(), since, c.stored.Time, 5)
	for _, l := range slices.Backward(others) {
		notes = append(notes, fmt.Sprintf("At %s a job or another session sent this chat: %.8000q.", l.Time.In(c.settings().Zone).Format("Monday 15:04"), post.Read(l).Text))
	}
	notes = append(notes, c.attachAll(&say)...)
	if say.Note = strings.Join(notes, " "); say.Text == "" && say.Images == nil {
		say.Text = "[your name, and nothing more]"
	}
	return say, cmp.Or(err, c.work.Err())
}

func (c *seat) attachAll(say *core.Say) (notes []string) {
	if len(c.Files) > engine.MaxImages {
		notes = append(notes, fmt.Sprintf("It came with %d files, and a message takes %d; ask them to send the rest again.", len(c.Files), engine.MaxImages))
	}
	for _, file := range c.Files[:min(len(c.Files), engine.MaxImages)] {
		note := c.attach(file, say)
		if notes = append(notes, note); say.Text == "" && say.Images == nil {
			say.Text = "[" + cond.Pick(file.Voice, "a voice note", "a file") + "]"
		}
	}
	return notes
}

const spokenNote = "It was spoken, and is transcribed."

func (c *seat) attach(file channel.Attachment, say *core.Say) (note string) {
	data, err := c.download(file, talaria.MaxFileBytes)
	for failures := 1; err != nil && !errors.Is(err, channel.ErrRefused) && failures < 4 && keyed.Sleep(c.work, keyed.Backoff(failures)); failures++ {
		data, err = c.download(file, talaria.MaxFileBytes)
	}
	var path string
	if err == nil {
		path, err = c.rt.SaveFile(c.lane.Session, file.Name, data)
	}
	if err != nil {
		return fmt.Sprintf("The file %.100q came with it and could not be fetched (%v); tell them.", file.Name, err)
	}
	if file.Voice {
		words, err := c.rt.Transcribe(c.work, file.Name, data)
		if err != nil {
			return fmt.Sprintf("The voice note that came with it could not be transcribed (%v), and is at %s.", err, path)
		}
		say.Text = strings.TrimSpace(say.Text + "\n" + words)
		return spokenNote
	}
	if strings.HasPrefix(http.DetectContentType(data), "image/") {
		if image, err := images.Fit(data); err == nil {
			say.Images = append(say.Images, image)
		}
	}
	return "The file that came with it is at " + path + "."
}

func (c *seat) download(file channel.Attachment, limit int64) ([]byte, error) {
	line, err := c.office.Line(c.Platform)
	if err != nil {
		return nil, err
	}
	tooLarge := fmt.Errorf("%w: it is over the limit of %d MiB", channel.ErrRefused, limit>>20)
	downloader, can := line.Adapter.(channel.Downloader)
	if !can {
		return nil, channel.ErrRefused
	} else if file.Size > limit {
		return nil, tooLarge
	}
	ctx, cancel := context.WithTimeout(c.work, 2*time.Minute)
	defer cancel()
	body, err := downloader.Download(ctx, file)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}
