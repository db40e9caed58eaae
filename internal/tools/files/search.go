package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/ignore"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/tools"
)

const (
	defaultHits    = 50
	maxContext     = 20
	hitLineBytes   = 300
	searchDeadline = time.Minute
)

type searchArgs struct {
	Pattern    string `json:"pattern" jsonschema:"RE2 regex; a glob when target=files"`
	Target     string `json:"target,omitempty" enum:"content,files"`
	Path       string `json:"path,omitempty"`
	FileGlob   string `json:"file_glob,omitempty"`
	OutputMode string `json:"output_mode,omitempty" enum:"content,files_only,count"`
	Context    int    `json:"context,omitempty" jsonschema:"Lines around each match"`
	Limit      int    `json:"limit,omitempty"`
	Offset     int    `json:"offset,omitempty"`
}

func (p Place) searchTool() core.Tool {
	return tools.New("search_files", "Search the text of files, or find files by name. Skips what git ignores, unless path names it.",
		func(inv core.Invocation, args searchArgs) (core.Effects, error) { return reading(inv, args.Path) },
		func(ctx context.Context, inv core.Invocation, args searchArgs) (core.Output, error) {
			ctx, cancel := context.WithTimeout(ctx, searchDeadline)
			defer cancel()
			s := search{searchArgs: args, inv: inv, room: inv.Budget - footerRoom, hidden: p.Hidden(ctx, inv), files: p.Files(ctx, inv, tools.Path(inv, args.Path))}
			text, err := s.run(ctx)
			return core.Output{Text: text}, err
		})
}

type search struct {
	searchArgs
	inv    core.Invocation
	files  backend.Files
	room   int
	hidden func(string, fs.FileInfo) bool
	line   *regexp.Regexp

	out   strings.Builder
	hits  int
	shown int
	more  bool
}

func (s *search) run(ctx context.Context) (string, error) {
	if err := s.compile(); err != nil {
		return "", err
	}
	root := tools.Path(s.inv, s.Path)
	info, err := s.files.Stat(root)
	if err != nil {
		return "", explain(s.files, err, root)
	}
	if info.IsDir() {
		if s.files, err = s.files.Tree(root); err != nil {
			return "", err
		}
		err = ignore.Walk(ctx, s.files, root, func(path string, entry fs.DirEntry) error { return s.visit(ctx, root, path, entry) })
	} else {
		err = s.visit(ctx, filepath.Dir(root), root, fs.FileInfoToDirEntry(info))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return s.out.String(), fmt.Errorf("the search was stopped after %v; narrow it with path or file_glob", searchDeadline)
	case s.more:
		fmt.Fprintf(&s.out, "[There are more. Go on with offset=%d, or narrow the search.]", s.Offset+s.shown)
	case err != nil:
		return "", err
	case s.hits == 0:
		return "No matches.", nil
	case s.shown == 0:
		return "", fmt.Errorf("there are only %d matches; use a smaller offset", s.hits)
	}
	return strings.TrimSuffix(s.out.String(), "\n"), nil
}

func (s *search) compile() (err error) {
	s.Limit, s.Offset, s.Context = cmp.Or(max(s.Limit, 0), defaultHits), max(s.Offset, 0), min(max(s.Context, 0), maxContext)
	globs := []string{s.FileGlob}
	if s.Target == "files" {
		if !strings.ContainsAny(s.Pattern, "*?[{/") {
			s.Pattern = "*" + s.Pattern + "*"
		}
		globs = append(globs, s.Pattern)
	} else if s.line, err = regexp.Compile("(?m)" + s.Pattern); err != nil {
		return fmt.Errorf(`%w; escape ( [ { . * + ? with \ to match them literally, and use no look-around`, err)
	}
	for _, glob := range globs {
		if !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q is not a valid glob; try one like *.go or src/**/*.{ts,tsx}", glob)
		}
	}
	return nil
}

func (s *search) visit(ctx context.Context, root, path string, entry fs.DirEntry) error {
	if !entry.Type().IsRegular() {
		return nil
	}
	name := paths.Show(s.inv.Dir, path)
	fits := func(glob string) bool {
		glob = "**/" + strings.TrimPrefix(glob, "./")
		return doublestar.MatchUnvalidated(glob, paths.Show(root, path)) || strings.Count(glob, "/") > 1 && doublestar.MatchUnvalidated(glob, name)
	}
	if s.FileGlob != "" && !fits(s.FileGlob) || s.line == nil && !fits(s.Pattern) {
		return nil
	}
	info, err := entry.Info()
	if err != nil || s.hidden(path, info) {
		return nil // it has just been removed
	}
	if s.line == nil {
		s.hit(name + "\n")
	} else {
		s.grep(ctx, path, name, info.Size())
	}
	if s.more {
		return errEnough
	}
	return ctx.Err()
}

// grep passes over a file that is binary or unreadable.
func (s *search) grep(ctx context.Context, path, name string, size int64) {
	count, trailing := 0, 0
	var leading []string
	anchorsToFile := strings.Contains(s.Pattern, `\A`) || strings.Contains(s.Pattern, `\z`)
	worthwhile := func(text string) bool {
		return anchorsToFile || strings.Contains(text, "\r") || s.line.MatchString(text)
	}
	_ = eachLine(ctx, s.files, path, size, worthwhile, func(n int, line []byte) error {
		at := s.line.FindIndex(line)
		if at != nil {
			count++
		}
		switch {
		case s.more, at != nil && s.OutputMode == "files_only":
			return errEnough
		case s.OutputMode == "files_only", s.OutputMode == "count":
		case at != nil:
			text := excerpt(line, n, max(min(at[0]-hitLineBytes/3, len(line)-hitLineBytes), 0), hitLineBytes)
			if s.hit(fmt.Sprintf("%s%s:%d:%s\n", strings.Join(leading, ""), name, n, text)) {
				trailing = s.Context
			}
			leading = nil
		case s.Context > 0:
			text := fmt.Sprintf("%s-%d-%s\n", name, n, excerpt(line, n, 0, hitLineBytes))
			if trailing--; trailing >= 0 && s.out.Len()+len(text) < s.room {
				s.out.WriteString(text)
			} else {
				leading = append(leading[max(len(leading)+1-s.Context, 0):], text)
			}
		}
		return nil
	})
	switch {
	case count > 0 && s.OutputMode == "files_only":
		s.hit(name + "\n")
	case count > 0 && s.OutputMode == "count":
		s.hit(fmt.Sprintf("%s:%d\n", name, count))
	}
}

// hit shows one more result, if it is on the page that was asked for.
func (s *search) hit(text string) (shown bool) {
	if s.hits++; s.hits <= s.Offset {
		return false
	}
	if s.more = s.more || s.shown == s.Limit || s.shown > 0 && s.out.Len()+len(text) > s.room; s.more {
		return false
	}
	s.shown++
	s.out.WriteString(text)
	return true
}
