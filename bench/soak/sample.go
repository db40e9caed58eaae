//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/bench/kit"
	"github.com/talaria/talaria/internal/front/gateway"
)

// A gauge has grown if it rose by a tenth and by its slack.
var gauges = [...]struct {
	name, format string
	slack        float64
	summarize    func([]float64) float64
}{
	{"Resident", "%.1f MB", 2, kit.Median[float64]},
	{"Heap", "%.1f MB", 0.5, slices.Min[[]float64]}, // the rest is garbage that awaits collection
	{"Goroutines", "%.0f", 5, kit.Median[float64]},
	{"Open files", "%.0f", 5, kit.Median[float64]},
	{"Child processes", "%.0f", 2, kit.Median[float64]},
}

type sample [len(gauges)]float64

func take(process int, home string) (sample, error) {
	pid, health := fmt.Sprint(process), gateway.ReadHealth(home)
	files, err := os.ReadDir(filepath.Join("/proc", pid, "fd"))
	if time.Since(health.Beat) > time.Minute {
		err = errors.New("the gateway no longer reports its health")
	}
	return sample{kit.Megabytes(pid, "VmRSS"), float64(health.HeapBytes) / (1 << 20), float64(health.Goroutines), float64(len(files)), descendants(pid)}, err
}

func descendants(pid string) (n float64) {
	lists, _ := filepath.Glob(filepath.Join("/proc", pid, "task/*/children")) // the pattern is sound
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			n += 1 + descendants(child)
		}
	}
	return n
}

func summary(samples []sample, gauge int) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s[gauge]
	}
	return gauges[gauge].summarize(values)
}

func printHeading() {
	fmt.Print("| After | Turns |")
	for _, g := range gauges {
		fmt.Printf(" %s |", g.name)
	}
	fmt.Println("\n|" + strings.Repeat(" --: |", 2+len(gauges)))
}

func printRow(after time.Duration, turns int, samples []sample) {
	fmt.Printf("| %.3g min | %d |", after.Minutes(), turns)
	for i, g := range gauges {
		fmt.Printf(" "+g.format+" |", summary(samples, i))
	}
	fmt.Println()
}

// growth compares the last third of the periods with the first.
func growth(periods [][]sample) (err error) {
	third := len(periods) / 3
	early, late := slices.Concat(periods[:third]...), slices.Concat(periods[len(periods)-third:]...)
	for i, g := range gauges {
		if first, last := summary(early, i), summary(late, i); last > max(first*1.1, first+g.slack) {
			err = errors.Join(err, fmt.Errorf("%s grew from "+g.format+" to "+g.format, g.name, first, last))
		}
	}
	return err
}
