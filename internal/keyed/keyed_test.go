package keyed

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/internal/testkit"
)

// B4
func TestPausesDoubleUpToAMinute(t *testing.T) {
	for failures, longest := range map[int]time.Duration{0: time.Second / 4, 2: time.Second, 5: 8 * time.Second, 1000: time.Minute} {
		if pause := Backoff(failures); pause < longest/2 || pause > longest {
			t.Errorf("after %d failures it pauses for %v", failures, pause)
		}
	}
}

// C7
func TestWorkThatHangsOrPanicsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		g, release, ran := &Group{Log: slog.New(slog.NewTextHandler(&log, nil))}, make(chan struct{}), false
		defer close(release)
		g.Wake("slow", func() error { <-release; return nil })
		g.Wake("broken", func() error { panic("oops") })
		synctest.Wait()
		testkit.Contains(t, log.String(), "work=broken", "it crashed: oops")
		g.Wake("broken", func() error { ran = true; return nil })
		synctest.Wait()
		testkit.Equal(t, ran, true)
	})
}
