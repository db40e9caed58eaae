package shell

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/sandbox"
)

// grantsOf spells each need as a grant.
func grantsOf(dir string, needs []string) (grants []string, _ error) {
	for _, need := range needs {
		kind, subject, _ := strings.Cut(strings.TrimSpace(need), ":")
		switch kind += ":"; {
		case need == sandbox.GrantNetwork, need == sandbox.GrantOutside, kind == sandbox.GrantEnv && syntax.ValidName(subject):
		case (kind == sandbox.GrantRead || kind == sandbox.GrantWrite) && subject != "":
			need = kind + paths.Real(paths.Abs(dir, strings.TrimSpace(subject)))
		default:
			return nil, fmt.Errorf("needs cannot have %q; use write:PATH, read:PATH, env:NAME, network or unsandboxed", need)
		}
		grants = append(grants, strings.TrimSpace(need))
	}
	return grants, nil
}

// prepare makes the paths that a call needs to write, as only what exists can be granted.
func prepare(dir string, needs []string) (err error) {
	for _, need := range needs {
		name, writes := strings.CutPrefix(strings.TrimSpace(need), sandbox.GrantWrite)
		path := paths.Real(paths.Abs(dir, strings.TrimSpace(name)))
		if _, missing := os.Lstat(path); !writes || missing == nil {
			continue
		} else if strings.HasSuffix(name, "/") || !namedLikeFile(path) {
			err = errors.Join(err, os.MkdirAll(path, 0o777))
		} else {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666))
		}
	}
	return err
}

func namedLikeFile(path string) bool {
	name, folder := strings.TrimPrefix(filepath.Base(path), "."), filepath.Base(filepath.Dir(path))
	isDotFile := name != filepath.Base(path) && name != "config" && slices.ContainsFunc([]string{"rc", "profile", "env", "config"}, func(end string) bool { return strings.HasSuffix(name, end) })
	return isDotFile || strings.Contains(name, ".") || folder == "hooks" || folder == "bin"
}
