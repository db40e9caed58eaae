package skills

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/scan"
)

// Setting is what decides whether a skill is of use in a session.
type Setting struct {
	Source          string
	Tools, Toolsets []string
}

func (l Library) fits(s Skill, in Setting) bool {
	h := s.Metadata.Hermes
	some := func(names, among []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(among, name) })
	}
	every := func(names, among []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(among, name) })
	}
	return s.offered() && !slices.Contains(l.PlatformDisabled[in.Source], s.Name) &&
		every(h.RequiresTools, in.Tools) && every(h.RequiresToolsets, in.Toolsets) && !some(h.UnlessTools, in.Tools) && !some(h.UnlessToolsets, in.Toolsets)
}

func (s Skill) offered() bool { return s.Problem == "" && !s.Manual && s.runsHere() }

func (s Skill) runsHere() bool {
	return len(s.Platforms) == 0 || slices.ContainsFunc(s.Platforms, func(name string) bool {
		return strings.NewReplacer("macos", "darwin", "win32", "windows").Replace(strings.ToLower(name)) == runtime.GOOS
	})
}

// line is the skill in a list.
func (s Skill) line(width int) string {
	description := []rune(scan.Reveal(s.Description))
	if len(description) > width {
		description = append(description[:width-1], '…')
	}
	return "- " + s.Name + ": " + string(description)
}

// Index is the skills' section of a system prompt, within a budget of bytes. The most
// recently used come first, and then those that were made here.
func (l Library) Index(in Setting, budget int) string {
	all := slices.DeleteFunc(l.All(), func(s Skill) bool { return !l.fits(s, in) })
	order := []string{ByAgent, Bundled, ByUser, FromHub, External}
	slices.SortStableFunc(all, func(a, b Skill) int {
		return cmp.Or(b.lastUsed.Compare(a.lastUsed), slices.Index(order, a.Origin)-slices.Index(order, b.Origin))
	})
	var lines []string
	for _, width := range []int{400, 200, 110} {
		lines = nil
		for left := budget; len(lines) < len(all); {
			line := all[len(lines)].line(width)
			if left -= len(line) + 1; left < 0 {
				break
			}
			lines = append(lines, line)
		}
		if len(lines) == len(all) {
			break
		}
	}
	slices.Sort(lines) // so that using a skill does not change the next session's prompt
	if more := len(all) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more. Search them with skills_list before you start on anything specialised.", more))
	}
	return "# Skills\nIf one fits the task, read it with skill_view first and follow it. When you have worked out a procedure the hard way, " +
		"or a skill proved wrong, save or mend it with skill_manage.\n" + strings.Join(lines, "\n")
}

// Missing says what the skill needs and this machine lacks.
func (l Library) Missing(s Skill) (missing []string) {
	if !s.runsHere() {
		missing = append(missing, "it is only for "+strings.Join(s.Platforms, " and "))
	}
	other := s.Metadata.Other.Requires
	for _, program := range slices.Concat(s.Commands, s.Prerequisites.Commands, other.Commands) {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, "the program "+program+" is not installed")
		}
	}
	variables := slices.Concat(s.Prerequisites.Variables, other.Variables)
	for _, v := range s.Variables {
		variables = append(variables, v.Name)
	}
	for _, name := range variables {
		if l.Getenv(name) == "" {
			missing = append(missing, fmt.Sprintf("%s is not set (talaria config set %[1]s VALUE)", name))
		}
	}
	for _, f := range s.Files {
		if _, err := os.Stat(paths.Abs(l.Journal.Home, f.Path)); err != nil {
			missing = append(missing, "the file "+f.Path+" is not there")
		}
	}
	return missing
}

// Load returns a skill as a model reads it, and counts that as a use.
func (l Library) Load(ctx context.Context, s Skill, session string) (string, error) {
	data, err := s.Read(s.main)
	if err != nil {
		return "", err
	}
	_, body := Parse(data, s.Name)
	about := []string{"Description: " + s.Description}
	if others := slices.DeleteFunc(s.FileNames(), func(name string) bool { return name == s.main }); len(others) > 0 {
		about = append(about, fmt.Sprintf("Its folder is %s, and has: %s", s.Dir, strings.Join(others[:min(len(others), 60)], ", ")))
	}
	for _, setting := range s.Metadata.Hermes.Config {
		about = append(about, fmt.Sprintf("Setting %s = %s", setting.Key, cmp.Or(lookUp(l.Config, setting.Key), setting.Default, "(not set)")))
	}
	if missing := l.Missing(s); missing != nil {
		about = append(about, "It may not work here: "+strings.Join(missing, "; ")+". Tell the user, and install nothing unasked.")
	}
	for _, prefix := range []string{"HERMES", "TALARIA"} {
		body = strings.NewReplacer("${"+prefix+"_SKILL_DIR}", s.Dir, "${"+prefix+"_SESSION_ID}", session).Replace(body)
	}
	_ = l.Journal.Store.ChangeFiles(ctx, func() error { // a skill must load on a full disk too
		return changeUsage(ctx, l.Journal.Home, s.Name, func(r record) { r.count("use_count", "last_used_at") })
	})
	return fmt.Sprintf("<skill name=%q>\n%s\n\n%s\n</skill>", s.Name, strings.Join(about, "\n"), body), nil
}

// lookUp finds a dotted key, written whole or nested.
func lookUp(values map[string]any, key string) string {
	if value := values[key]; value != nil {
		return fmt.Sprint(value)
	}
	first, rest, _ := strings.Cut(key, ".")
	if nested, ok := values[first].(map[string]any); ok {
		return lookUp(nested, rest)
	}
	return ""
}
