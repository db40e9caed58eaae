package discord

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/talaria/talaria/internal/channel"
)

func (a *adapter) Upload(ctx context.Context, to channel.Address, f channel.File) error {
	// Only the form's framing is held in memory. The file streams through the middle of it.
	var framing bytes.Buffer
	form := multipart.NewWriter(&framing)
	payload, _ := json.Marshal(compose(channel.Outgoing{}))
	_ = form.WriteField("payload_json", string(payload))
	_, _ = form.CreateFormFile("files[0]", f.Name)
	middle := framing.Len()
	_ = form.Close()
	body := io.MultiReader(bytes.NewReader(framing.Next(middle)), f.Body, &framing)

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.base+pathOf(to)+"/messages", body)
	if err != nil {
		return err
	}
	if f.Size > 0 {
		req.ContentLength = int64(middle+framing.Len()) + f.Size
	}
	req.Header.Set("Content-Type", form.FormDataContentType())
	return a.exchange(req, nil)
}

// refOf holds a file's signed URL, and where to get another when that has expired.
func refOf(m message, file attachment) string {
	return strings.Join([]string{m.Room, m.ID.String(), file.ID, file.URL}, " ")
}

func (a *adapter) Download(ctx context.Context, file channel.Attachment) (io.ReadCloser, error) {
	ref := strings.SplitN(file.Ref, " ", 4)
	if len(ref) != 4 || !isID(ref[0]) || !isID(ref[1]) {
		return nil, fmt.Errorf("%w: %s is not a Discord attachment", channel.ErrRefused, file.Name)
	}
	body, err := a.download(ctx, ref[3])
	if !errors.Is(err, channel.ErrRefused) {
		return body, err
	}
	var m message
	if err := a.get(ctx, "/channels/"+ref[0]+"/messages/"+ref[1], &m); err != nil {
		return nil, err
	}
	for _, fresh := range m.files() {
		if fresh.ID == ref[2] {
			return a.download(ctx, fresh.URL)
		}
	}
	return nil, fmt.Errorf("%w: %s was removed from its message", channel.ErrRefused, file.Name)
}

func (a *adapter) download(ctx context.Context, signed string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, signed, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: the attachment's URL is malformed", channel.ErrRefused)
	}
	return a.open(req, math.MaxInt64)
}
