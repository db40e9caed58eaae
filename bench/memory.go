package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/bench/kit"
)

// megabytes adds up a field of the status of a process and its descendants. It is 0 where there is no /proc.
func megabytes(pid, field string) float64 {
	sum := kit.Megabytes(pid, field)
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task/*/children"))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			sum += megabytes(child, field)
		}
	}
	return sum
}
