package email

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/email/emailtest"
	"github.com/talaria/talaria/internal/testkit"
)

func open(env string, memory channel.Memory) (*adapter, error) {
	values := map[string]string{}
	for line := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(line, "=")
		values[name] = value
	}
	opened, err := New(channel.Config{Getenv: func(name string) string { return values[name] }, Memory: memory})
	a, _ := opened.(*adapter)
	return a, err
}

// host keeps what is delivered, but for a text that it is told to fail on.
type host struct {
	channel.Fleeting
	alive  atomic.Bool
	failOn string
	mu     sync.Mutex
	got    []channel.Message
}

func (h *host) Alive()                    { h.alive.Store(true) }
func (*host) Commands() []channel.Command { return nil }

func (h *host) Deliver(_ context.Context, m channel.Message) error {
	if m.Text == h.failOn {
		return errors.New("the disk is full")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.got = append(h.got, m)
	return nil
}

// receive connects, runs meanwhile, and returns what has come once the last is this text.
func (h *host) receive(t *testing.T, a *adapter, last string, meanwhile func()) (texts []string) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	h.got = nil
	h.alive.Store(false)
	running.Go(func() { testkit.Equal(t, a.Receive(ctx, h), context.Canceled) })
	testkit.Eventually(t, "a connection", h.alive.Load)
	meanwhile()
	testkit.Eventually(t, last, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		texts = nil
		for _, m := range h.got {
			texts = append(texts, m.Text)
		}
		return len(texts) > 0 && texts[len(texts)-1] == last
	})
	return texts
}

func TestTheInboxIsReadOnceFromTheFirstStart(t *testing.T) {
	for name, setting := range map[string]string{"idle": "", "polling": "imap_capability = IMAP4rev1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			post, h := emailtest.Start(t, setting), new(host)
			say := func(text string) {
				post.Say(channeltest.Said{User: 1, Text: text, File: &channeltest.File{Name: "a.txt", Data: []byte(text)}})
			}
			a, err := open(post.Env()+post.OtherWay(), h)
			testkit.OK(t, err)
			a.poll = 20 * time.Millisecond
			say("old")
			testkit.Equal(t, h.receive(t, a, "one", func() { say("one") }), []string{"one"})
			file := h.got[0].Files[0]

			say("two")
			h.failOn = "two"
			testkit.Fails(t, a.Receive(t.Context(), h), "the disk is full")
			h.failOn = ""
			testkit.Equal(t, h.receive(t, a, "two", func() {}), []string{"two"})

			body, err := a.Download(t.Context(), file)
			testkit.OK(t, err)
			data, _ := io.ReadAll(body)
			testkit.Equal(t, string(data), "one")
			_, err = a.Download(t.Context(), channel.Attachment{Ref: "1 2 0"})
			testkit.Fails(t, err, "no longer in the inbox")

			// After a renumbering, the time of arrival says what is new.
			testkit.OK(t, a.save("inbox", place{Validity: 1, UID: 99, Latest: time.Now().Add(-time.Hour)}))
			testkit.Equal(t, h.receive(t, a, "two", func() {}), []string{"old", "one", "two"})
			box, err := a.openInbox(t.Context())
			testkit.OK(t, err)
			defer box.Close()
			h.failOn = "old"
			testkit.OK(t, a.catchUp(t.Context(), h, box, &place{Floor: time.Now().Add(time.Hour)}))
		})
	}
}

func TestAMailThatIsCutSaysSo(t *testing.T) {
	t.Parallel()
	post, h := emailtest.Start(t), new(host)
	a, err := open(post.Env(), h)
	testkit.OK(t, err)
	filler := strings.Repeat(strings.Repeat("x", 511)+"\n", 1<<10)
	mail := func(hidden string) func() {
		return func() {
			post.Mail(post.User(1), emailtest.Verified+fmt.Sprintf("From: %s\nTo: %s\nContent-Type: text/html\n\nkept<!--%s-->lost", post.User(1), emailtest.Bot, hidden))
		}
	}
	h.receive(t, a, "kept\n\n(The mail's HTML is over the limit of 512 KiB, and was cut off.)", mail(filler))
	a.maxMail = 4000
	h.receive(t, a, "kept\n\n(The mail is over the limit of 0 MiB, and was cut off.)", mail(filler[:4000]))
}

