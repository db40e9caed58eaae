//go:build unix

package browser

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const needs = "Chromium or Chrome on PATH, or browser.cdp_url"

// Pages reach the network through their tab's proxy. The last three lines close the ways around it.
const flags = `--headless --remote-debugging-pipe --no-startup-window --no-first-run --mute-audio
	--disable-gpu --disable-dev-shm-usage --disable-smooth-scrolling --password-store=basic --use-mock-keychain
	--disable-background-networking --disable-component-update --disable-sync --disable-extensions
	--disable-breakpad --disable-domain-reliability --no-pings
	--disable-features=AutofillServerCommunication,OptimizationHints,MediaRouter,Translate
	--disable-quic --no-proxy-server
	--webrtc-ip-handling-policy=disable_non_proxied_udp
	--force-webrtc-ip-handling-policy=disable_non_proxied_udp`

// find returns the path of a browser, or "".
func find() string {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	if runtime.GOOS == "darwin" {
		names = append(names, "/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func command(program, profile string, env []string) *exec.Cmd {
	args := append(strings.Fields(flags), "--user-data-dir="+profile, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start otherwise
	}
	cmd := exec.Command(program, args...) //nolint:noctx // it outlives the call that starts it
	cmd.Env = slices.Concat(env, []string{"XDG_CONFIG_HOME=" + profile, "XDG_CACHE_HOME=" + profile})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the turn
	cmd.WaitDelay = grace
	return cmd
}

// launch starts a browser that is driven over pipes on its descriptors 3 and 4. Unlike a port,
// they are out of other programs' reach, and the browser ends when they close, however we die.
func launch(ctx context.Context, program string, env []string) (*conn, error) {
	theirIn, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	in, theirOut, err := os.Pipe()
	var profile string
	if err == nil {
		profile, err = os.MkdirTemp("", "talaria-browser-")
	}
	cmd, complaint := command(program, profile, env), new(tail)
	// Its helpers inherit stderr, so Wait also waits until none can write to the profile.
	cmd.Stderr, cmd.ExtraFiles = complaint, []*os.File{theirIn, theirOut}
	if err == nil {
		err = cmd.Start()
	}
	_, _ = theirIn.Close(), theirOut.Close()
	hangUp := func() {
		_ = out.Close()
		if cmd.Process != nil {
			kill := time.AfterFunc(grace, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
			_ = cmd.Wait()
			kill.Stop()
		}
		_, _ = in.Close(), os.RemoveAll(profile)
	}
	if err == nil {
		if c := overPipes(in, out, maxMessage, hangUp); c.browser().tell(ctx, "Browser.getVersion", nil) == nil {
			return c, nil
		}
		err = errors.New("no answer")
	}
	hangUp()
	return nil, fmt.Errorf("%s did not start: %w\n%s", program, err, *complaint)
}

// overPipes frames each message with a NUL.
func overPipes(in, out *os.File, limit int64, hangUp func()) *conn {
	limited := &io.LimitedReader{R: in}
	r := bufio.NewReader(limited)
	return newConn(func() ([]byte, error) {
		limited.N = limit
		data, err := r.ReadBytes(0)
		if err != nil && limited.N == 0 {
			err = errTooLarge
		}
		return bytes.TrimSuffix(data, []byte{0}), err
	}, func(data []byte) error {
		_ = out.SetWriteDeadline(time.Now().Add(time.Minute))
		_, err := out.Write(append(data, 0))
		return err
	}, hangUp)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	all := slices.Concat(*t, p)
	*t = all[max(0, len(all)-1000):]
	return len(p), nil
}
