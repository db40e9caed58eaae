package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/textfile"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/files"
)

const (
	maxListed = 30
	maxMain   = 100_000
)

type listArgs struct {
	Query    string `json:"query,omitempty"`
	Category string `json:"category,omitempty"`
}

type viewArgs struct {
	Name string `json:"name"`
	File string `json:"file_path,omitempty"`
}

type manageArgs struct {
	Action      string  `json:"action" enum:"create,patch,edit,delete,write_file,remove_file"`
	Name        string  `json:"name"`
	Content     string  `json:"content,omitempty" jsonschema:"All of SKILL.md: front matter with name and description (when to use it), then the steps and pitfalls"`
	Category    string  `json:"category,omitempty"`
	OldString   string  `json:"old_string,omitempty"`
	NewString   *string `json:"new_string,omitempty"`
	ReplaceAll  bool    `json:"replace_all,omitempty"`
	File        string  `json:"file_path,omitempty"`
	FileContent string  `json:"file_content,omitempty"`
	Absorbed    string  `json:"absorbed_into,omitempty"`
	Reason      string  `json:"reason,omitempty"`
}

// Tools returns the toolset.
func (l Library) Tools() []core.Tool {
	return []core.Tool{
		tools.New("skills_list", "List or search the skills.", tools.Looks[listArgs], l.list),
		tools.New("skill_view", "Read a skill, or one of its files.", tools.Looks[viewArgs], l.view),
		tools.New("skill_manage", "Save a procedure as a skill, or change one.", nil,
			func(ctx context.Context, inv core.Invocation, args manageArgs) (core.Output, error) {
				return l.Journal.Do(ctx, inv, Kind, args.Reason, func() (journal.Plan, error) { return l.plan(args) })
			}),
	}
}

func (l Library) list(_ context.Context, _ core.Invocation, args listArgs) (core.Output, error) {
	all := slices.DeleteFunc(l.All(), func(s Skill) bool {
		return !s.offered() || args.Category != "" && !strings.HasPrefix(s.Category, strings.ToLower(args.Category))
	})
	if strings.TrimSpace(args.Query) != "" {
		all = Rank(all, args.Query, Skill.searchable)
	}
	var lines []string
	for _, s := range all[:min(len(all), maxListed)] {
		lines = append(lines, s.line(300))
	}
	if more := len(all) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("[There are %d more. Narrow it with a query.]", more))
	}
	return core.Output{Text: cmp.Or(strings.Join(lines, "\n"), "No skill matches.")}, nil
}

func (l Library) view(ctx context.Context, inv core.Invocation, args viewArgs) (out core.Output, err error) {
	s, err := l.Find(args.Name)
	if err != nil {
		return out, fmt.Errorf("%w; skills_list finds them", err)
	}
	if name := path.Clean("/" + filepath.ToSlash(args.File)); name == "/" || strings.EqualFold(name, "/"+Main) {
		if s.Manual { // its other files stay readable, for when the user has called it
			return out, fmt.Errorf("only the user can call this skill, with /%s; if they have, its text is in their message", s.Name)
		}
		if missing := l.Missing(s); missing != nil {
			out.Notice = fmt.Sprintf("The skill %s may not work: %s", s.Name, strings.Join(missing, "; "))
		}
		out.Text, err = l.Load(ctx, s, inv.Session)
		return out, err
	}
	data, err := s.Read(args.File)
	if err != nil {
		return out, fmt.Errorf("%w; its files are: %s", err, strings.Join(s.FileNames(), ", "))
	} else if textfile.IsBinary(data) {
		return out, fmt.Errorf("it is not text; its path is %s", filepath.Join(s.Dir, args.File))
	}
	return core.Output{Text: textfile.Clean(data)}, nil
}

func (l Library) plan(args manageArgs) (p journal.Plan, err error) {
	s, err := l.Find(args.Name)
	switch exists := err == nil; {
	case args.Action == "create" && exists:
		return p, fmt.Errorf("the skill %s exists; read it, and use patch or edit", s.Name)
	case args.Action == "create":
		p, err = l.create(args)
		s.Origin = ByAgent
	case !exists:
		return p, fmt.Errorf("%w; use create for a new one", err)
	case args.Action == "delete" && (s.Origin == Bundled || s.Origin == External):
		return p, errors.New("it is not in this home; the user can list it under skills.disabled")
	case args.Action == "delete":
		p = l.archive(s)
	default:
		p, err = l.change(s, args)
	}
	written := args.Content + "\n" + args.FileContent + "\n" + *cmp.Or(args.NewString, new(""))
	switch danger := scan.Danger(scan.Text("", textfile.WithNewline(written, "\n"))); {
	case danger != "":
		p.Waits = "it " + danger
	case s.Origin != ByAgent:
		p.Waits = "the agent did not write that skill"
	case l.Approval:
		p.Waits = "skills.write_approval is on"
	}
	return p, err
}

