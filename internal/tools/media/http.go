package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/clip"
)

const maxComplaint = 600 // bytes of a service's or a program's error

// body is what a request carries.
type body struct {
	mime string
	data []byte
}

func jsonBody(fields map[string]any) body {
	data, _ := json.Marshal(fields) // strings and numbers
	return body{"application/json", data}
}

type upload struct {
	field, name string
	body
}

// formBody leaves out empty fields. It writes to memory, which cannot fail.
func formBody(fields map[string]string, files ...upload) body {
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for name, value := range fields {
		if value != "" {
			_ = form.WriteField(name, value)
		}
	}
	for _, f := range files {
		part, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(f.field, f.name)},
			"Content-Type":        {f.mime},
		})
		_, _ = part.Write(f.data)
	}
	_ = form.Close()
	return body{form.FormDataContentType(), data.Bytes()}
}

// refusal is a reply other than success.
type refusal struct {
	host, text string
	status     int
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d: %s", r.host, r.status, clip.Ends(r.text, maxComplaint))
}

// call sends a request with the provider's key. It never tries twice, which might cost twice.
func (m *Media) call(ctx context.Context, p provider, method, address string, b body) ([]byte, error) {
	if origin(address) != origin(p.BaseURL) {
		return nil, fmt.Errorf("the service named the address %q, to which its key does not go", address)
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(b.data))
	if err != nil {
		return nil, err
	}
	if b.mime != "" {
		req.Header.Set("Content-Type", b.mime)
	}
	switch {
	case p.APIKey == "":
		return send(m.Services, req, maxFileBytes)
	case p.name == elevenLabs:
		req.Header.Set("xi-api-key", p.APIKey)
	case p.name == fal:
		req.Header.Set("Authorization", "Key "+p.APIKey)
	default:
		req.Header.Set("Authorization", "Bearer "+p.APIKey)
	}
	data, err := send(m.Services, req, maxFileBytes)
	if r, ok := errors.AsType[*refusal](err); ok {
		r.text = strings.ReplaceAll(r.text, p.APIKey, "****")
	}
	return data, err
}

// callJSON is call for a reply in JSON.
func (m *Media) callJSON(ctx context.Context, p provider, method, address string, b body, reply any) error {
	data, err := m.call(ctx, p, method, address, b)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("the reply is not what the %s API sends (%w); check base_url", p.name, err)
	}
	return nil
}

// download reads a web address or a data URL, with no key. Only the chosen
// provider's own origin, which may well be private, is spared the guard.
func (m *Media) download(ctx context.Context, p provider, address string, limit int64) ([]byte, error) {
	if strings.HasPrefix(address, "data:") {
		_, encoded, ok := strings.Cut(address, ";base64,")
		if !ok {
			return nil, errors.New("a data URL must be in base64")
		}
		return io.ReadAll(clip.Bounded(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)), limit))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	switch {
	case err != nil || origin(address) == "":
		return nil, fmt.Errorf("%.200q is not a web address", address)
	case origin(address) == origin(p.BaseURL):
		return send(m.Services, req, limit)
	}
	return send(m.Guarded(), req, limit)
}

func send(client *http.Client, req *http.Request, limit int64) ([]byte, error) {
	req.Header.Set("User-Agent", "Talaria") // some image hosts turn away Go's
	resp, err := client.Do(req)
	if err != nil {
		return nil, cmp.Or(context.Cause(req.Context()), err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status is enough
		return nil, &refusal{req.URL.Host, strings.TrimSpace(string(text)), resp.StatusCode}
	}
	return io.ReadAll(clip.Body(resp, limit))
}

// poll checks on a job, ever less often, until it is done. The job is paid for,
// so a lost connection or a busy service does not end the wait at once.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	const maxFailures = 5 // in a row
	failures := 0
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		done, err := check()
		r, refused := errors.AsType[*refusal](err)
		if failures++; err == nil {
			failures = 0
		}
		if done || failures == maxFailures || refused && r.status < 500 && r.status != http.StatusTooManyRequests {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
