package email

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"

	"github.com/talaria/talaria/internal/channel"
)

// place is how far the inbox has been read.
type place struct {
	Validity uint32   `json:"validity"`
	UID      imap.UID `json:"uid"`
	// Latest is when the newest mail arrived. What arrived by Floor is old, whatever its number:
	// a mail that is moved back from the archive gets a new one.
	Latest time.Time `json:"latest"`
	Floor  time.Time `json:"floor"`
}

// lateBy is how long a mail can have lain elsewhere, such as in the spam folder. The gateway knows a repeat for longer.
const lateBy = 72 * time.Hour

func (a *adapter) load(key string, value any) {
	_ = json.Unmarshal([]byte(a.memory.Load(key)), value) // if there is none, it stays zero
}

func (a *adapter) save(key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return a.memory.Save(key, string(data))
}

func (a *adapter) Receive(ctx context.Context, host channel.Host) error {
	box, err := a.openInbox(ctx)
	if err != nil {
		return err
	}
	defer box.Close()
	var p place
	switch a.load("inbox", &p); {
	case p.Latest.IsZero() && box.UIDNext > 0:
		p = place{box.UIDValidity, box.UIDNext - 1, time.Now(), time.Now().Add(-lateBy)}
	case p.Latest.IsZero():
		p = place{box.UIDValidity, 0, time.Now(), time.Now()}
	case p.Validity != box.UIDValidity: // the server has renumbered its mail
		p = place{box.UIDValidity, 0, p.Latest, p.Latest}
	}
	if err := a.save("inbox", p); err != nil {
		return err
	} else if err := a.verifier.ready(); err != nil { // the mail waits until that is put right
		return err
	}
	for err == nil {
		if err = a.catchUp(ctx, host, box, &p); err == nil {
			err = box.wait(ctx, a.poll)
		}
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("reading mail from %s: %w", a.imap.host, err))
}

func (a *adapter) catchUp(ctx context.Context, host channel.Host, box *inbox, p *place) error {
	uids, err := box.after(*p)
	if err != nil {
		return err
	}
	host.Alive()
	for _, uid := range uids {
		head, arrived, err := box.fetch(uid, imap.PartSpecifierHeader, maxHeader)
		if err == nil && len(head) > 0 && arrived.After(p.Floor) {
			err = a.take(ctx, host, box, uid, head, arrived)
		}
		if why, is := errors.AsType[ignored](err); is {
			a.log.Warn("a mail was ignored", "platform", "email", "from", why.from, "uid", uid, "reason", why.reason)
		} else if err != nil {
			return err
		}
		if p.UID = uid; arrived.After(p.Latest) && time.Until(arrived) < time.Hour {
			p.Latest = arrived
		}
		if floor := p.Latest.Add(-lateBy); floor.After(p.Floor) {
			p.Floor = floor
		}
		if err := a.save("inbox", p); err != nil {
			return err
		}
		host.Alive()
	}
	return nil
}

// ignored is why a mail is passed over for good.
type ignored struct{ from, reason string }

func (i ignored) Error() string { return i.reason }

// take delivers one mail. The chat is its From, whatever Reply-To says.
func (a *adapter) take(ctx context.Context, host channel.Host, box *inbox, uid imap.UID, head []byte, arrived time.Time) error {
	h, err := readHeader(head)
	if err != nil {
		return ignored{reason: fmt.Sprintf("%.200s", err)}
	} else if reason := cmp.Or(h.automatic(a.address), a.verifier.doubt(h, a.address)); reason != "" {
		return ignored{h.from, reason}
	}
	m := channel.Message{
		ID: digest(cmp.Or(h.id, string(head))), Address: channel.Address{Chat: h.from}, Direct: true, Sent: arrived, User: h.from, UserName: cmp.Or(h.name, h.from),
	}
	if door, can := host.(channel.Doorman); can && !door.Admits(m) {
		m.Text = "(a stranger's mail, which was not read)"
		return host.Deliver(ctx, m)
	}
	raw, _, err := box.fetch(uid, imap.PartSpecifierNone, a.maxMail)
	if err != nil || len(raw) == 0 {
		return err
	} else if m.Thread, err = a.follow(h, m); err != nil {
		return err
	}
	c := readContent(raw)
	m.Text, m.Quote = h.words(c.text)
	if int64(len(raw)) == a.maxMail {
		m.Text += fmt.Sprintf("\n\n(The mail is over the limit of %d MiB, and was cut off.)", a.maxMail>>20)
	} else if c.cut {
		m.Text += fmt.Sprintf("\n\n(The mail's HTML is over the limit of %d KiB, and was cut off.)", maxText>>10)
	}
	for i, f := range c.files {
		m.Files = append(m.Files, channel.Attachment{
			Ref: fmt.Sprint(box.UIDValidity, uid, i), Name: f.name, MIME: f.kind, Size: int64(len(f.data)), Voice: strings.HasPrefix(f.kind, "audio/"),
		})
	}
	return host.Deliver(ctx, m)
}

// Download works for as long as the mail is in the inbox.
func (a *adapter) Download(ctx context.Context, file channel.Attachment) (io.ReadCloser, error) {
	var validity, uid, index uint32
	if _, err := fmt.Sscan(file.Ref, &validity, &uid, &index); err != nil {
		return nil, refused("that is no file of a mail")
	}
	box, err := a.openInbox(ctx)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	raw, _, err := box.fetch(imap.UID(uid), imap.PartSpecifierNone, a.maxMail)
	if err != nil {
		return nil, err
	} else if files := readContent(raw).files; validity == box.UIDValidity && index < uint32(len(files)) {
		return io.NopCloser(bytes.NewReader(files[index].data)), nil
	}
	return nil, refused("its mail is no longer in the inbox")
}
