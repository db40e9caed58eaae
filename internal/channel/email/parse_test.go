package email

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

const self, envelope = "bot@example.org", "From: Owner <owner@example.com>\nTo: Bot+notes@example.org\n"

func headed(t *testing.T, fields string) header {
	t.Helper()
	h, err := readHeader([]byte(fields + "\n\n"))
	testkit.OK(t, err)
	return h
}

func verdicts(values ...string) string {
	return envelope + "Authentication-Results: " + strings.Join(values, "\nAuthentication-Results: ")
}

func TestOnlyOurOwnServersVerdictOnTheSendersDomainCounts(t *testing.T) {
	const gmail, ours, pass = "imap.gmail.com", "mx.google.com; ", "dmarc=pass header.from=example.com"
	const spf, withoutTo = "spf=pass smtp.mailfrom=a@example.com", "\nDKIM-Signature: d=example.com; h=From:Date:Subject"
	copied := strings.Replace(verdicts(ours+pass), "To:", "To: other@example.net\nCc:", 1) + "\n"
	for _, c := range []struct{ host, fields, doubt string }{
		{gmail, verdicts(ours + "dmarc=pass (p=NONE sp=NONE)\n header.from=Example.com"), ""},
		{gmail, verdicts(ours + "dkim=pass header.i=@example.com header.s=one; spf=neutral"), ""},
		{gmail, verdicts(ours + `spf=pass (google.com: fine) smtp.mailfrom="a=b@example.com"`), ""},
		{"outlook.office365.com", verdicts("spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=example.net; example.org; dmarc=pass action=none header.from=example.com;compauth=pass"), ""},
		{"imap.fastmail.com", verdicts("mx1.messagingengine.com; x-csa=none", "mx1.messagingengine.com; arc=none", "mx1.messagingengine.com; dkim=none; "+pass), ""},
		{"imap.mail.me.com", verdicts("bimi.icloud.com; bimi=none", "dmarc.icloud.com; "+pass), ""},
		{"imap.mail.yahoo.com", verdicts("atlas1.free.mail.bf1.yahoo.com;\n dkim=unknown;\n dmarc=pass(p=NONE,sp=NONE) header.from=example.com;"), ""},
		{gmail, copied + "DKIM-Signature: d=example.com; h=From : To :\n CC; bh=a", ""},
		{gmail, verdicts(ours+spf) + withoutTo, ""},
		{"imap.mail.me.com", verdicts("dmarc.icloud.com; "+pass, "spf.icloud.com; "+spf) + withoutTo, ""},

		{gmail, envelope + "Subject: none", "did not say"},
		{gmail, envelope + "ARC-Authentication-Results: i=1; " + ours + pass, "did not say"},
		{gmail, verdicts("notmx.google.com; " + pass), "notmx"},
		{gmail, verdicts(pass), "EMAIL_AUTHSERV_ID"},
		{gmail, verdicts(ours+"spf=none", ours+pass), "no DMARC"},
		{gmail, verdicts(ours+"none", ours+pass), "no DMARC"},
		{gmail, verdicts(ours + "dkim=pass header.d=example.net; spf=pass smtp.mailfrom=a@example.net; dmarc=pass header.from=example.net"), "no DMARC"},
		{gmail, verdicts(ours + "dkim=pass header.d=notexample.com header.i=@example.com; spf=pass smtp.helo=example.com"), "no DMARC"},
		{gmail, verdicts(ours + "spf=pass smtp.mailfrom=example.com; dmarc=fail header.from=example.com"), "no DMARC"},
		{gmail, verdicts(ours + "spf=fail (a; " + pass + " )"), "no DMARC"},
		{gmail, verdicts(ours + `spf=pass smtp.mailfrom="a@example.com ; ` + pass + ` "@example.net`), "no DMARC"},
		{gmail, verdicts(ours + `spf=pass (domain of "a); ` + pass + ` ("@example.net)`), "malformed"},
		{gmail, strings.Replace(verdicts(ours+pass), "Bot+", "other+", 1), "neither To nor Cc"},
		{gmail, copied + "DKIM-Signature: d=example.net; h=from:to:cc\nDKIM-Signature: d=example.com; h=from:to; z=a:cc:b", "Cc is not signed"},
		{gmail, verdicts(ours+"spf=pass smtp.mailfrom=example.net; "+pass, ours+spf) + withoutTo, "To is not signed"},
		{"imap.mail.me.com", verdicts("dmarc.icloud.com; "+pass, "spf.icloud.com; spf=none", "spf.icloud.com; "+spf) + withoutTo, "To is not signed"},
		{gmail, verdicts(ours+"arc=none", ours+pass), "no DMARC"},
		{"outlook.office365.com", verdicts("dkim=none (message not signed) header.d=none;dmarc=none action=none header.from=example.com;", pass), "no DMARC"},
		{"imap.mail.me.com", verdicts("bimi.icloud.com; bimi=none", "dmarc.icloud.com; dmarc=none header.from=example.com", "dmarc.icloud.com; "+pass), "no DMARC"},
		{gmail, verdicts(ours + "spf=pass smtp.mailfrom=a@example.com(b).example.net"), "no DMARC"},
		{gmail, verdicts(ours + "dkim=pass header.d=example.com\u00a0.example.net"), "no DMARC"},
		{gmail, strings.Replace(verdicts(ours+"dkim=pass header.d=ma\u0130l.example"), "example.com", "mail.example", 1), "no DMARC"},
		{gmail, verdicts(ours + `dkim=pass header.d="exam\xple.com"`), "no DMARC"},
		{gmail, verdicts(ours + `dkim=pass header.d=exam\xple.com`), "malformed"},
	} {
		got := newVerifier("", c.host).doubt(headed(t, c.fields), self)
		if (got == "") != (c.doubt == "") || !strings.Contains(got, c.doubt) {
			t.Errorf("%s\ngot %q, want %q", c.fields, got, c.doubt)
		}
	}
}

