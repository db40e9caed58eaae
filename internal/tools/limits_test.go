package tools_test

import (
	"strings"
	"testing"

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
