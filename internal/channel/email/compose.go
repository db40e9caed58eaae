package email

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"mime"
	"path"
	"strings"
	"time"

	"github.com/emersion/go-message/mail"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/markdown"
)

// compose returns a mail and its Message-ID, which is the same on each attempt so that a mailbox can drop a repeat.
func (a *adapter) compose(out channel.Outgoing) (id string, _ []byte, _ error) {
	var t thread
	if a.load(threadKey(out.Address), &t); t.Count == 0 {
		out.Thread = ""
	}
	id = ownID(out.Chat+cmp.Or(out.Key, rand.Text()), out.Thread, domainOf(a.address))
	var h mail.Header
	h.SetAddressList("From", []*mail.Address{{Address: a.address}})
	h.SetAddressList("To", []*mail.Address{{Address: out.Chat}})
	h.SetDate(time.Now())
	h.SetMessageID(id)
	h.SetSubject(subject(t, out))
	h.Set("Auto-Submitted", cond.Pick(out.Thread != "", "auto-replied", "auto-generated"))
	h.Set("X-Auto-Response-Suppress", "OOF, AutoReply") // Exchange's way to say the same
	if n := len(t.References); n > 0 {
		h.SetMsgIDList("In-Reply-To", t.References[n-1:])
		h.SetMsgIDList("References", t.References)
	}
	var raw bytes.Buffer
	err := writeBody(&raw, h, out)
	return id, raw.Bytes(), err
}

// subject is the thread's, or else the mail's first line.
func subject(t thread, out channel.Outgoing) string {
	if strings.HasPrefix(strings.ToLower(t.Subject), "re:") {
		return t.Subject
	} else if t.Count > 0 {
		return strings.TrimSpace("Re: " + t.Subject)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(out.Text), "\n")
	if parts := markdown.Chat(oneLine(first, 500), markdown.Plain, textLimit); parts != nil && !out.Plain {
		first = parts[0].Plain
	}
	if first == "" && out.Files != nil {
		first = out.Files[0].Name
	}
	if short := oneLine(first, 70); short != oneLine(first, 72) {
		return short + "…"
	}
	return cmp.Or(oneLine(strings.Trim(first, "`"), 72), "A message from your agent")
}

func writeBody(to io.Writer, h mail.Header, out channel.Outgoing) error {
	if out.Files == nil {
		text, err := mail.CreateInlineWriter(to, h)
		if err != nil {
			return err
		}
		return writeText(text, out)
	}
	whole, err := mail.CreateWriter(to, h)
	if err != nil {
		return err
	}
	text, err := whole.CreateInline()
	if err == nil {
		err = writeText(text, out)
	}
	for _, f := range out.Files {
		var h mail.AttachmentHeader
		h.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(f.Name)), "application/octet-stream"))
		h.SetFilename(oneLine(f.Name, 200))
		err = errors.Join(err, fill(f.Body)(whole.CreateAttachment(h)))
	}
	return errors.Join(err, whole.Close())
}

func writeText(w *mail.InlineWriter, out channel.Outgoing) error {
	write := func(kind, text string) error {
		var h mail.InlineHeader
		h.Set("Content-Type", kind+"; charset=utf-8")
		return fill(strings.NewReader(text))(w.CreatePart(h))
	}
	err := write("text/plain", out.Text)
	if !out.Plain {
		err = errors.Join(err, write("text/html", markdown.HTML(out.Text)))
	}
	return errors.Join(err, w.Close())
}

// fill returns what writes a body into a part that has just been made.
func fill(body io.Reader) func(io.WriteCloser, error) error {
	return func(part io.WriteCloser, err error) error {
		if err != nil {
			return err
		}
		_, err = io.Copy(part, body)
		return errors.Join(err, part.Close())
	}
}