func TestAMailHasOnePlainSender(t *testing.T) {
	for _, from := range []string{"", "a@example.com, b@example.com", "a@example.com\nFrom: b@example.com", "\u212aim@example.com", `"a@example.com"@example.net`} {
		_, err := readHeader([]byte("From: " + from + "\n\n"))
		testkit.Fails(t, err, "one plain address")
	}
	testkit.Equal(t, headed(t, `From: "owner@example.com" <Other@Example.net>`).from, "other@example.net")
}

func TestAHeaderThatCanBeReadInTwoWaysIsRefused(t *testing.T) {
	for _, fields := range []string{
		"From : other@example.com", "X-Note: a\rFrom: other@example.com", "To: other@example.net", "Cc: a@example.net\nCC: b@example.net",
		"Subject: a\nSubject: b", "Message-ID: <a>\nMessage-Id: <b>", "Content-Type: text/plain\nContent-Type: text/html",
	} {
		if _, err := readHeader([]byte(envelope + fields + "\n\n")); err == nil {
			t.Errorf("%q was read", fields)
		}
	}
}

func TestMailThatNoPersonWroteIsRecognised(t *testing.T) {
	for _, field := range []string{
		"Return-Path: <>", "Content-Type: Multipart/Report; report-type=delivery-status", "Auto-Submitted: auto-replied; a=b", "Precedence: Bulk",
		"List-Id: <news.example.com>", "List-Unsubscribe: <mailto:a@example.com>", "X-Autoreply: yes",
		"Return-Path: < >", "Return-Path:", "Return-Path: <> (from a@example.com)", "Return-Path: <MAILER-DAEMON>", "Return-Path: <>\nReturn-Path: <a@example.com>",
	} {
		testkit.Contains(t, headed(t, envelope+field).automatic(self), "it ")
	}
	for _, from := range []string{"MAILER-DAEMON@example.com", "no-reply+1@example.com", self} {
		testkit.Contains(t, headed(t, "From: "+from).automatic(self), "it")
	}
	testkit.Equal(t, headed(t, envelope+"Return-Path: <owner@example.com>\nAuto-Submitted: No (a person)").automatic(self), "")
}

