package markdown

import (
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestMarksPastTheLimitsStayText(t *testing.T) {
	for mark, tag := range map[string]string{"> ": "<blockquote", ">\t": "<blockquote", "- ": "<ul", "1. ": "<ol"} {
		page := HTML(strings.Repeat(mark, 10_000) + "the end")
		testkit.Equal(t, strings.Count(page, tag), maxNesting)
		testkit.Contains(t, page, "the end")
	}
	filler := strings.Repeat("word ", maxParagraph/5)
	testkit.Contains(t, HTML("**a** "+filler+"\n\n**b**"), "**a**", "<strong>b")
	testkit.Contains(t, HTML("|a|\n|-|\n"+strings.Repeat("|**cell**|\n", maxParagraph/10)), "<strong>cell")
}
