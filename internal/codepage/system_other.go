//go:build !windows

package codepage

func system() page { return nil }
