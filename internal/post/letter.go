package post

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// Content is what a letter holds.
type Content struct {
	Text    string           `json:"text,omitempty"` // Markdown
	Files   []Parcel         `json:"files,omitempty"`
	Buttons []channel.Button `json:"buttons,omitempty"`
	// Replaces is a message to edit into its first part.
	Replaces string `json:"replaces,omitempty"`
	Quiet    bool   `json:"quiet,omitempty"`
}

// Parcel is a file. Once sealed in a letter, its Data is in the home's outbox folder.
type Parcel struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Data []byte `json:"-"`
}

const maxParcels = 20

var mediaTag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("`?MEDIA: ?(?:\"([^\"\n]+)\"|'([^'\n]+)'|([^\\s`]*[^\\s`.,;)]))`?")
})

// Compose takes the MEDIA:PATH tags out of a text, and reads their files. One that cannot be sent is named in the text.
func Compose(text string, read func(path string) ([]byte, error)) (c Content) {
	asVoice, asDocument := strings.Contains(text, "[[audio_as_voice]]"), strings.Contains(text, "[[as_document]]")
	text = strings.NewReplacer("[[audio_as_voice]]", "", "[[as_document]]", "").Replace(text)
	c.Text = strings.TrimSpace(mediaTag().ReplaceAllStringFunc(text, func(tag string) string {
		path := strings.Join(mediaTag().FindStringSubmatch(tag)[1:], "")
		if !strings.ContainsAny(path, `/\.`) {
			return tag
		} else if len(c.Files) == maxParcels {
			return fmt.Sprintf("(%s was not sent: a message takes %d files)", filepath.Base(path), maxParcels)
		}
		data, err := read(path)
		if err != nil {
			return fmt.Sprintf("(%s was not sent: %v)", filepath.Base(path), err)
		}
		kind := KindOf(path)
		if asDocument {
			kind = "document"
		} else if asVoice && kind == "audio" {
			kind = "voice"
		}
		c.Files = append(c.Files, Parcel{filepath.Base(path), kind, data})
		return ""
	}))
	return c
}

// KindOf says by its name whether a file is an image, a video, audio, a voice or a document.
func KindOf(path string) string {
	for kind, endings := range map[string]string{"image": ".png .jpg .jpeg .webp .gif", "video": ".mp4 .mov .webm", "audio": ".mp3 .m4a .wav .flac", "voice": ".ogg .opus"} {
		if slices.Contains(strings.Fields(endings), strings.ToLower(filepath.Ext(path))) {
			return kind
		}
	}
	return "document"
}

// Silent reports whether a reply asks not to be sent. One that only mentions the word is sent.
func Silent(text string) bool {
	text = strings.ToUpper(strings.Trim(text, " \t\r\n.*`"))
	return slices.Contains([]string{"", "SILENT", "NO_REPLY", "NO REPLY", "[SILENT]"}, text) || strings.HasPrefix(text, "[SILENT]\n") || strings.HasSuffix(text, "\n[SILENT]")
}

func digest(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))[:20] }

func (o *Office) parcel(key string, n int) string {
	return filepath.Join(o.Home, "outbox", fmt.Sprint(digest(key), "-", n))
}

// Seal makes a letter, and copies its files, so that it can be sent whatever becomes of them.
func (o *Office) Seal(key string, to store.Target, c Content) (store.Letter, error) {
	for i, f := range c.Files {
		if err := os.MkdirAll(filepath.Dir(o.parcel(key, i)), 0o700); err != nil {
			return store.Letter{}, err
		} else if err := textfile.Write(o.parcel(key, i), f.Data, 0o600); err != nil {
			return store.Letter{}, err
		} else if err := o.Store.Keep(context.Background(), o.parcel(key, i)); err != nil {
			return store.Letter{}, err
		}
	}
	body, err := json.Marshal(c)
	return store.Letter{Key: key, Target: to, Body: string(body)}, err
}

// Post stores a letter, unless its key has been used. mirror says that the chat's session is to be told of it.
func (o *Office) Post(ctx context.Context, key string, to store.Target, c Content, mirror bool) error {
	l, err := o.Seal(key, to, c)
	if l.Mirror = mirror; err != nil {
		return err
	}
	return o.Store.Post(ctx, l, "")
}

// Read returns what a letter holds, without its files' data.
func Read(l store.Letter) (c Content) {
	_ = json.Unmarshal([]byte(l.Body), &c) // it is empty once sent
	return c
}

// Tidy forgets what was finished long ago.
func (o *Office) Tidy(ctx context.Context) error {
	week := time.Now().AddDate(0, 0, -7)
	parcels, _ := filepath.Glob(filepath.Join(o.Home, "outbox", "*"))
	if waiting, err := o.Store.Backlogs(ctx); len(waiting) > 0 || err != nil { // a letter can be held for any time
		parcels = nil
	}
	for _, path := range parcels {
		if info, err := os.Stat(path); err == nil && info.ModTime().Before(week.AddDate(0, 0, -7)) {
			_ = os.Remove(path) // the next tidying tries again
		}
	}
	return errors.Join(o.Store.TidySaved(ctx), o.Store.Forget(ctx, week, time.Now().AddDate(0, 0, -30)))
}
