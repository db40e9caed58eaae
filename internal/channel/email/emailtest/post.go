package emailtest

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/smtp"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2/imapclient"
	"github.com/emersion/go-message/mail"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/testkit"
)

// The bot's account. People are at example.com, and mail to any other domain is refused.
const (
	Bot      = "bot@example.org"
	Password = "an-app-password"
)

// Verified is the header that a filter on the server would put on a person's mail. No such filter runs, as it would need DNS.
const Verified = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.com\n"

// Post implements [channeltest.Platform].
type Post struct {
	t       testing.TB
	dir, ip string
	proxies map[string]*proxy // by the server's port

	mu      sync.Mutex
	watcher *imapclient.Client
	said    map[string]string
}

// Start skips the test if the servers cannot run here. Any settings are added to Dovecot's.
func Start(t testing.TB, settings ...string) *Post {
	p := &Post{t: t, proxies: map[string]*proxy{}, said: map[string]string{}}
	p.dir, p.ip = startServers(t, strings.Join(settings, "\n")+"\n")
	for _, port := range []string{portMX, portSubmission, portSMTPS, portIMAP, portIMAPS} {
		p.proxies[port] = startProxy(t, p.ip+":"+port)
	}
	cert, _ := certificate()
	trust := &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(cert)
	var err error
	p.watcher, err = imapclient.DialTLS(p.ip+":"+portIMAPS, &imapclient.Options{TLSConfig: trust})
	testkit.OK(t, err)
	t.Cleanup(func() { _ = p.watcher.Close() })
	testkit.OK(t, p.watcher.Login(Bot, Password).Wait())
	return p
}

// Name implements [channeltest.Platform].
func (*Post) Name() string { return "email" }

// Env has IMAP over TLS and SMTP with STARTTLS, as most providers do.
func (p *Post) Env() string {
	return fmt.Sprintf("EMAIL_ADDRESS=%s\nEMAIL_PASSWORD=%s\nEMAIL_AUTHSERV_ID=mx.example.org\nEMAIL_CA_FILE=%s/cert.pem\n"+
		"EMAIL_IMAP_HOST=127.0.0.1\nEMAIL_IMAP_PORT=%s\nEMAIL_IMAP_SECURITY=tls\nEMAIL_SMTP_HOST=127.0.0.1\nEMAIL_SMTP_PORT=%s\n",
		Bot, Password, p.dir, p.proxies[portIMAPS].port, p.proxies[portSubmission].port)
}

// OtherWay is what to add to [Post.Env] for IMAP with STARTTLS and SMTP over TLS.
func (p *Post) OtherWay() string {
	return fmt.Sprintf("EMAIL_IMAP_PORT=%s\nEMAIL_IMAP_SECURITY=starttls\nEMAIL_SMTP_PORT=%s\nEMAIL_SMTP_SECURITY=tls\n", p.proxies[portIMAP].port, p.proxies[portSMTPS].port)
}

// WithoutTLS is what to add for an SMTP port that offers no STARTTLS.
func (p *Post) WithoutTLS() string { return "EMAIL_SMTP_PORT=" + p.proxies[portMX].port + "\n" }

// URL implements [channeltest.Platform].
func (*Post) URL() string { return "" }

// User implements [channeltest.Platform].
func (*Post) User(n int) string { return fmt.Sprintf("person%d@example.com", n) }

// Direct implements [channeltest.Platform].
func (p *Post) Direct(n int) channel.Address { return channel.Address{Chat: p.User(n)} }

// Group panics, as mail has none.
func (*Post) Group(int) channel.Address { panic("mail has no groups") }

// Press panics, as mail has no buttons.
func (*Post) Press(int, channeltest.Shown, string) { panic("mail has no buttons") }

// Say writes in the one thread that each person has, above a quote.
func (p *Post) Say(m channeltest.Said) string {
	id := rand.Text() + "@example.com"
	raw := Verified + fmt.Sprintf("From: Person <%s>\nTo: %s\nSubject: Re: Things\nMessage-ID: <%s>\nReferences: <first@example.com>\n", p.User(m.User), Bot, id) +
		"Content-Type: multipart/mixed; boundary=cut\n\n--cut\n\n" + m.Text + "\n\nOn 1 May 2026, " + Bot + " wrote:\n> Something earlier\n"
	if f := m.File; f != nil {
		raw += fmt.Sprintf("--cut\nContent-Type: %s; name=%q\nContent-Transfer-Encoding: base64\n\n%s\n",
			cond.Pick(f.Voice, "audio/ogg", "application/octet-stream"), f.Name, base64.StdEncoding.EncodeToString(f.Data))
	}
	raw += "--cut--\n"
	p.Mail(p.User(m.User), raw)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.said[id] = raw
	return id
}

