// Package hub finds skills elsewhere, and installs them. It runs nothing of theirs.
package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	maxDownload, maxUnpacked = 200 << 20, 200 << 20
	maxFiles                 = 50_000
	timeout                  = 5 * time.Minute
)

// File is one of a source's. A link has no data.
type File struct {
	Data       []byte
	Executable bool
	Link       bool
}

// tree is files by their paths, with slashes.
type tree map[string]File

// source is somewhere that has skills.
type source struct {
	kind, at, ref string
	// path is a folder in it, or a skill's name.
	path string
}

var (
	repository = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:github:|skills-sh/)?([\w-]+/[\w.-]+)(?:@([\w.-]+))?(?:/(.*))?$`)
	})
	githubPage = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^https://(?:github\.com|skills\.sh)/([\w-]+/[\w.-]+?)(?:\.git)?(?:/(?:(?:tree|blob)/([^/]+)/?)?(.*))?$`)
	})
	gitAddress = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(git\+|git://|ssh://|file://|[\w.-]+@[\w.-]+:)|^https?://.*\.git/?$`)
	})
	download = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^https?://[^?]*\.(md|zip|skill|tar\.gz|tgz)(\?.*)?$`)
	})
	site = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^https?://[^/]+(/?$|/(.*/)?\.well-known/)`) })
)

// parseSource reads an identifier. What follows a # picks a skill in it.
func parseSource(id string) (s source, ok bool) {
	at, pick, _ := strings.Cut(strings.TrimSpace(id), "#")
	folder, _ := filepath.Abs(paths.Abs("", at))
	_, missing := os.Stat(folder)
	m := githubPage().FindStringSubmatch(at)
	switch rest, wellKnown := strings.CutPrefix(at, "well-known:"); {
	case m != nil:
		s = source{"github", m[1], m[2], m[3]}
	case wellKnown || site().MatchString(at) && !download().MatchString(at):
		s = source{kind: "well-known", at: rest}
	case download().MatchString(at):
		s = source{kind: "url", at: at}
	case gitAddress().MatchString(at), strings.HasPrefix(at, "http://"), strings.HasPrefix(at, "https://"):
		s = source{kind: "git", at: at}
	case at != "" && (missing == nil || filepath.IsAbs(at) || at[0] == '.' || at[0] == '~'):
		s = source{kind: "folder", at: folder}
	case repository().MatchString(at):
		m = repository().FindStringSubmatch(at)
		s = source{"github", m[1], m[2], m[3]}
	default:
		return s, false
	}
	s.path = strings.Trim(strings.TrimSuffix(cmp.Or(pick, s.path), skills.Main), "/")
	return s, true
}

// id names a folder of the source.
func (s source) id(dir string) string {
	if dir = strings.TrimSuffix(dir, "."); s.kind == "github" {
		return strings.TrimSuffix(strings.TrimSuffix(s.at+"@"+s.ref, "@")+"/"+dir, "/")
	}
	return strings.TrimSuffix(map[string]string{"well-known": "well-known:"}[s.kind]+s.at+"#"+dir, "#")
}

// fetch returns the source's files. With mainOnly it keeps only each SKILL.md.
func (h Hub) fetch(ctx context.Context, s source, mainOnly bool) (tree, error) {
	if h.HTTP == nil && s.kind != "folder" {
		return nil, fmt.Errorf("%s has not answered lately", s.at)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := &collector{files: tree{}, mainOnly: mainOnly}
	var err error
	switch s.kind {
	case "folder":
		err = c.folder(s.at)
	case "git":
		err = c.git(ctx, strings.TrimPrefix(s.at, "git+"))
	case "github":
		var data []byte
		if data, err = h.get(ctx, strings.TrimSuffix(h.github()+"/repos/"+s.at+"/tarball/"+s.ref, "/")); err == nil {
			err = c.unpack(data, func(name string) string { _, rest, _ := strings.Cut(name, "/"); return rest })
		}
	case "url":
		var data []byte
		if data, err = h.get(ctx, s.at); err == nil {
			err = c.artifact(data, ".")
		}
	default:
		err = h.wellKnown(ctx, s, c)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.at, err)
	}
	return c.files, nil
}

func (h Hub) github() string {
	return strings.TrimRight(cmp.Or(h.Getenv("GITHUB_API_URL"), "https://api.github.com"), "/")
}

var errNotFound = errors.New("it was not found; check the name")

