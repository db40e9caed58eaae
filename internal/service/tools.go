package service

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/codepage"
	"github.com/talaria/talaria/internal/textfile"
)

// command runs a manager's own program, and puts its complaint in the error.
func command(ctx context.Context, program string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	text := strings.TrimSpace(codepage.String(out))
	if err != nil {
		return "", fmt.Errorf("%s %s: %s (%w)", program, strings.Join(args, " "), cmp.Or(text, "failed"), cmp.Or(ctx.Err(), err))
	}
	return text, nil
}

// awaitStop is for the managers that answer before the service has ended.
func (s Service) awaitStop(ctx context.Context, running func() bool) error {
	for deadline := time.Now().Add(s.stopTimeout() + restartDelay); running(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is still running after %v", s.Name, s.stopTimeout())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	return ctx.Err()
}

// file is the path of a service's definition.
type file string

func (f file) installed() bool {
	_, err := os.Stat(string(f))
	return err == nil
}

func (f file) write(text string) error {
	return needsRoot(textfile.Write(string(f), []byte(text), 0o644))
}

func (f file) delete() error { return needsRoot(os.Remove(string(f))) }

func needsRoot(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w (a system service needs sudo, or an administrator)", err)
	}
	return err
}

// element returns an XML element that holds text.
func element(name, text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder cannot fail
	return "<" + name + ">" + escaped.String() + "</" + name + ">"
}
