package config

import (
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestMergeKeepsBlockMappings(t *testing.T) {
	const theirs = "model:\n  default: b\ndisplay:\n  skin:\n    name: x\n  inline: {a: 1}\n"
	merged, _, err := MergeYAML("model:\n  provider: a\n", theirs, true, &struct{}{}, "model")
	testkit.OK(t, err)
	testkit.Equal(t, merged, theirs)
}
