//go:build linux

package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/testkit"
)

// daytonaStandIn follows Daytona's OpenAPI definitions (v0.190) for the calls that the backend
// makes. A sandbox is a folder of this machine, and takes one look to finish a change of state.
type daytonaStandIn struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	sandboxes map[string]*standInSandbox // by name
	dropNext  string                     // the answer to the next command that has this text is lost
}

type standInSandbox struct {
	Name, Target, Snapshot string
	Labels                 map[string]string
	BuildInfo              *struct{ DockerfileContent string }
	NetworkBlockAll        bool
	CPU, Memory, Disk      int

	AutoStopInterval, AutoDeleteInterval int

	state, nextState, dir string
}

func startDaytona(t *testing.T) *daytonaStandIn {
	d, mux := &daytonaStandIn{t: t, sandboxes: map[string]*standInSandbox{}}, http.NewServeMux()
	mux.HandleFunc("POST /api/sandbox", d.create)
	mux.HandleFunc("GET /api/sandbox/{name}", d.change("", "", ""))
	mux.HandleFunc("DELETE /api/sandbox/{name}", d.change("", "destroying", "destroyed"))
	mux.HandleFunc("POST /api/sandbox/{name}/start", d.change("stopped", "starting", "started"))
	mux.HandleFunc("POST /api/sandbox/{name}/stop", d.change("started", "stopping", "stopped"))
	mux.HandleFunc("POST /toolbox/{id}/process/execute", d.execute)
	d.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer key" {
			refuse(w, http.StatusUnauthorized, "Invalid credentials")
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(d.Close)
	return d
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"statusCode": status, "message": message})
}

func decodeStrictly(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (d *daytonaStandIn) describe(w http.ResponseWriter, s *standInSandbox) {
	_ = json.NewEncoder(w).Encode(map[string]string{
		"id": "id-" + s.Name, "name": s.Name, "state": s.state, "errorReason": "no such image", "toolboxProxyUrl": d.URL + "/toolbox/",
	})
}

func (d *daytonaStandIn) create(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &standInSandbox{state: "pending_build", nextState: "started", dir: d.t.TempDir()}
	switch err := decodeStrictly(r, s); {
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
	case s.BuildInfo == nil && s.CPU+s.Memory+s.Disk > 0, s.BuildInfo != nil && s.Snapshot != "":
		refuse(w, http.StatusBadRequest, "a snapshot goes with neither resources nor a build")
	case s.CPU > 4 || s.Memory > 8 || s.Disk > 10:
		refuse(w, http.StatusBadRequest, "the request exceeds what one sandbox may have")
	case d.sandboxes[s.Name] != nil:
		refuse(w, http.StatusConflict, "the name is taken")
	default:
		if s.BuildInfo != nil && !regexp.MustCompile(`^FROM nikolaik/\S+\n`).MatchString(s.BuildInfo.DockerfileContent) {
			s.nextState = "build_failed"
		}
		d.sandboxes[s.Name] = s
		d.describe(w, s)
	}
}

func (d *daytonaStandIn) change(from, through, to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch s := d.sandboxes[r.PathValue("name")]; {
		case s == nil || s.state == "destroyed":
			refuse(w, http.StatusNotFound, "no such sandbox")
		case to == "":
			d.describe(w, s)
			s.state = s.nextState
		case s.state != s.nextState:
			refuse(w, http.StatusConflict, "a change of state is in progress")
		case from != "" && s.state != from:
			refuse(w, http.StatusBadRequest, "the sandbox is not "+from)
		default:
			s.state, s.nextState = through, to
			d.describe(w, s)
		}
	}
}

// execute, like the real one, answers with text once the output is closed, and kills the group on a timeout.
func (d *daytonaStandIn) execute(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Command string
		Timeout uint32
	}
	if err := decodeStrictly(r, &request); err != nil || strings.TrimSpace(request.Command) == "" {
		refuse(w, http.StatusBadRequest, fmt.Sprint("invalid request: ", err))
		return
	}
	d.mu.Lock()
	s := d.sandboxes[strings.TrimPrefix(r.PathValue("id"), "id-")]
	started := s != nil && s.state == "started"
	drop := d.dropNext != "" && strings.Contains(request.Command, d.dropNext)
	if drop {
		d.dropNext = ""
	}
	d.mu.Unlock()
	if !started {
		refuse(w, http.StatusBadRequest, "the sandbox is not started")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(request.Timeout)*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh")
	cmd.Stdin, cmd.Dir, cmd.SysProcAttr = strings.NewReader(request.Command), s.dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, _ := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		refuse(w, http.StatusRequestTimeout, "the command timed out")
	case drop:
		refuse(w, http.StatusBadGateway, "lost on the way")
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"exitCode": cmd.ProcessState.ExitCode(), "result": string(output)})
	}
}

// only calls f with the one sandbox that there should be.
func (d *daytonaStandIn) only(f func(*standInSandbox)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	testkit.Equal(d.t, len(d.sandboxes), 1)
	for _, s := range d.sandboxes {
		f(s)
	}
}