func (l Library) create(args manageArgs) (journal.Plan, error) {
	name := Slug(args.Name)
	if name == "" || name != args.Name || Slug(args.Category) != args.Category {
		return journal.Plan{}, errors.New("a name or a category has up to 64 lower-case letters, digits and dashes")
	}
	edit := &Edit{Name: name, Dir: path.Join(args.Category, name), Own: true, Files: []FileEdit{{Name: Main, New: []byte(args.Content)}}}
	for _, taken := range []string{edit.Dir, cmp.Or(args.Category, name)} {
		if _, err := os.Stat(filepath.Join(l.dir(), taken, Main)); err == nil {
			return journal.Plan{}, fmt.Errorf("the folder %s holds another skill; choose another name", taken)
		}
	}
	if (*cache)(nil).walk(nil, filepath.Join(l.dir(), edit.Dir), "", ByUser, 1) != nil {
		return journal.Plan{}, fmt.Errorf("%s is a category; choose another name", name)
	}
	return journal.Plan{Edit: edit, Summary: "Learned the skill " + name, Text: "The skill is saved."}, checkMain(name, args.Content, true)
}

// checkMain asks for proper front matter only in the agent's own skills.
func checkMain(name, content string, own bool) error {
	m, body := Parse([]byte(content), name)
	switch text := strings.TrimSpace(content); {
	case len(content) > maxMain:
		return fmt.Errorf("SKILL.md takes up to %d bytes; move detail to files under references/", maxMain)
	case body == "" || own && (!strings.HasPrefix(text, "---") || !strings.Contains(strings.TrimSuffix(text, body), "description:")):
		return fmt.Errorf("SKILL.md must be like this:\n---\nname: %s\ndescription: What it does, and when to use it.\n---\nThe steps", name)
	case !Same(m.Name, name):
		return fmt.Errorf("the name in the front matter must be %s", name)
	}
	return nil
}

// change edits one file. A skill from outside the home is copied into it first.
func (l Library) change(s Skill, args manageArgs) (p journal.Plan, err error) {
	name := path.Clean(filepath.ToSlash(args.File))
	if args.Action == "edit" || args.File == "" && args.Action == "patch" || strings.EqualFold(name, Main) {
		name = s.main
	}
	if args.File == "" && name != s.main || !filepath.IsLocal(name) || name == "." || s.Dir != "" && name != s.main && !paths.Within(paths.Real(s.Dir), paths.Real(filepath.Join(s.Dir, name))) {
		return p, errors.New("file_path must be inside the skill's folder, such as references/notes.md")
	}
	old, err := s.Read(name)
	if err != nil && (args.Action != "write_file" || !errors.Is(err, fs.ErrNotExist)) {
		return p, err
	}
	f := FileEdit{Name: name, Old: old}
	if f.New, err = rewritten(old, args); err == nil && name == s.main {
		before, _ := Parse(old, s.Name)
		err = checkMain(before.Name, textfile.Clean(f.New), s.Origin == ByAgent)
	}
	if err != nil || old != nil && f.New != nil && bytes.Equal(old, f.New) {
		return journal.Plan{Text: "Nothing changed."}, err
	}
	edit := l.editOf(s)
	if s.Origin == Bundled || s.Origin == External {
		edit.Dir, f.Old = s.Name, nil
		for _, other := range slices.DeleteFunc(s.FileNames(), func(other string) bool { return other == name }) {
			data, err := s.Read(other)
			if edit.Files = append(edit.Files, FileEdit{Name: other, New: data}); err != nil {
				return p, err
			}
		}
		edit.Shown = FileDiff(path.Join(s.Name, name), old, f.New)
	}
	edit.Files = append(edit.Files, f)
	return journal.Plan{Edit: edit, Summary: fmt.Sprintf("Changed %s in the skill %s", name, s.Name), Text: "The skill is changed."}, nil
}

// rewritten returns a file's new content, in its old encoding.
func rewritten(old []byte, args manageArgs) (_ []byte, err error) {
	text, encoding := textfile.Decode(old)
	switch args.Action {
	case "remove_file":
		return nil, nil
	case "patch":
		text, err = files.Replace(text, args.OldString, args.NewString, args.ReplaceAll)
	default:
		text = textfile.WithNewline(cmp.Or(args.FileContent, args.Content), textfile.Newline(text))
	}
	if err != nil || len(text) > MaxFile {
		return nil, cmp.Or(err, errors.New("a skill's file takes up to 1 MiB"))
	}
	data, err := encoding.Encode(text)
	return append([]byte{}, data...), err
}
