package archive

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
)

// WriteMarkdown writes the session for people to read.
func (s Session) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n\nSession `%s`, from %s, with %s, begun %s.\n", cmp.Or(s.Title, s.ID), s.ID, s.Source, s.Model, s.Created.Format(time.DateTime))
	for _, e := range s.Entries {
		switch body := e.Body.(type) {
		case core.Message:
			writeMessage(&b, e, body)
		case core.Result:
			fmt.Fprintf(&b, "\nResult (%s):\n%s", body.Status, fenced(body.Text))
		case core.End:
			if body.Reason != core.EndDone {
				fmt.Fprintf(&b, "\n*Not finished: %s*\n", strings.Join(strings.Fields((&core.TurnError{End: body}).Error()), " "))
			}
		}
	}
	_, err := io.WriteString(w, b.String()+"\n")
	return err
}

func writeMessage(b *strings.Builder, e core.Entry, m core.Message) {
	who := "Assistant"
	if m.Role == core.RoleUser {
		who = "User"
	}
	fmt.Fprintf(b, "\n## %s (%d, %s)\n", who, e.Seq, e.Time.Format(time.DateTime))
	for _, p := range m.Parts {
		switch {
		case p.Kind == core.PartText:
			fmt.Fprintf(b, "\n%s\n", p.Text)
		case p.Image != nil:
			fmt.Fprintf(b, "\n*An image of %d bytes.*\n", len(p.Image.Data))
		case p.Call != nil:
			fmt.Fprintf(b, "\nCall:\n%s", fenced(p.Call.Name+" "+p.Call.Args))
		}
	}
}

// fenced picks a fence that the text cannot close.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
