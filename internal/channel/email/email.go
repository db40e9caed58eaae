// Package email connects the gateway to a mailbox: IMAP in, SMTP out. A chat is a person's address.
package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/markdown"
)

const textLimit = 50_000

type adapter struct {
	address, username, password string
	imap, smtp                  server
	poll                        time.Duration
	maxMail                     int64
	// verifier is nil if senders are taken at their word.
	verifier *verifier
	memory   channel.Memory
	log      *slog.Logger
}

// Platform describes mail.
func Platform() channel.Platform {
	return channel.Platform{
		Name: "email", Title: "Email", Open: New, Personal: true, Canonical: strings.ToLower,
		Variables: []string{"EMAIL_ADDRESS", "EMAIL_PASSWORD", "EMAIL_IMAP_HOST", "EMAIL_SMTP_HOST", "EMAIL_AUTHSERV_ID"},
		Keys:      map[string]string{"home_channel": "home_address"},
		Who:       "The address that you will write from",
		Guide: "Give the agent a mailbox of its own, and an app password for it. For Gmail, Fastmail, iCloud, Yahoo and Outlook leave EMAIL_AUTHSERV_ID empty. " +
			"Elsewhere it is the first word of the topmost Authentication-Results header in a mail that the mailbox has received.",
	}
}

// New makes the adapter, which is also a Downloader.
func New(cfg channel.Config) (_ channel.Adapter, err error) {
	get := func(key string) string { return strings.TrimSpace(cfg.Getenv("EMAIL_" + key)) }
	a := &adapter{
		address: canonical(get("ADDRESS")), username: cmp.Or(get("USERNAME"), get("ADDRESS")), password: cfg.Getenv("EMAIL_PASSWORD"),
		maxMail: maxMail, memory: cfg.Memory, log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
	}
	seconds, _ := strconv.Atoi(cmp.Or(get("POLL_INTERVAL"), "15"))
	switch {
	case a.address == "":
		return nil, errors.New("EMAIL_ADDRESS is malformed: write it as agent@example.org")
	case a.password == "":
		return nil, errors.New("EMAIL_PASSWORD is not set: make an app password for the mailbox, and put it in .env")
	case seconds < 1:
		return nil, errors.New("EMAIL_POLL_INTERVAL is malformed: give a number of seconds")
	}
	a.poll = time.Duration(min(seconds, int(heartbeat.Seconds()))) * time.Second
	if a.imap, err = newServer(get, "IMAP", "993"); err != nil {
		return nil, err
	} else if a.smtp, err = newServer(get, "SMTP", "587"); err != nil {
		return nil, err
	}
	switch strings.ToLower(get("REQUIRE_AUTHENTICATED_SENDER")) {
	case "false", "0", "no", "off":
	default:
		a.verifier = newVerifier(get("AUTHSERV_ID"), a.imap.host)
	}
	return a, nil
}

// Traits leave room for base64 within the 25 MB that most servers take.
func (*adapter) Traits() channel.Traits {
	return channel.Traits{Limit: textLimit, Dialect: markdown.Source, MaxUpload: 18e6, NoButtons: true, Letters: true}
}

// Whoami signs in to both servers.
func (a *adapter) Whoami(ctx context.Context) (string, error) {
	box, err := a.openInbox(ctx)
	if err != nil {
		return "", err
	}
	defer box.Close()
	if err := a.submit(ctx, "", nil); err != nil {
		return "", err
	} else if a.verifier == nil {
		return a.address + " (senders are not verified, so anyone can write in an owner's name)", nil
	}
	return a.address, a.verifier.ready()
}

// canonical returns an address in lower case, or "" unless it is plain ASCII that needs no quoting:
// a letter such as the Kelvin sign would turn into somebody else's k.
func canonical(address string) string {
	local, domain, _ := strings.Cut(address, "@")
	if local == "" || domain == "" || len(address) > 254 || !printable(address) || strings.ContainsAny(local+domain, `@"(),:;<>[\]`) {
		return ""
	}
	return strings.ToLower(address)
}

func printable(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' })
}

func domainOf(address string) string { return address[strings.LastIndex(address, "@")+1:] }

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", channel.ErrRefused, fmt.Sprintf(format, args...))
}