func TestQuotesAndSignaturesAreTrimmed(t *testing.T) {
	const code = "/approve 3fa9c1"
	reply := headed(t, envelope+"Subject: Re: Plans\nIn-Reply-To: <a@example.org>")
	for body, want := range map[string]string{
		code + "\r\n\r\nOn Fri, 1 May 2026 at 10:00, Bot <\r\nbot@example.org> wrote:\r\n\r\n> Send it\r\n": code,
		"`" + code + " always`\nThanks,\nme":                                                   code + " always",
		"On 1 May 2026, Bot wrote:\n> Send it\n\n" + code:                                      code,
		"On 1 May 2026, Bot wrote:\n> " + code:                                                 "",
		"yes\nAm 01.05.2026 um 10:00 schrieb Bot:\n> old\n\n-- \nMe":                           "yes",
		"at 10:30\nOn 1 May 2026, bot@example.org wrote:\n> old":                               "at 10:30",
		"yes\n\nSent from my iPhone\n\n> On 1 May 2026, Bot wrote:\n> old":                     "yes",
		"yes\n-- \nMe\n\n________________________________\nFrom: Bot\nSent: 1 May 2026\n\nold": "yes",
		"yes\n-----Original Message-----\nold":                                                 "yes",
		"> tea?\nyes\n> milk?\nno":                                                             "> tea?\nyes\n> milk?\nno",
		"From: London\nTo: Paris":                                                              "From: London\nTo: Paris",
		"Book this.\nFrom: London\nDate: 1 May 2026":                                           "Book this.\nFrom: London\nDate: 1 May 2026",
	} {
		text, _ := reply.words(body)
		testkit.Equal(t, text, want)
	}
	for client, below := range map[string]string{
		"Gmail":               "On Fri, May 1, 2026 at 10:00\u202fAM Bot <bot@example.org>\nwrote:\n\n> old\n>",
		"Gmail, with a year":  "On Fri, May 1, 2026 at 10:00 AM The Household Assistant <\nbot2026@example.org> wrote:\n\n> old",
		"Gmail, three lines":  "On Fri, May 1, 2026 at 10:00 AM The Household\nAssistant <\nbot@example.org> wrote:\n\n> old",
		"Gmail in German":     "Am Fr., 1. Mai 2026 um 10:00 Uhr schrieb Bot <\nbot@example.org>:\n\n> old",
		"Apple Mail":          "> On May 1, 2026, at 10:00, Bot <bot@example.org> wrote:\n> \n> \ufeffold",
		"Thunderbird":         "On 5/1/26 10:00 AM, Bot wrote:\n> old",
		"Thunderbird, long":   "On 5/1/26 10:00 AM, The Household Assistant \nwrote:\n> old",
		"Thunderbird, German": "Am 01.05.26 um 10:00 schrieb Bot:\n> old",
		"Outlook":             "From: Bot <bot@example.org> \nSent: Friday, May 1, 2026 10:00 AM\nTo: Owner\n\nold",
		"Outlook for iOS":     "Get Outlook for iOS<https://aka.ms/o0ukef>\n________________________________\nFrom: Bot <bot@example.org>\nSent: Friday, May 1, 2026\n\nold",
		"Yahoo":               "    On Friday, May 1, 2026 at 10:00:00 AM UTC, Bot <bot@example.org> wrote:  \n \n old",
	} {
		if text, _ := reply.words("at 10:30\n\n" + below); text != "at 10:30" {
			t.Errorf("%s: got %q", client, text)
		}
	}
	for _, own := range []string{"Run this at 10:30:", "Add this to the 2026 plan:"} {
		text, _ := reply.words(own + "\n> old")
		testkit.Equal(t, text, own)
	}
	_, quote := reply.words("why?\n> The backup failed.")
	testkit.Equal(t, quote, "The backup failed.")
}

func TestAFirstMailBringsItsSubjectAndAForwardStaysWhole(t *testing.T) {
	const forwarded = "Read this\n-- \nMe\n\nFrom: Shop\nSent: 1 May 2026\n> Your order"
	for _, c := range [][3]string{
		{"Plans", "tea?\n-- \nMe", "Subject: Plans\n\ntea?"}, {"Plans", "/new", "/new"}, {"/status", "Sent from my iPhone", "/status"},
		{"FW: Order\nReferences: <a@example.net>", forwarded, "Subject: FW: Order\n\n" + forwarded},
	} {
		text, _ := headed(t, envelope+"Subject: "+c[0]).words(c[1])
		testkit.Equal(t, text, c[2])
	}
}

const mixed = `Content-Type: multipart/mixed; boundary=a

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Type: text/plain; charset=koi8-r
Content-Transfer-Encoding: quoted-printable

=C4=C1
--b
Content-Type: text/html

<p>other</p>
--b--
--a
Content-Type: text/csv; charset=iso-8859-1
Content-Disposition: attachment; filename="=?windows-1251?Q?=E4=E0.csv?="
Content-Transfer-Encoding: base64

6Q==
--a--
`

func TestCharacterSetsHTMLAndFilesAreRead(t *testing.T) {
	c := readContent([]byte(mixed))
	testkit.Equal(t, c.text, "да")
	testkit.Equal(t, c.files, []file{{"да.csv", "text/csv", []byte{0xe9}}})
	testkit.Equal(t, headed(t, envelope+"Subject: =?iso-2022-jp?B?GyRCRnxLXBsoQg==?=").subject, "日本")
	for raw, want := range map[string]string{
		"\ncaf\xe9": "café", "Content-Type: text/plain; charset=us-ascii\n\ncafé": "café", "Content-Type: text/plain; charset=nonsense\n\ncafé": "café",
		"Content-Type: text/html\n\n<style>p{}</style><div>a_b &lt; <b>c</b></div><div>On 1 May 2026, Bot wrote:<br></div><blockquote>old</blockquote>": "a_b < **c**",
		"Content-Type: text/html\n\n<p>yes</p><hr><div><b>From:</b> Bot<br><b>Sent:</b> 1 May 2026<br></div><p>old</p>":                                 "yes",
		"Content-Type: text/html\n\n<table><tr><td>one</td><td>two</td></tr></table>":                                                                   "one\n\ntwo",
	} {
		text, _ := headed(t, envelope+"Subject: Re: it").words(readContent([]byte(raw)).text)
		testkit.Equal(t, text, want)
	}
}

