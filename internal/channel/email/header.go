package email

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html/charset"
)

// header is what a mail says of itself. Its ids have no angle brackets.
type header struct {
	mail.Header
	from, name, subject, id string
	// ancestors are the mails that it follows, oldest first.
	ancestors []string
}

func readHeader(raw []byte) (h header, _ error) {
	if len(raw) >= maxHeader {
		return h, fmt.Errorf("its header is over the limit of %d KiB", maxHeader>>10)
	}
	m, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil || bytes.Count(raw, []byte("\r")) != bytes.Count(raw, []byte("\r\n")) {
		return h, errors.New("its header is malformed")
	}
	h.Header = m.Header
	// With two senders, the server might have verified one while we read the other.
	senders := h.addresses("From")
	if len(h.Header["From"]) != 1 || len(senders) != 1 || canonical(senders[0].Address) == "" {
		return h, fmt.Errorf("its From is not one plain address: %q", h.Get("From"))
	}
	// A signature covers the last of two fields, and we would read the first. To a server, "From :" is a From.
	single := []string{"To", "Cc", "Subject", "Message-Id", "Content-Type", "Content-Transfer-Encoding"}
	for field, values := range h.Header {
		if !printable(field) || len(values) > 1 && slices.Contains(single, field) {
			return h, fmt.Errorf("its header has a malformed or repeated %q", field)
		}
	}
	h.from, h.name, h.subject = canonical(senders[0].Address), oneLine(senders[0].Name, 80), oneLine(decodeWords(h.Get("Subject")), 250)
	h.ancestors = messageIDs(h.Get("References") + h.Get("In-Reply-To"))
	if ids := messageIDs(h.Get("Message-Id")); ids != nil {
		h.id = ids[0]
	}
	return h, nil
}

func (h header) addresses(field string) []*mail.Address {
	list, _ := (&mail.AddressParser{WordDecoder: wordDecoder()}).ParseList(toUTF8([]byte(h.Get(field)), "")) // a malformed list names nobody
	return list
}

func wordDecoder() *mime.WordDecoder {
	return &mime.WordDecoder{CharsetReader: func(label string, text io.Reader) (io.Reader, error) {
		if decoded, err := charset.NewReaderLabel(label, text); err == nil {
			return decoded, nil
		}
		return text, nil
	}}
}

func decodeWords(value string) string {
	if decoded, err := wordDecoder().DecodeHeader(value); err == nil {
		value = decoded
	}
	return toUTF8([]byte(value), "")
}

// oneLine makes a text fit for a header.
func oneLine(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.TrimSpace(fmt.Sprintf("%.*s", limit, strings.Join(words, " ")))
}

func messageIDs(value string) (ids []string) {
	for _, rest := range strings.Split(value, "<")[1:] {
		if id, _, closed := strings.Cut(rest, ">"); closed && id != "" && len(id) <= 250 && printable(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// automatic says why no person wrote this mail, if so. Answering it could start a loop (RFC 3834).
func (h header) automatic(self string) string {
	value := func(field string) string {
		word, _, _ := strings.Cut(h.Get(field), ";")
		word, _, _ = strings.Cut(word, "(")
		return strings.ToLower(strings.TrimSpace(word))
	}
	local, _, _ := strings.Cut(h.from, "@")
	local, _, _ = strings.Cut(strings.NewReplacer("-", "", "_", "", ".", "").Replace(local), "+")
	switch {
	case h.from == self:
		return "it is from this mailbox; write from another address"
	case h.Header["Return-Path"] != nil && !strings.Contains(value("Return-Path"), "@"), value("Content-Type") == "multipart/report":
		return "it is a bounce or a receipt"
	case slices.Contains([]string{"mailerdaemon", "postmaster", "bounce", "bounces", "noreply", "donotreply"}, local):
		return "its sender takes no replies"
	case value("Auto-Submitted") != "" && value("Auto-Submitted") != "no":
		return "it is marked Auto-Submitted"
	case slices.Contains([]string{"bulk", "list", "junk", "auto_reply"}, value("Precedence")):
		return "it is bulk mail"
	}
	for _, field := range []string{"List-Id", "List-Post", "List-Unsubscribe", "X-Autoreply", "X-Autorespond", "X-Failed-Recipients"} {
		if h.Get(field) != "" {
			return "it has the header " + field
		}
	}
	return ""
}
