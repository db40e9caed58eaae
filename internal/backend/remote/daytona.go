package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// daytona makes streams out of the one call that Daytona has to run a script and return its text.
// A shell reads from a named pipe and writes to a file, in a spool folder that later calls visit.
type daytona struct {
	setup
	client *http.Client

	gate             gate
	name, toolboxURL string
	users            *flock.Flock // shared by the processes that use a persistent sandbox
}

func newDaytona(s setup) *daytona {
	return &daytona{setup: s, client: &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
	}}}
}

const (
	// The keeper holds the pipe open while polls renew the lease, so a dead Talaria's input ends too.
	// The second setsid forks, which unlike & does not leave SIGINT ignored.
	spoolOpen = `mkdir -m 700 "$spool" && cd "$spool" && mkfifo in && touch out lease || exit
setsid sh -c 'while [ -n "$(find lease -mmin -2)" ]; do sleep 1 >/dev/null; done' >in 2>/dev/null </dev/null &
echo $! >keeper
setsid setsid sh -c 'sh -c "$0" <in 2>errors | cat >out; touch ended' ` + "'" + bootstrap + "'" + ` >/dev/null 2>&1 </dev/null`

	// It waits some seconds for output past the offset, and prints a state and then that output.
	spoolPoll = `cd "$spool" && touch lease || exit
naps=0
until [ -e ended ] || [ $(wc -c <out) -gt %[1]d ] || [ $((naps += 1)) -gt 100 ]; do sleep 0.1; done
if [ -e ended ] && [ $(wc -c <out) -le %[1]d ]; then echo ended; tail -c 2000 errors; exit; fi
echo running
tail -c +$((%[1]d + 1)) out 2>/dev/null | head -c 4000000 | base64`

	// These two may find that the shell has ended, which the polls report.
	spoolWrite      = "base64 -d >\"$spool/in\" <<END || :\n%s\nEND"
	spoolCloseInput = `kill $(cat "$spool/keeper") || :`
	spoolRemove     = `rm -rf "$spool"` // which ends the keeper too
)

// A spool is one shell in a sandbox.
type spool struct {
	*daytona
	url, dir string
}

func (d *daytona) run(ctx context.Context, _ string, stdin *os.File, stdout io.Writer) error {
	s, err := d.openSpool(ctx, "")
	if err != nil && s.url != "" {
		// The sandbox may have stopped while idle. Trying again is safe, since no script has been sent.
		s, err = d.openSpool(ctx, s.url)
	}
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = s.execute(ctx, spoolRemove) // if this fails, the lease runs out
	}()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if err := s.feed(ctx, stdin); err != nil {
			fail(err)
		}
	}()
	return s.follow(ctx, stdout)
}

// feed copies the shell's input. A call that fails is never repeated, for it may have arrived.
func (s spool) feed(ctx context.Context, stdin io.Reader) error {
	for data := make([]byte, 1<<20); ; {
		n, end := stdin.Read(data)
		if end != nil {
			_, err := s.execute(ctx, spoolCloseInput)
			return err
		}
		if _, err := s.execute(ctx, fmt.Sprintf(spoolWrite, base64.StdEncoding.EncodeToString(data[:n]))); err != nil {
			return err
		}
	}
}

func (d *daytona) openSpool(ctx context.Context, stale string) (s spool, err error) {
	s = spool{daytona: d, dir: "talaria-" + rand.Text()}
	if s.url, err = d.toolbox(ctx, stale); err == nil {
		_, err = s.execute(ctx, spoolOpen)
	}
	return s, err
}

// follow copies the shell's output. A poll changes nothing, so one that fails is repeated.
func (s spool) follow(ctx context.Context, stdout io.Writer) error {
	for offset, failures := 0, 0; ; {
		answer, err := s.execute(ctx, fmt.Sprintf(spoolPoll, offset))
		if failures++; err != nil && failures < 4 && ctx.Err() == nil {
			time.Sleep(time.Duration(failures) * 300 * time.Millisecond)
			continue
		} else if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if _, said, ended := strings.Cut(answer, "ended\n"); ended && !strings.Contains(answer, "running\n") {
			return fmt.Errorf("the shell ended: %s", strings.TrimSpace(said))
		}
		_, encoded, _ := strings.Cut(answer, "running\n")
		n, err := io.Copy(stdout, base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
		if err != nil {
			return err
		}
		offset, failures = offset+int(n), 0
	}
}

func (s spool) execute(ctx context.Context, script string) (string, error) {
	var answer struct {
		ExitCode int
		Result   string
	}
	// Daytona's own shell may be zsh.
	command := fmt.Sprintf("sh <<'TALARIA'\nspool=${TMPDIR:-/tmp}/%s\n%s\nTALARIA\n", s.dir, script)
	err := s.call(ctx, http.MethodPost, s.url+"/process/execute", map[string]any{"command": command, "timeout": 45}, &answer)
	if err == nil && answer.ExitCode != 0 {
		err = fmt.Errorf("the sandbox's shell failed with the code %d: %.500s", answer.ExitCode, strings.TrimSpace(answer.Result))
	}
	return answer.Result, err
}
