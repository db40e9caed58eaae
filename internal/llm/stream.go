package llm

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/talaria/talaria/internal/clip"
)

const (
	maxEventBytes = 32 << 20
	maxReplyBytes = 256 << 20
	// After the finish frame, usage may still come; after the last event, only
	// the end of the body, which frees the connection for the next request.
	usageWait = 2 * time.Second
	closeWait = 20 * time.Millisecond
)

// readReply decodes a stream of events, or the one JSON object of a server that
// does not stream. hurry shortens the time that the server has left.
func readReply(body io.Reader, maxEvent int, d *Draft, decode func([]byte) error, hurry func(time.Duration)) error {
	r := bufio.NewReader(body)
	switch first(r) {
	case '{':
		data, err := io.ReadAll(clip.Bounded(r, int64(maxEvent)))
		if err == nil {
			err = decode(data)
		}
		return complete(d, err)
	case '<':
		return &Error{Status: http.StatusNotFound, Message: "it sent a web page and no reply"}
	}

	// The blank line delivers a last event that lacks its own.
	events := sse.Read(io.MultiReader(r, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: maxEvent})
	for event, err := range events {
		if errors.Is(err, bufio.ErrTooLong) {
			return complete(d, fmt.Errorf("an event is over the limit of %d MiB", maxEvent>>20))
		} else if err != nil {
			return complete(d, err)
		}
		if data := bytes.TrimSpace([]byte(event.Data)); len(data) > 0 {
			if event.Type == "error" {
				return ParseError(0, data)
			}
			if err := decode(data); err != nil {
				return err
			}
		}
		if d.Closed {
			hurry(closeWait)
			_, _ = io.Copy(io.Discard, r)
			break
		} else if d.Whole {
			hurry(usageWait)
		}
	}
	return complete(d, nil)
}

func first(r *bufio.Reader) byte {
	for {
		next, err := r.Peek(1)
		if err != nil {
			return 0
		}
		if next[0] > ' ' {
			return next[0]
		}
		_, _ = r.Discard(1) // it has just been peeked at
	}
}

func complete(d *Draft, err error) error {
	switch {
	case d.Whole:
		return nil
	case err != nil:
		return err
	}
	return errors.New("the stream ended before the reply was complete")
}

// Unmarshal decodes an event. A field of an unexpected type is left empty,
// since compatible servers put all sorts in fields that do not matter.
func Unmarshal(data []byte, event any) error {
	err := json.Unmarshal(data, event)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err == nil || mistyped {
		return nil
	}
	return fmt.Errorf("the stream was cut off or malformed: %w", err)
}

// Present reports whether a raw field has a value.
func Present(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", "{}", "[]", `""`, "false":
		return false
	}
	return true
}
