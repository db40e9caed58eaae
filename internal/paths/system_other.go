//go:build !windows

package paths

import "path/filepath"

func native(_, path string) string { return path }

func resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }
