package slack

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/talaria/talaria/internal/channel"
)

const (
	maxText    = 4000 // what chat.update takes: bytes, though its documents say characters
	maxSection = 3000
	maxLabel   = 75
)

type object = map[string]any

func (a *adapter) Send(ctx context.Context, out channel.Outgoing) (string, error) {
	form := compose(out)
	form.Set("unfurl_links", "false")
	form.Set("unfurl_media", "false")
	if out.Thread != "" {
		form.Set("thread_ts", out.Thread)
	}
	var sent struct{ TS string }
	err := a.call(ctx, "chat.postMessage", form, &sent)
	return sent.TS, err
}

func (a *adapter) Edit(ctx context.Context, id string, out channel.Outgoing) error {
	form := compose(out)
	form.Set("ts", id)
	return a.call(ctx, "chat.update", form, nil)
}

// compose uses blocks only for what text cannot do: buttons, over 4,000 bytes, and an edit
// without markup. The text then only feeds the notification. An empty list clears earlier blocks.
func compose(out channel.Outgoing) url.Values {
	text := strings.NewReplacer("<!", "&lt;!", "<@", "&lt;@").Replace(out.Text)
	if out.Plain {
		text = escape(out.Text)
	}
	blocks := []object{}
	if out.Plain || len(out.Buttons) > 0 || len(text) > maxText {
		blocks = sections(text, out.Plain)
	}
	var buttons []object
	for i, b := range out.Buttons {
		buttons = append(buttons, object{
			"type": "button", "action_id": strconv.Itoa(i), "value": b.Data,
			"text": plainText(shorten(escape(b.Label), maxLabel)),
		})
	}
	if buttons != nil {
		blocks = append(blocks, object{"type": "actions", "elements": buttons})
	}
	encoded, _ := json.Marshal(blocks)
	return url.Values{"channel": {out.Chat}, "text": {strings.ToValidUTF8(text[:min(len(text), maxText)], "")}, "blocks": {string(encoded)}}
}

func sections(text string, plain bool) []object {
	blocks := []object{}
	for text != "" {
		head := shorten(text, maxSection)
		text = text[len(head):]
		// Unless it is verbatim, Slack turns a bare @channel into a ping.
		content := object{"type": "mrkdwn", "text": head, "verbatim": true}
		if plain {
			content = plainText(head)
		}
		blocks = append(blocks, object{"type": "section", "text": content, "expand": true})
	}
	return blocks
}

func plainText(text string) object { return object{"type": "plain_text", "text": text, "emoji": false} }

func escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// shorten returns the first n characters, or fewer if that would halve an escape.
func shorten(text string, n int) string {
	for end := range text {
		if n--; n >= 0 {
			continue
		}
		if amp := strings.LastIndexByte(text[:end], '&'); amp > 0 && end-amp < len("&amp;") {
			end = amp
		}
		return text[:end]
	}
	return text
}
