package gateway

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/testkit"
)

// vastFiles is a platform whose files are all a byte over 1 MiB.
type vastFiles struct{ channel.Adapter }

func (vastFiles) Download(context.Context, channel.Attachment) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(make([]byte, 1<<20+1))), nil
}

func TestFilesPastTheLimitsAreLeftOutWithANote(t *testing.T) {
	c := &seat{shift: shift{&site{office: new(post.Office)}, t.Context()}}
	c.office.Borrow(c.Platform, &post.Line{Adapter: vastFiles{}})
	c.Files = slices.Repeat([]channel.Attachment{{Size: 50<<20 + 1}}, 21)
	_, err := c.download(channel.Attachment{}, 1<<20) // not every platform gives a size
	testkit.Fails(t, err, "limit of 1 MiB")
	notes := c.attachAll(new(core.Say))
	testkit.Equal(t, len(notes), 1+20)
	testkit.Contains(t, notes[0], "21 files, and a message takes 20")
	for _, note := range notes[1:] {
		testkit.Contains(t, note, "limit of 50 MiB")
	}
}
