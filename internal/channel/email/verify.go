package email

import (
	"cmp"
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/cond"
)

// verifier reads our own server's verdict on a sender, in Authentication-Results (RFC 8601).
//
// Anyone can write that header. But a server that adds one puts it above those that came with the
// mail, so the topmost verdict is ours, provided that the server is known to add one.
type verifier struct {
	// id is the name, or the domain of the names, that the server signs with. It is "" if unknown.
	id string
}

// nameless stands for the name that Microsoft's servers leave out.
const nameless = "microsoft.com"

func newVerifier(id, imapHost string) *verifier {
	return &verifier{cmp.Or(strings.ToLower(strings.TrimSuffix(id, ";")), map[string]string{
		"imap.gmail.com": "mx.google.com", "imap.googlemail.com": "mx.google.com", "imap.fastmail.com": "messagingengine.com",
		"imap.mail.me.com": "icloud.com", "imap.mail.yahoo.com": "yahoo.com", "outlook.office365.com": nameless, "imap-mail.outlook.com": nameless,
	}[imapHost])}
}

func (v *verifier) ready() error {
	if v == nil || v.id != "" {
		return nil
	}
	return refused("senders cannot be verified, so no mail is read. Look at the source of a mail that came from outside, and set EMAIL_AUTHSERV_ID to the first word " +
		"of the Authentication-Results header that your server put on top. If it adds none, EMAIL_REQUIRE_AUTHENTICATED_SENDER=false lets in anyone who forges an allowed address")
}

// doubt says why the sender may not have sent this mail to us, if so.
func (v *verifier) doubt(h header, self string) string {
	if v == nil {
		return ""
	}
	// A signature stays good when whoever got the mail sends it on.
	us := func(to *mail.Address) bool { return untagged(to.Address) == self || canonical(to.Address) == self }
	field := "To"
	if !slices.ContainsFunc(h.addresses(field), us) {
		field = "Cc"
	}
	if !slices.ContainsFunc(h.addresses(field), us) {
		return "neither To nor Cc has " + self
	}
	// These two put their other checks first, in headers of their own. Elsewhere the next header could be the sender's.
	split := v.id == "messagingengine.com" || v.id == "icloud.com"
	for _, value := range h.Header["Authentication-Results"] {
		switch id, results := parseResults(value); {
		case id != v.id && !strings.HasSuffix(id, "."+v.id):
			return fmt.Sprintf("its Authentication-Results is malformed or is from %.80q, and EMAIL_AUTHSERV_ID is %q", id, v.id)
		case split && results != nil && !slices.ContainsFunc(results, result.onSender):
			continue
		case !vouch(results, domainOf(h.from)):
			return fmt.Sprintf("the server found no DMARC, DKIM or SPF pass for %s: %.300s", domainOf(h.from), value)
		case !h.signs(field) && !v.direct(h, results):
			return fmt.Sprintf("its %s is not signed and it has no SPF pass for %s, so it may have been written to someone else", field, domainOf(h.from))
		}
		return ""
	}
	return "the server did not say in Authentication-Results whether the sender is real; see EMAIL_REQUIRE_AUTHENTICATED_SENDER"
}

// signs reports whether no DKIM signature leaves a field out. Microsoft's leave out To and Cc.
func (h header) signs(field string) bool {
	return !slices.ContainsFunc(h.Header["Dkim-Signature"], func(signature string) bool {
		_, fields, _ := strings.Cut(";"+strings.Join(strings.Fields(signature), ""), ";h=")
		fields, _, _ = strings.Cut(fields, ";")
		return !slices.Contains(strings.Split(strings.ToLower(fields), ":"), strings.ToLower(field))
	})
}

// direct reports whether SPF shows that the mail came from its domain's own servers.
func (v *verifier) direct(h header, results []result) bool {
	if v.id == "icloud.com" { // which has SPF in a later header
		for _, value := range h.Header["Authentication-Results"] {
			if id, later := parseResults(value); id == "spf.icloud.com" {
				results = later
				break
			}
		}
	}
	return slices.ContainsFunc(results, func(r result) bool { return r.method == "spf" && vouch([]result{r}, domainOf(h.from)) })
}

func untagged(address string) string {
	local, _, _ := strings.Cut(strings.ReplaceAll(address, "@", "+"), "+")
	return strings.ToLower(local + "@" + domainOf(address))
}

// result is one check, such as dkim=pass, and its properties, such as header.d.
type result struct {
	method, outcome string
	properties      map[string]string
}

func (r result) onSender() bool {
	return r.method != "bimi" && r.method != "arc" && !strings.HasPrefix(r.method, "x-")
}

// vouch reports whether a check passed for this very domain, and its DMARC policy has nothing against that.
func vouch(results []result, domain string) (passed bool) {
	for _, r := range results {
		var checked string
		switch r.method {
		case "dmarc":
			if checked = r.properties["header.from"]; r.outcome == "fail" {
				return false
			}
		case "dkim":
			checked = cmp.Or(r.properties["header.d"], r.properties["header.i"])
		case "spf":
			checked = r.properties["smtp.mailfrom"]
		}
		passed = passed || r.outcome == "pass" && domainOf(checked) == domain
	}
	return passed
}

// parseResults returns no id for a header that is malformed.
func parseResults(value string) (id string, results []result) {
	for i, clause := range strings.Split(strings.ToLower(withoutAsides(value)), ";") {
		words := strings.Fields(clause)
		if len(words) == 0 {
			continue
		}
		method, outcome, isResult := strings.Cut(words[0], "=")
		if i == 0 {
			id = cond.Pick(isResult, nameless, words[0])
		}
		if isResult {
			r := result{method, outcome, map[string]string{}}
			for _, word := range words[1:] {
				key, value, _ := strings.Cut(word, "=")
				r.properties[key] = cmp.Or(r.properties[key], value)
			}
			results = append(results, r)
		}
	}
	return id, results
}

// withoutAsides drops comments and blunts quoted strings, where a server repeats what the sender chose.
// It returns "" if it is unclear where one ends. No odd character may cut a domain short or turn it into another.
func withoutAsides(value string) string {
	var b strings.Builder
	depth, quoted, escaped := 0, false, false
	for _, r := range value {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && depth > 0:
			escaped = true
		case r == '\\' && quoted:
			escaped = true
			b.WriteByte('_')
		case r == '"' && depth > 0, r == ')' && depth == 0 && !quoted, r == '\\':
			return ""
		case r == '"':
			quoted = !quoted
		case depth == 0 && r > '~', quoted && (r <= ' ' || r == ';' || r == '='):
			b.WriteByte('_')
		case quoted:
			b.WriteRune(r)
		case r == '(':
			depth++
		case r == ')':
			depth--
		case depth == 0:
			b.WriteRune(r)
		}
	}
	if depth > 0 || quoted {
		return ""
	}
	return b.String()
}
