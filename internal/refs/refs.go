// Package refs attaches what a message names with @file, @folder, @diff, @staged and @git.
package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/ignore"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	// Heading stands between a message and what is attached to it.
	Heading = "\n\n--- Attached Context ---\n"
	// MaxBytes is the limit on one attachment.
	MaxBytes = 3 << 20

	maxRefs    = 50
	maxEntries = 200
	maxCommits = 10
)

// Ref is one reference. From and To are lines, from 1, or 0 for the whole.
type Ref struct {
	Text, Kind, Subject string
	From, To            int
}

var syntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s(])(@(?:(diff|staged)\b|(file|folder|git|url):(?:"([^"\n]+)"(\S*)|(\S+))))`)
})

var lineRange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:(\d+)(?:-(\d+))?$`) })

// Find returns the references in a text, each once.
func Find(text string) (found []Ref) {
	if !strings.Contains(text, "@") {
		return nil
	}
	const punctuation = ",.;!?)"
	for _, m := range syntax().FindAllStringSubmatch(text, maxRefs+1) { // one more, for Attach to warn of
		ref := Ref{Text: strings.TrimRight(m[1], punctuation), Kind: m[2] + m[3]}
		rest := strings.TrimRight(m[5]+m[6], punctuation)
		if lines := lineRange().FindStringSubmatch(rest); lines != nil && ref.Kind == "file" {
			ref.From, _ = strconv.Atoi(lines[1])
			ref.To, _ = strconv.Atoi(cmp.Or(lines[2], lines[1]))
			rest = strings.TrimSuffix(rest, lines[0])
		}
		if ref.Subject = cmp.Or(m[4], rest); !slices.Contains(found, ref) {
			found = append(found, ref)
		}
	}
	return found
}

// Source is where attachments come from.
type Source struct {
	Files  backend.Files
	Hidden func(path string, info fs.FileInfo) bool
	// Locate returns the path that a name stands for, if it may be read.
	Locate func(name string) (string, error)
	Run    func(script string) (string, error)
	// Page returns the text of a web page. It may be nil.
	Page func(address string) (string, error)
}

// Attach adds what the references name to a message, unless that would fill half the window.
func (s Source) Attach(ctx context.Context, say core.Say, found []Ref, window int) (_ core.Say, warnings []string) {
	var blocks []string
	full := say
	if len(found) > maxRefs {
		warnings = append(warnings, fmt.Sprintf("%s and any after it were not attached: a message takes %d references; send the rest in another", found[maxRefs].Text, maxRefs))
		found = found[:maxRefs]
	}
	for _, ref := range found {
		text, err := s.fetch(ctx, ref, &full)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s was not attached: %v", ref.Text, err))
			text = fmt.Sprintf("(not attached: %v)", err)
		}
		blocks = append(blocks, fmt.Sprintf("<attachment ref=%q>\n%s\n</attachment>", ref.Text, strings.TrimRight(cmp.Or(text, "(empty)"), "\n")))
	}
	attached := strings.Join(blocks, "\n")
	switch tokens := (core.Request{System: attached}).Tokens(); {
	case tokens > window/2 || len(attached) > MaxBytes:
		return say, append(warnings, fmt.Sprintf("nothing was attached: about %d tokens are too many for a window of %d; name fewer files, or lines as in @file:PATH:10-25", tokens, window))
	case tokens > window/4:
		warnings = append(warnings, fmt.Sprintf("the attachments take about %d%% of the window", 100*tokens/window))
	}
	full.Text += Heading + attached
	return full, warnings
}

func (s Source) fetch(ctx context.Context, ref Ref, say *core.Say) (string, error) {
	const plain = " --no-color --no-ext-diff --no-textconv"
	switch ref.Kind {
	case "diff":
		return s.Run("git diff" + plain)
	case "staged":
		return s.Run("git diff --staged" + plain)
	case "git":
		n, _ := strconv.Atoi(ref.Subject)
		if n < 1 || n > maxCommits {
			return "", fmt.Errorf("give a number of commits from 1 to %d", maxCommits)
		}
		return s.Run(fmt.Sprint("git log -p -", n, plain))
	case "url":
		if s.Page == nil {
			return "", errors.New("there is no tool to read the web")
		}
		return s.Page(ref.Subject)
	}
	path, err := s.Locate(ref.Subject)
	if err != nil {
		return "", err
	}
	switch info, err := s.Files.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("it does not exist")
	case err != nil:
		return "", err
	case info.IsDir():
		return s.tree(ctx, path)
	}
	return s.file(path, ref, say)
}

func (s Source) file(path string, ref Ref, say *core.Say) (string, error) {
	f, err := s.Files.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, images.MaxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > images.MaxFileBytes:
		return "", fmt.Errorf("it is over the limit of %d MiB", images.MaxFileBytes>>20)
	case textfile.IsBinary(data) && strings.HasPrefix(http.DetectContentType(data), "image/"):
		image, err := images.Fit(data)
		if err == nil {
			say.Images = append(slices.Clip(say.Images), image)
		}
		return "(an image)", err
	case textfile.IsBinary(data):
		return "", errors.New("it is not text")
	}
	lines := strings.SplitAfter(textfile.Clean(data), "\n")
	if 1 <= ref.From && ref.From <= min(ref.To, len(lines)) {
		lines = lines[ref.From-1 : min(ref.To, len(lines))]
	}
	return strings.Join(lines, ""), nil
}

func (s Source) tree(ctx context.Context, dir string) (string, error) {
	var lines []string
	full := errors.New("full")
	err := ignore.Walk(ctx, s.Files, dir, func(path string, entry fs.DirEntry) error {
		switch info, err := entry.Info(); {
		case (err != nil || s.Hidden(path, info)) && entry.IsDir():
			return fs.SkipDir
		case err != nil || s.Hidden(path, info):
		case len(lines) == maxEntries:
			return full
		case entry.IsDir():
			lines = append(lines, filepath.ToSlash(paths.Show(dir, path))+"/")
		default:
			lines = append(lines, paths.Show(dir, path))
		}
		return nil
	})
	if errors.Is(err, full) {
		lines, err = append(lines, fmt.Sprintf("(only the first %d are listed)", maxEntries)), nil
	}
	return strings.Join(lines, "\n"), err
}