// Mail sends the bot a mail from an envelope's sender, and waits until Dovecot has numbered it, so that mails keep their order.
func (p *Post) Mail(sender, raw string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := func() uint32 {
		box, err := p.watcher.Select("INBOX", nil).Wait()
		testkit.OK(p.t, err)
		return box.NumMessages
	}
	before := count()
	testkit.OK(p.t, smtp.SendMail(p.ip+":"+portMX, nil, sender, []string{Bot}, []byte(raw)))
	testkit.Eventually(p.t, "the mail to arrive", func() bool { return count() > before })
}

// Replay implements [channeltest.Platform].
func (p *Post) Replay(id string) {
	p.mu.Lock()
	raw := p.said[id]
	p.mu.Unlock()
	p.Mail(p.User(0), raw)
}

// Received returns a person's mails in the order that OpenSMTPD took them, which only its log has.
func (p *Post) Received(address string) (all []string) {
	user, _, _ := strings.Cut(address, "@")
	paths, _ := filepath.Glob(filepath.Join(p.dir, "mail", user, "new", "*"))
	byQueueID := map[string]string{}
	for _, path := range paths {
		raw := testkit.Read(path)
		_, rest, _ := strings.Cut(raw, " id ") // in Received
		byQueueID[fmt.Sprintf("%.8s", rest)] = raw
	}
	for _, entry := range envelope.FindAllStringSubmatch(testkit.Read(p.dir, "smtpd.log"), -1) {
		if raw := byQueueID[entry[1]]; entry[2] == address && raw == "" {
			break // it is on its way
		} else if entry[2] == address {
			all = append(all, raw)
		}
	}
	return all
}

var envelope = regexp.MustCompile(`smtp envelope evpid=(\w{8})\w* from=<.*> to=<(.*)>`)

// Shown has a mail once, however often its Message-ID came, as Gmail does.
func (p *Post) Shown(chat string) (all []channeltest.Shown) {
	seen := map[string]bool{}
	for _, raw := range p.Received(chat) {
		r, err := mail.CreateReader(strings.NewReader(raw))
		testkit.OK(p.t, err)
		m := channeltest.Shown{ID: r.Header.Get("Message-Id"), Address: channel.Address{Chat: chat}}
		for part, err := r.NextPart(); err == nil; part, err = r.NextPart() {
			if file, is := part.Header.(*mail.AttachmentHeader); is {
				m.File = new(channeltest.File)
				m.File.Name, _ = file.Filename()
				m.File.Data, _ = io.ReadAll(part.Body)
			} else if strings.HasPrefix(part.Header.Get("Content-Type"), "text/plain") {
				text, _ := io.ReadAll(part.Body)
				m.Text = cmp.Or(m.Text, strings.ReplaceAll(string(text), "\r\n", "\n"))
			}
		}
		if !seen[m.ID] {
			seen[m.ID], all = true, append(all, m)
		}
	}
	return all
}

// Connected implements [channeltest.Platform].
func (p *Post) Connected() (is bool) {
	imaps := p.proxies[portIMAPS]
	imaps.locked(func() { is = len(imaps.open) > 0 })
	return is
}

// Drop implements [channeltest.Platform].
func (p *Post) Drop() {
	for _, proxy := range p.proxies {
		proxy.drop()
	}
}

// Throttle turns a connection away. SMTP cannot say for how long.
func (p *Post) Throttle(skip int, _ time.Duration) {
	submission := p.proxies[portSubmission]
	submission.locked(func() { submission.busyIn = skip + 1 })
}

// Refusals are the commands that OpenSMTPD refused.
func (p *Post) Refusals() (all []string) {
	for line := range strings.Lines(testkit.Read(p.dir, "smtpd.log")) {
		if strings.Contains(line, "failed-command") {
			all = append(all, line)
		}
	}
	return all
}

// Close leaves the servers to end with the test.
func (p *Post) Close() { p.Drop() }
