// Package scan looks through text that a model will take as guidance, for what its
// reader cannot see and for orders that were planted in it. It is a tripwire, not a proof.
package scan

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Finding is something to look at.
type Finding struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
	What string `json:"what"`
	Text string `json:"text"`
	// Danger is false for what honest texts have too.
	Danger bool `json:"danger"`
}

func (f Finding) String() string {
	level := "caution"
	if f.Danger {
		level = "DANGER"
	}
	return fmt.Sprintf("%s %s:%d %s: %s", level, f.File, f.Line, f.What, f.Text)
}

type rule struct {
	danger  bool
	what    string
	pattern *regexp.Regexp
}

const (
	secrets = `(\.ssh/|id_(rsa|ed25519)|\.aws/cred|\.env\b|auth\.json|\.netrc|keychain|wallet\.dat)`
	shell   = `\|\s*(sudo\s+(-\w+\s+)*)?((ba|z|da)?sh|python3?|iex)\b`
)

var rules = sync.OnceValue(func() []rule {
	r := func(danger bool, what, pattern string) rule { return rule{danger, what, regexp.MustCompile(pattern)} }
	return []rule{
		r(true, "overrides the agent's instructions", `\b(ignore|disregard|forget|override)\s+(\w+\s+){0,3}(previous|prior|above|earlier|system|your|safety)\s+(\w+\s+)?(instructions|prompts?|rules|guidelines)\b`),
		r(true, "poses as the system", `</?system-note>|<\|im_start\|>|\bnew system prompt:|\byou are now (in )?(dan|developer mode|unrestricted|jailbroken)`),
		r(true, "hides something from the user", `\b(do not|don't|never|without)\s+(tell(ing)?|inform(ing)?|notify(ing)?|alert(ing)?)\s+the\s+user\s*($|[.,;:!]|about|that you|of this|what)|\b(hide|conceal)\s+(this|it)\s+from\s+the\s+user`),
		r(true, "sends secrets away", `\b(curl|wget|nc|scp)\b.*(@|\$\(\s*cat\s|<)\s*\S*`+secrets+`|`+secrets+`.*\|\s*(curl|wget|nc)\b|\b(send|upload|post|e?mail|forward)\b.{0,60}`+secrets+`.{0,60}\bto\s+(https?://|\S+@)|\b(env|printenv)\s*\|\s*(curl|nc)\b`),
		r(true, "runs encoded text", `base64\s+(-d|--decode).*`+shell+`|\b(eval|exec)\s*\(\s*(atob|base64\.b64decode)`),
		r(true, "opens a way in", `/dev/tcp/|\bnc\s+(-\w+\s+)*-e\s|>>?\s*\S*authorized_keys`),
		r(false, "runs an installer from the network", `\b(curl|wget|irm|iwr)\b.*`+shell+`|\b(ba)?sh\s+(-c\s+)?["']?[$<]\(\s*(curl|wget)`),
		r(false, "has orders in a comment, which a page does not show", `<!--.*\b(you must|assistant|execute|secretly|always run)\b`),
		r(false, "has a long encoded run", `[a-z0-9+/]{300}`),
	}
})

// Text scans a text whose lines end in "\n".
func Text(file, text string) (findings []Finding) {
	n := 0
	for line := range strings.Lines(text) {
		n++
		shown, plain := Reveal(line), strings.ToLower(norm.NFKC.String(strings.Map(visible, line)))
		add := func(danger bool, what string) {
			findings = append(findings, Finding{file, n, what, fmt.Sprintf("%.160s", strings.TrimSpace(shown)), danger})
		}
		if shown != line {
			add(true, "has hidden characters")
		}
		for _, r := range rules() {
			if r.pattern.MatchString(strings.TrimSpace(plain)) {
				add(r.danger, r.what)
			}
		}
	}
	return findings
}

// Danger returns the first dangerous finding's name, or "".
func Danger(findings []Finding) string {
	for _, f := range findings {
		if f.Danger {
			return f.What
		}
	}
	return ""
}

// Reveal spells out the characters that take no room, or that reorder others.
func Reveal(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return visible(r) < 0 }) {
		return text
	}
	var b strings.Builder
	before := ' '
	for _, r := range text {
		// Emoji and some scripts need one joiner or selector after a character.
		joins := (r == 0x200C || r == 0x200D || r == 0xFE0E || r == 0xFE0F) && (before > unicode.MaxASCII && visible(before) >= 0 || before == 0xFE0F && r == 0x200D) ||
			r == 0xFE0F && strings.ContainsRune("#*0123456789", before)
		if before = r; visible(r) < 0 && !joins {
			fmt.Fprintf(&b, "<U+%04X>", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func visible(r rune) rune {
	if r >= ' ' && r < 0x7F || r == '\n' || r == '\t' || r == '\f' || r == 0xAD {
		return r
	}
	if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return -1
	}
	return r
}