func TestSigningInFailsWithItsCauseAndNeverInClear(t *testing.T) {
	t.Parallel()
	post := emailtest.Start(t)
	for change, want := range map[string]string{
		post.OtherWay():      "",
		"EMAIL_AUTHSERV_ID=": "set EMAIL_AUTHSERV_ID",
		"EMAIL_CA_FILE=":     "set EMAIL_CA_FILE",
		post.WithoutTLS():    "(starttls)",
		"EMAIL_AUTHSERV_ID= EMAIL_REQUIRE_AUTHENTICATED_SENDER=false": "",
	} {
		a, err := open(post.Env()+change, new(channel.Fleeting))
		testkit.OK(t, err)
		if _, err := a.Whoami(t.Context()); want == "" {
			testkit.OK(t, err)
		} else {
			testkit.Fails(t, err, want)
		}
	}
	a, err := open(post.Env(), new(channel.Fleeting))
	testkit.OK(t, err)
	send := func(to string) error {
		_, err := a.Send(t.Context(), channel.Outgoing{Address: channel.Address{Chat: to}, Text: "hello"})
		return err
	}
	post.Throttle(0, 0)
	err = send(post.User(1))
	testkit.Fails(t, err, "Try again later")
	testkit.Equal(t, errors.Is(err, channel.ErrRefused), false)
	testkit.Fails(t, send("a@example.net"), "refused", "will not take")
	testkit.Fails(t, send("a@example.com\r\nBcc: b@example.com"), "refused", "no mail address")

	a.password = "not-the-one"
	_, err = a.Whoami(t.Context())
	for _, err := range []error{err, send(post.User(1))} {
		testkit.Fails(t, err, "refused", "app password")
		testkit.Lacks(t, err.Error(), a.password)
	}
}

func TestSettingsAreChecked(t *testing.T) {
	const good = "EMAIL_ADDRESS=bot@example.org EMAIL_PASSWORD=p EMAIL_IMAP_HOST=imap.example.org EMAIL_SMTP_HOST=smtp.example.org "
	a, err := open(good, nil)
	testkit.OK(t, err)
	testkit.Equal(t, []string{a.imap.port, a.imap.security, a.smtp.port, a.smtp.security}, []string{"993", "tls", "587", "starttls"})
	for change := range strings.FieldsSeq("ADDRESS=bot PASSWORD= IMAP_HOST=a:993 SMTP_PORT=0 SMTP_SECURITY=none IMAP_SECURITY=ssl POLL_INTERVAL=x CA_FILE=.") {
		_, err := open(good+"EMAIL_"+change, nil)
		name, _, _ := strings.Cut(change, "=")
		testkit.Fails(t, err, "EMAIL_"+name)
	}
}

func TestAMailOutsideAThreadHasASubjectAndAStableID(t *testing.T) {
	a := &adapter{address: self, memory: new(channel.Fleeting)}
	out := channel.Outgoing{Address: channel.Address{Chat: "a@example.com"}, Text: "# Your **day**, é\nBcc: b@example.com\n<script>", Key: "k"}
	id, raw, err := a.compose(out)
	testkit.OK(t, err)
	again, _, _ := a.compose(out)
	h := headed(t, string(raw))
	testkit.Equal(t, []string{h.subject, h.id, again, h.Get("Bcc"), h.Get("Auto-Submitted")}, []string{"Your day, é", id, id, "", "auto-generated"})
	testkit.Contains(t, string(raw), "multipart/alternative", "<strong>day</strong>", "<p>&lt;")
}
