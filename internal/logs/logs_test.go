package logs

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestWritersShareRotatingFiles(t *testing.T) {
	for backups, all := range map[int]bool{100: true, 2: false} {
		dir := t.TempDir()
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				log, closeFiles := Open(dir, Options{Level: "info", MaxSizeMB: 0.005, Backups: backups}, strings.Clone)
				for range 100 {
					log.Debug("hidden")
					log.Info("shown")
				}
				testkit.Equal(t, closeFiles(), nil)
			})
		}
		wg.Wait()
		files, _ := filepath.Glob(filepath.Join(dir, "agent.log*"))
		lines := 0
		for _, file := range files {
			for line := range strings.Lines(testkit.Read(file)) {
				lines++
				testkit.Equal(t, json.Valid([]byte(line)), true)
			}
		}
		testkit.Equal(t, lines == 400, all)
		testkit.Equal(t, len(files) > 3, all)
	}
}
