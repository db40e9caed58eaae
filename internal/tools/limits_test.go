package tools_test

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/testkit"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/script"
)

// These tools are offered only where someone attends, or where there is Python.
func TestOptionalToolsRefuseWithTheirLimits(t *testing.T) {
	b := testkit.NewBench(t, plan.Clarify(), script.Runner{}.Tool())
	testkit.Contains(t, b.Fail("clarify", "question", "Which?", "choices", strings.Fields("a b c d e")), "at most 4 choices")
	testkit.Contains(t, b.Fail("execute_code", "code", strings.Repeat("#", 100_001)), "over 100000 bytes")
}

func TestAScriptThatPrintsAVastLineIsStopped(t *testing.T) {
	testkit.Need(t, "head")
	host := local.New(&sandbox.Planner{Home: t.TempDir()}, false, func() []string { return []string{"PATH=" + os.Getenv("PATH")} })
	defer host.Close()
	r := script.Runner{Options: script.Options{Timeout: testkit.Patience()}, Mask: strings.Clone}
	r.Start = func(ctx context.Context, inv core.Invocation, _ string, output io.Writer) (backend.Process, error) {
		return host.Start(ctx, backend.Command{Script: "head -c 9000000 /dev/zero; exec sleep 600", Dir: inv.Dir, Input: true, Output: output})
	}
	testkit.Contains(t, testkit.NewBench(t, r.Tool()).Fail("execute_code", "code", "pass"), "a line of over 8 MiB")
}
