package cron

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestJobsPastTheFilesLimitsAreNotSaved(t *testing.T) {
	home := testkit.Write(t, t.TempDir(), "locks/jobs.json", "")
	testkit.Fails(t, rewrite(t.Context(), home, func([]Job) ([]Job, error) { return make([]Job, maxJobs+1), nil }), "10000 jobs")
	testkit.Fails(t, rewrite(t.Context(), home, func([]Job) ([]Job, error) { return []Job{{raw: strings.Repeat(" ", maxFileBytes)}}, nil }), "32 MiB")
	testkit.Equal(t, len(testkit.Read(Path(home))), 0)
}

func TestALongIDIsAProblem(t *testing.T) {
	testkit.Fails(t, Job{ID: strings.Repeat("x", 65)}.check(), "up to 64")
}
