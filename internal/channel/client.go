package channel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/clip"
)

const maxAnswer = 16 << 20

// Client calls a platform's HTTP API. Its errors never hold the URL, which may hold a credential.
type Client struct {
	HTTP *http.Client
	// Explain, if set, puts a failure in the platform's own terms, by changing its Text or Kind.
	Explain func(*Failure)
}

// Failure is an answer that is no success.
type Failure struct {
	Status int
	Header http.Header
	Body   []byte
	Text   string
	// Kind is [ErrRefused], [ErrMarkup], a [*Throttled], or nil for what may pass.
	Kind error
}

func (f *Failure) Error() string { return f.Text }
func (f *Failure) Unwrap() error { return f.Kind }

// Do returns a successful response, whose body the caller closes, or an error.
func (c Client) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	} else if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status says enough
	f := &Failure{Status: resp.StatusCode, Header: resp.Header, Body: body, Text: strings.TrimSpace(fmt.Sprintf("%s %.300s", resp.Status, body))}
	if f.Status == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		f.Kind = &Throttled{After: time.Duration(max(seconds, 1)) * time.Second}
	} else if f.Status/100 == 4 && f.Status != http.StatusRequestTimeout {
		f.Kind = ErrRefused
	}
	if c.Explain != nil {
		c.Explain(f)
	}
	return nil, f
}

// Request makes one. A body that is an [io.Reader] goes as it is, and any other but nil as JSON.
func Request(ctx context.Context, method, address string, header http.Header, body any) (*http.Request, error) {
	reader, raw := body.(io.Reader)
	all := http.Header{}
	if !raw && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		reader = bytes.NewReader(data)
		all.Set("Content-Type", "application/json; charset=utf-8")
	}
	req, err := http.NewRequestWithContext(ctx, method, address, reader)
	if err != nil {
		return nil, withoutURL(err)
	}
	maps.Copy(all, header)
	req.Header = all
	return req, nil
}

// Call makes a [Request], and decodes the answer into result unless that is nil.
func (c Client) Call(ctx context.Context, method, address string, header http.Header, body, result any) error {
	answer, err := c.OpenAtMost(ctx, method, address, header, body, maxAnswer)
	if err != nil {
		return err
	}
	defer answer.Close()
	if result == nil {
		_, err = io.Copy(io.Discard, answer)
	} else {
		err = json.NewDecoder(answer).Decode(result)
	}
	if err != nil {
		return fmt.Errorf("the answer cannot be read: %w", err)
	}
	return nil
}

// Open makes a [Request], and returns the answer's body.
func (c Client) Open(ctx context.Context, method, address string, header http.Header, body any) (io.ReadCloser, error) {
	return c.OpenAtMost(ctx, method, address, header, body, math.MaxInt64)
}

// OpenAtMost is [Client.Open] for a body that cannot be read past a limit.
func (c Client) OpenAtMost(ctx context.Context, method, address string, header http.Header, body any, limit int64) (io.ReadCloser, error) {
	req, err := Request(ctx, method, address, header, body)
	if err != nil {
		return nil, err
	}
	resp, err := c.Do(req) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	return clip.Body(resp, limit), nil
}

// Bearer is the header that carries a token.
func Bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
