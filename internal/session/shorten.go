package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
)

// The least that is left of a result and of what a person wrote, in bytes.
var leastText = map[core.Role]int{core.RoleTool: 500, core.RoleUser: 4000}

// shorten cuts the longest texts of one role down until the messages fit room.
// It reports whether it changed any.
func shorten(messages []core.Message, room int, role core.Role) (changed bool) {
	whole := slices.Clone(messages)
	for bytes := max(3*room, leastText[role]); tokens(messages) > room; bytes = max(bytes*3/4, leastText[role]) {
		ends := func(text string, seq int64) string {
			if len(text) <= bytes+100 {
				return text
			}
			changed = true
			return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes are left out here. Message %d has all of it.]\n%s",
				text[:bytes/2], len(text)-bytes, seq, text[len(text)-bytes/2:]), "")
		}
		for i, m := range whole {
			if m.Role != role {
				continue
			}
			m.Parts, m.Results = slices.Clone(m.Parts), slices.Clone(m.Results)
			for j, p := range m.Parts {
				m.Parts[j].Text = ends(p.Text, m.Seq)
			}
			for j, r := range m.Results {
				m.Results[j].Text = ends(r.Text, r.Seq)
			}
			messages[i] = m
		}
		if bytes == leastText[role] {
			break
		}
	}
	return changed
}
