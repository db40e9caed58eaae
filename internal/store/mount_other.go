//go:build !linux && !darwin && !windows

package store

func networkFileSystem(string) string { return "" }
