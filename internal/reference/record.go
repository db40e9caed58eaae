package reference

import (
	"fmt"
	"slices"
	"strings"
)

// requires marks a fact that binds the user: "OWNER requires NAME". It may go, but an owner that is
// recorded may not gain one. Every other fact binds us, and must stay.
const requires = " requires "

// extend returns a record with the new facts added, or an error that names each broken promise.
func extend(record string, facts []string) (string, error) {
	recorded := strings.FieldsFunc(record, func(r rune) bool { return r == '\n' })
	slices.Sort(recorded)
	facts = slices.Sorted(slices.Values(facts))
	var broken []string
	for _, line := range recorded {
		if _, kept := slices.BinarySearch(facts, line); !kept && !strings.Contains(line, requires) {
			broken = append(broken, "gone: "+line)
		}
	}
	for _, line := range facts {
		owner, _, binds := strings.Cut(line, requires)
		if binds && !slices.Contains(recorded, line) && slices.ContainsFunc(recorded, func(old string) bool { return strings.HasPrefix(old, owner+" ") }) {
			broken = append(broken, "new: "+line)
		}
	}
	if broken != nil {
		return "", fmt.Errorf("this breaks what %s promises. Keep the old form working, and make what is new optional:\n%s", recordFile, strings.Join(broken, "\n"))
	}
	all := slices.Concat(recorded, facts)
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "\n") + "\n", nil
}
