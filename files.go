package talaria

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
	"github.com/talaria/talaria/internal/tools"
)

// MaxFileBytes is the limit on a file that is saved for a session, or sent from one.
const MaxFileBytes = 50 << 20

// SaveFile keeps a file for a session, where its tools can read it, and returns the path.
// It goes when the session is deleted.
func (r *Runtime) SaveFile(session, name string, data []byte) (string, error) {
	if !filepath.IsLocal(session) || len(data) > MaxFileBytes {
		return "", fmt.Errorf("a file needs a session, and may have up to %d MiB", MaxFileBytes>>20)
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToValidUTF8(name[max(len(name)-100, 0):], ""))
	sum := sha256.Sum256(data)
	path := filepath.Join(r.scratch(session), "files", fmt.Sprintf("%x-%s", sum[:4], name))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := textfile.Write(path, data, 0o600); err != nil {
		return "", err
	}
	return path, r.store.Keep(context.Background(), path)
}

// ReadFile returns a file that a session wants to send out. It must be one that the session's
// tools could read unasked, and hold no known secret. A guest's must be the session's own.
func (r *Runtime) ReadFile(ctx context.Context, session, name string) ([]byte, error) {
	state, err := r.store.Load(ctx, session, 0)
	if err == nil {
		err = r.store.FetchOutputs(ctx, session)
	}
	if err != nil {
		return nil, err
	}
	inv := core.Invocation{Session: session, Workspace: state.Setup.Dir, Dir: r.backendDir(state.Setup.Dir, state.Dir), Remote: !r.isLocal(), Scratch: r.scratch(session)}
	path := tools.Path(inv, name)
	if state.Setup.Guest != "" && !paths.Within(paths.Real(inv.Scratch), paths.Real(path)) {
		return nil, errors.New("only an owner can be sent this machine's files")
	} else if err := r.mayRead(ctx, inv, path); err != nil {
		return nil, err
	}
	f, err := r.filesAt(ctx, inv, path).Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such file")
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	switch {
	case len(data) > MaxFileBytes:
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxFileBytes>>20)
	case !bytes.Equal([]byte(r.mask(string(data))), data):
		return nil, errors.New("it holds a secret")
	}
	return data, err
}

func (r *Runtime) mayRead(ctx context.Context, inv core.Invocation, path string) error {
	r.learnFiles(inv.Workspace, path)
	if v := r.gate(ctx, core.Proposal{Session: inv.Session, Workspace: inv.Workspace, Dir: inv.Dir, Effects: core.Effects{Reads: []string{path}}}); v.Decision != core.Allow {
		return fmt.Errorf("%w: %s", fs.ErrPermission, v.Reason)
	}
	return nil
}