func (h Hub) get(ctx context.Context, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "talaria")
	onGitHub := strings.HasPrefix(address, h.github()+"/repos/")
	if token := cmp.Or(h.Getenv("GITHUB_TOKEN"), h.Getenv("GH_TOKEN")); token != "" && onGitHub {
		req.Header.Set("Authorization", "Bearer "+token) // net/http drops it on a redirect to another site
	}
	resp, err := h.HTTP.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w; check the address and your network", err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotFound && onGitHub:
		return nil, fmt.Errorf("%w, and for a private repository set GITHUB_TOKEN", errNotFound)
	case resp.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case resp.StatusCode >= 300 && onGitHub && resp.Header.Get("X-Ratelimit-Remaining") == "0":
		return nil, errors.New("the hourly limit of requests is reached; wait, or raise it with: talaria config set GITHUB_TOKEN YOUR_TOKEN")
	case resp.StatusCode >= 300:
		return nil, fmt.Errorf("the server answered %s", resp.Status)
	case resp.ContentLength > maxDownload:
		return nil, errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxDownload+1))
	if len(data) > maxDownload {
		return nil, errTooLarge
	}
	return data, err
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB or %d files; download it, and install the skill's own folder", maxUnpacked>>20, maxFiles)

// collector gathers files within the limits.
type collector struct {
	files       tree
	mainOnly    bool
	size, count int64
}

func (c *collector) add(f archive.File) (err error) {
	name := path.Clean(f.Name)
	if !filepath.IsLocal(name) || strings.Contains(name, `\`) {
		return fmt.Errorf("%q in it would land outside its folder", f.Name)
	}
	if c.size, c.count = c.size+f.Size, c.count+1; c.size > maxUnpacked || c.count > maxFiles {
		return errTooLarge
	}
	if isMain(name) {
		name = path.Join(path.Dir(name), skills.Main)
	} else if c.mainOnly || slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
		return nil
	}
	file := File{Executable: f.Mode&0o100 != 0, Link: f.Link}
	if !f.Link {
		file.Data, err = io.ReadAll(io.LimitReader(f, f.Size))
	}
	c.files[name] = file
	return err
}

func isMain(name string) bool { return strings.EqualFold(path.Base(name), skills.Main) }

func (c *collector) text(name string, data []byte) error {
	return c.add(archive.File{Name: name, Size: int64(len(data)), Reader: bytes.NewReader(data)})
}

func (c *collector) unpack(data []byte, rename func(string) string) error {
	_, files, err := archive.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for f, err := range files {
		if err == nil && !filepath.IsLocal(f.Name) {
			err = fmt.Errorf("%q in it would land outside its folder", f.Name)
		}
		if f.Name = rename(f.Name); err == nil {
			err = c.add(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// artifact takes an archive, or else a lone SKILL.md.
func (c *collector) artifact(data []byte, dir string) error {
	if textfile.IsBinary(data) {
		return c.unpack(data, func(name string) string { return path.Join(dir, name) })
	} else if text := strings.TrimSpace(textfile.Clean(data)); text == "" || text[0] == '<' {
		return errors.New("it is empty or a web page; give the address of the raw file")
	}
	return c.text(path.Join(dir, skills.Main), data)
}

func (c *collector) folder(dir string) error {
	info, err := os.Stat(dir)
	if isFile := err == nil && !info.IsDir(); isFile && isMain(filepath.ToSlash(dir)) {
		dir = filepath.Dir(dir)
	} else if isFile {
		data, err := textfile.Read(dir, maxDownload)
		if err != nil {
			return err
		}
		return c.artifact(data, ".")
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return errors.New("there is no such folder")
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "__pycache__"}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return c.add(archive.File{Name: name, Link: true})
		}
		f, info, err := textfile.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer f.Close()
		return c.add(archive.File{Name: name, Mode: info.Mode(), Size: info.Size(), Reader: f})
	})
}

// git checks nothing out, so no hook of the repository's can run.
func (c *collector) git(ctx context.Context, address string) error {
	dir, err := os.MkdirTemp("", "talaria-git")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tar := filepath.Join(dir, "files.tar")
	for _, args := range [][]string{{"clone", "--quiet", "--bare", "--depth=1", "--", address, "repo"}, {"--git-dir=repo", "archive", "-o", tar, "HEAD"}} {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file")
		if out, err := cmd.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
			return errors.New("a git address needs the program git; install it")
		} else if err != nil {
			return fmt.Errorf("git failed: %.300s", bytes.TrimSpace(out))
		}
	}
	data, err := textfile.Read(tar, maxDownload)
	if err != nil {
		return err
	}
	return c.unpack(data, path.Clean)
}