func TestALongTextIsCutWithANote(t *testing.T) {
	kept := strings.Repeat("é", 50_000)
	text, _ := headed(t, envelope).words(kept + "é")
	testkit.Equal(t, strings.TrimPrefix(text, kept), "\n\n(The rest was too long, and was cut off.)")
}

func TestALongAlternativeThatIsNotShownCutsNothing(t *testing.T) {
	c := readContent([]byte("Content-Type: multipart/alternative; boundary=a\n\n--a\n\nplain\n--a\nContent-Type: text/html\n\n<!--" + strings.Repeat("x", maxText) + "\n--a--\n"))
	testkit.Equal(t, []any{c.text, c.cut}, []any{"plain", false})
}

func TestAVastHeaderIsRefused(t *testing.T) {
	_, err := readHeader([]byte(envelope + "Subject: " + strings.Repeat("x", 256<<10) + "\n\n"))
	testkit.Fails(t, err, "limit of 256 KiB")
}

func TestPartsPastTheLimitsAreNotRead(t *testing.T) {
	var nested strings.Builder
	for level := range 11 {
		fmt.Fprintf(&nested, "Content-Type: multipart/mixed; boundary=%[1]d.\n\n--%[1]d.\n\nx\n--%[1]d.\n", level)
	}
	testkit.Equal(t, strings.Count(readContent([]byte(nested.String())).text, "x"), 10)
	// The first two parts are a text and its wrapping.
	const start = "Content-Type: multipart/mixed; boundary=a\n\n--a\nContent-Type: multipart/alternative; boundary=b\n\n--b\n\nhi\n--b--\n"
	testkit.Equal(t, len(readContent([]byte(start+strings.Repeat("--a\nContent-Type: image/png\n\nx\n", 99)+"--a--\n")).files), 98)
}

// B15
func TestRepliesAreCappedForEachThreadAndSender(t *testing.T) {
	a, n, day := &adapter{memory: new(channel.Fleeting)}, 0, time.Now()
	answered := func(mails int, root string) (count int) {
		for range mails {
			n++
			h, m := header{id: fmt.Sprint(n), ancestors: strings.Fields(root)}, channel.Message{ID: fmt.Sprint(n), Sent: day}
			_, _ = a.follow(h, m) // a delivery that is tried again counts once
			if _, err := a.follow(h, m); err == nil {
				count++
			}
		}
		return count
	}
	testkit.Equal(t, answered(50, "root"), maxPerThread)
	testkit.Equal(t, answered(250, ""), maxPerSender-maxPerThread)
	day = day.Add(24 * time.Hour)
	testkit.Equal(t, answered(1, "root"), 1)
}

func FuzzMail(f *testing.F) {
	f.Add(verdicts(`mx.google.com; spf=pass (a\)) smtp.mailfrom="b"@example.com`) + "\nSubject: =?utf-8?Q?a=0D=0ABcc:_b?=\nReferences: <a@b>\n" + mixed)
	f.Add(envelope + "Subject: Re: a\nContent-Type: text/html\n\n<blockquote>a</blockquote>b")
	f.Add(envelope + "In-Reply-To: <a>\n\nOn 2026, a@b\nwrote:\n> c\nd\n-- \ne")
	f.Fuzz(func(t *testing.T, raw string) {
		h, err := readHeader([]byte(raw))
		if err != nil {
			return
		}
		if newVerifier("mx.google.com", "").doubt(h, self) == "" {
			testkit.Contains(t, strings.ToLower(raw), "authentication-results")
		}
		text, _ := h.words(readContent([]byte(raw)).text)
		testkit.Equal(t, utf8.ValidString(text), true)

		a, out := &adapter{address: self, memory: new(channel.Fleeting)}, channel.Outgoing{Address: channel.Address{Chat: h.from}, Text: text}
		out.Thread, err = a.follow(h, channel.Message{Address: out.Address, ID: "1"})
		testkit.OK(t, err)
		_, answer, err := a.compose(out)
		testkit.OK(t, err)
		sent := headed(t, string(answer))
		testkit.Equal(t, sent.Get("Bcc"), "")
		testkit.Contains(t, sent.automatic("another@example.org"), "Auto-Submitted")
	})
}
