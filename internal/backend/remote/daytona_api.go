package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/clip"
)

const (
	// daytonaIdleMinutes is when Daytona stops a sandbox that a killed Talaria left running.
	daytonaIdleMinutes = 15
	// daytonaMaxDiskGB is the most that an account gets without asking.
	daytonaMaxDiskGB = 10
)

// daytonaError is an answer of the service that is not a success.
type daytonaError struct {
	status  int
	Message any // a string, or a list of them
}

func (e *daytonaError) Error() string {
	text := fmt.Sprintf("HTTP %d: %v", e.status, cmp.Or(e.Message, any(http.StatusText(e.status))))
	if e.status == http.StatusUnauthorized {
		text += "; check DAYTONA_API_KEY"
	}
	return text
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*daytonaError](err)
	return ok && refusal.status == status
}

func (d *daytona) call(ctx context.Context, method, url string, request, answer any) error {
	var body []byte
	if request != nil {
		body, _ = json.Marshal(request) // maps of strings and numbers
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+d.getenv("DAYTONA_API_KEY"))
	req.Header.Set("Content-Type", "application/json")
	resp, err := d.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(clip.Body(resp, maxAnswerBytes)); err != nil {
		return fmt.Errorf("the answer cannot be read: %w", err)
	}
	if resp.StatusCode/100 != 2 {
		refusal := &daytonaError{status: resp.StatusCode}
		_ = json.Unmarshal(body, refusal) // a proxy's page leaves only the status
		return refusal
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(body, answer)
}

func (d *daytona) sandboxes() string {
	return strings.TrimRight(cmp.Or(d.getenv("DAYTONA_API_URL"), "https://app.daytona.io/api"), "/") + "/sandbox"
}

// toolbox returns the address of a running sandbox's own API. It asks the service again if stale is that address.
func (d *daytona) toolbox(ctx context.Context, stale string) (url string, err error) {
	if err := d.gate.enter(ctx); err != nil {
		return "", err
	}
	defer d.gate.leave()
	if d.toolboxURL != "" && d.toolboxURL != stale {
		return d.toolboxURL, nil
	}
	if d.getenv("DAYTONA_API_KEY") == "" {
		return "", errors.New("set DAYTONA_API_KEY to a key from Daytona's dashboard")
	}
	if d.name == "" {
		if d.name, err = d.chooseName(ctx); err != nil {
			return "", err
		}
	}
	d.toolboxURL, err = d.awaitStarted(ctx)
	return d.toolboxURL, err
}

// chooseName names a new sandbox, or joins the processes that share this home's persistent one.
func (d *daytona) chooseName(ctx context.Context) (string, error) {
	if !d.Persistent {
		return "talaria-" + digest(rand.Text()), nil
	}
	if err := os.MkdirAll(d.state, 0o700); err != nil {
		return "", err
	}
	file := filepath.Join(d.state, "id")
	naming := flock.New(file + ".lock")
	defer naming.Close()
	if _, err := naming.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	id, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		id = []byte(rand.Text())
		err = os.WriteFile(file, id, 0o600)
	}
	if err != nil {
		return "", err
	}
	// A sandbox keeps the image and the network that it was made with.
	name := "talaria-" + digest(string(id), d.DaytonaImage, d.network)
	d.users = flock.New(filepath.Join(d.state, name+".lock"))
	if _, err := d.users.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	return name, nil
}

// awaitStarted creates or starts the sandbox, whichever it needs.
func (d *daytona) awaitStarted(ctx context.Context) (string, error) {
	url := d.sandboxes() + "/" + d.name
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		var sandbox struct{ ID, State, ErrorReason, ToolboxProxyURL string }
		err := d.call(ctx, http.MethodGet, url, nil, &sandbox)
		switch state := sandbox.State; {
		case hasStatus(err, http.StatusNotFound):
			err = d.call(ctx, http.MethodPost, d.sandboxes(), d.specification(), nil)
		case state == "started":
			return strings.TrimRight(sandbox.ToolboxProxyURL, "/") + "/" + sandbox.ID, nil
		case state == "stopped", state == "archived", state == "paused":
			err = d.call(ctx, http.MethodPost, url+"/start", nil, nil)
		case state == "error", state == "build_failed":
			err = fmt.Errorf("the sandbox %s failed: %s; check terminal.daytona_image, and delete the sandbox in Daytona's dashboard", d.name, sandbox.ErrorReason)
		}
		if err != nil && !hasStatus(err, http.StatusConflict) { // another process got there first
			return "", err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func (d *daytona) specification() map[string]any {
	spec := map[string]any{
		"name":               d.name,
		"labels":             map[string]string{"created-by": "talaria"},
		"buildInfo":          map[string]string{"dockerfileContent": "FROM " + d.DaytonaImage + "\nWORKDIR " + workspaceDir},
		"networkBlockAll":    !d.network,
		"autoStopInterval":   daytonaIdleMinutes,
		"autoDeleteInterval": 0, // as soon as it stops
	}
	if d.Persistent {
		spec["autoDeleteInterval"] = -1 // never
	}
	if target := d.getenv("DAYTONA_TARGET"); target != "" {
		spec["target"] = target
	}
	for key, amount := range map[string]float64{
		"cpu": d.CPU, "memory": float64(d.MemoryMB) / 1024, "disk": min(float64(d.DiskMB)/1024, daytonaMaxDiskGB),
	} {
		if amount > 0 {
			spec[key] = math.Ceil(amount)
		}
	}
	return spec
}

// close deletes a sandbox of our own, and stops a shared one if we were its last user.
func (d *daytona) close() error {
	defer d.client.CloseIdleConnections()
	if d.name == "" {
		return nil
	}
	method, url := http.MethodDelete, d.sandboxes()+"/"+d.name
	if d.Persistent {
		defer d.users.Close()
		if err := d.users.Unlock(); err != nil {
			return err
		}
		if last, err := d.users.TryLock(); !last || d.toolboxURL == "" {
			return err
		}
		method, url = http.MethodPost, url+"/stop"
	}
	err := d.call(context.Background(), method, url, nil, nil)
	if hasStatus(err, http.StatusNotFound) || d.Persistent && hasStatus(err, http.StatusBadRequest) {
		return nil // it has gone or stopped by itself
	}
	return err
}
