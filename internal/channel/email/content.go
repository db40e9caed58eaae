package email

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/charmap"
)

const maxParts, maxDepth, maxText = 100, 10, 512 << 10

// content is a mail's text and files. Of a mail that is damaged, it is as much as can be read.
type content struct {
	text  string
	files []file
	parts int
	// cut says that HTML was left unread. Unlike plain text, what was read of it may be short.
	cut bool
}

type file struct {
	name, kind string
	data       []byte
}

func readContent(raw []byte) (c content) {
	// With an encoding that it does not know, the library gives the part as it is, and an error.
	if root, _ := message.Read(bytes.NewReader(raw)); root != nil {
		c.text = c.read(root, 0)
	}
	return c
}

// read returns a part's text, and collects its files.
func (c *content) read(part *message.Entity, depth int) string {
	kind, params, _ := part.Header.ContentType()
	if kind, _, _ = strings.Cut(strings.ToLower(kind), ";"); strings.HasPrefix(kind, "multipart/") {
		return c.readEach(part.MultipartReader(), kind == "multipart/alternative", depth)
	}
	data, _ := io.ReadAll(part.Body)
	disposition, named, _ := part.Header.ContentDisposition()
	name := oneLine(decodeWords(cmp.Or(named["filename"], params["name"])), 200)
	switch inline := name == "" && disposition != "attachment"; {
	case inline && (kind == "text/plain" || kind == ""):
		return toUTF8(data[:min(len(data), maxText)], params["charset"])
	case inline && kind == "text/html":
		c.cut = c.cut || len(data) > maxText
		return fromHTML(toUTF8(data[:min(len(data), maxText)], params["charset"]))
	case strings.HasSuffix(kind, "-signature"): // of PGP or S/MIME
		return ""
	case name == "":
		endings, _ := mime.ExtensionsByType(kind)
		name = "attachment" + append(endings, "")[0]
	}
	c.files = append(c.files, file{name, oneLine(kind, 100), data})
	return ""
}

// readEach joins the texts of several parts. Of alternatives it takes the first, which is the plainest.
func (c *content) readEach(parts message.MultipartReader, alternatives bool, depth int) (text string) {
	for parts != nil && depth < maxDepth && c.parts < maxParts {
		part, _ := parts.NextPart()
		if part == nil {
			break
		}
		c.parts++
		cut := c.cut
		if more := c.read(part, depth+1); strings.TrimSpace(text) == "" {
			text = more
		} else if alternatives {
			c.cut = cut
		} else if more != "" && len(text) < maxText {
			text += "\n" + more
		}
	}
	return text
}

// toUTF8 goes by the label, unless that is missing or claims ASCII, as it often wrongly does.
func toUTF8(data []byte, label string) string {
	encoding, _ := charset.Lookup(label)
	if encoding == nil || strings.Contains(strings.ToLower(label), "ascii") {
		if encoding = charmap.Windows1252; utf8.Valid(data) {
			return string(data)
		}
	}
	text, _ := encoding.NewDecoder().Bytes(data) // what is invalid is replaced
	return strings.ToValidUTF8(string(text), "\ufffd")
}

// fromHTML gives Markdown, in which quotes look as they do in plain mail.
func fromHTML(source string) string {
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()))
	c.Register.TagType("img", converter.TagTypeRemove, converter.PriorityEarly)
	for _, tag := range []string{"tr", "td", "th"} {
		c.Register.TagType(tag, converter.TagTypeBlock, converter.PriorityEarly)
	}
	text, err := c.ConvertString(source)
	if err != nil {
		return "(The mail's HTML could not be read.)"
	}
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(text)
}
