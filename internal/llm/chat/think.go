package chat

import (
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

var thinkTags = []string{"<think>", "</think>", "<thinking>", "</thinking>", "<thought>", "</thought>"}

// thinkFilter takes reasoning in <think> tags out of a reply's text. It holds back
// whatever may be the start of a tag, so where the stream was split makes no
// difference. A tag in `code` is text.
type thinkFilter struct {
	*llm.Draft
	held     string
	thinking bool
	// aside holds what follows a tag in mid-line. If that is never closed, the tag
	// was only mentioned.
	aside           *strings.Builder
	asideTag        string
	inCode, midLine bool
	begun, sawTag   bool
}

func (f *thinkFilter) write(piece string) {
	rest := f.held + piece
	for f.held = ""; rest != ""; {
		i := strings.IndexByte(rest, '<')
		if i < 0 {
			f.pass(rest)
			return
		}
		f.pass(rest[:i])
		rest = rest[i:]
		tag, partial := tagAt(rest)
		switch {
		case partial:
			f.held = rest
			return
		case tag == "" || !f.act(tag):
			tag = "<"
			f.pass(tag)
		}
		rest = rest[len(tag):]
	}
}

func tagAt(text string) (tag string, partial bool) {
	for _, tag := range thinkTags {
		if strings.HasPrefix(text, tag) {
			return tag, false
		}
		partial = partial || strings.HasPrefix(tag, text)
	}
	return "", partial
}

// act reports whether the tag counts as one here.
func (f *thinkFilter) act(tag string) bool {
	switch closes := tag[1] == '/'; {
	case f.thinking && closes:
		if f.thinking = false; f.aside != nil {
			f.Write(f.Only(core.PartReasoning), f.aside.String())
			f.aside = nil
		}
	case f.thinking, f.inCode, closes && f.sawTag:
		return false
	case closes: // the chat template opened it, so all the text so far was thought
		f.Rethink(f.Only(core.PartText), f.Only(core.PartReasoning))
		f.begun, f.midLine = false, false
	default:
		if f.thinking = true; f.midLine {
			f.aside, f.asideTag = &strings.Builder{}, tag
		}
	}
	f.sawTag = true
	return true
}

func (f *thinkFilter) pass(text string) {
	if !f.thinking && !f.begun && f.sawTag {
		text = strings.TrimLeft(text, " \r\n")
	}
	switch {
	case text == "":
	case f.aside != nil:
		f.aside.WriteString(text)
		f.Alive()
	case f.thinking:
		f.Write(f.Only(core.PartReasoning), text)
	default:
		f.Write(f.Only(core.PartText), text)
		f.begun = f.begun || strings.TrimSpace(text) != ""
		f.inCode = f.inCode != (strings.Count(text, "`")%2 == 1)
		if i := strings.LastIndexByte(text, '\n'); i >= 0 {
			text, f.midLine = text[i+1:], false
		}
		f.midLine = f.midLine || strings.Trim(text, " \t\r") != ""
	}
}

// flush lets go of what was held back, at the end of the reply.
func (f *thinkFilter) flush() {
	f.pass(f.held)
	if f.held = ""; f.aside != nil {
		f.Write(f.Only(core.PartText), f.asideTag+f.aside.String())
		f.aside = nil
	}
}
