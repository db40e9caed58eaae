// Package update replaces the running program with a release, and puts the previous one back.
package update

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/talaria/talaria/internal/cond"
)

const (
	checksumsFile = "checksums.txt"
	maxChecksums  = 1 << 20
	maxArchive    = 256 << 20
	maxRedirects  = 10
)

// Options are the settings under "update".
type Options struct {
	// URL is the folder that holds a release's archives and its checksums.txt.
	URL string `yaml:"url"`
}

// Release is the archive that a folder offers for this system.
type Release struct {
	Version string // such as v1.2.3
	folder  *url.URL
	file    string
	sum     string
}

// Latest returns the newest release in the folder.
func (o Options) Latest(ctx context.Context) (Release, error) {
	if o.URL == "" {
		return Release{}, errors.New(`there is nowhere to update from; name the folder that holds a release's checksums.txt with "talaria config set update.url URL"`)
	}
	folder, err := url.Parse(strings.TrimSpace(o.URL))
	if err != nil || !secure(folder) {
		return Release{}, errors.New("update.url must begin with https://, or with http:// for this machine")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var checksums bytes.Buffer
	list := folder.JoinPath(checksumsFile)
	if err := fetch(ctx, &checksums, list, maxChecksums); err != nil {
		return Release{}, fmt.Errorf("%w; check that update.url is the folder of a release", err)
	}
	r := newest(checksums.String(), runtime.GOOS, runtime.GOARCH)
	if r.Version == "" {
		return r, fmt.Errorf("%s lists no archive of Talaria for %s/%s; check that update.url is the folder of a release", list.Redacted(), runtime.GOOS, runtime.GOARCH)
	}
	r.folder = folder
	return r, nil
}

// NewerThan reports whether the release follows a version. It follows a build that has no number.
func (r Release) NewerThan(version string) bool { return semver.Compare(r.Version, version) > 0 }

// newest reads lines of "SHA256  talaria_VERSION_OS_ARCH.tar.gz".
func newest(checksums, goos, goarch string) (best Release) {
	ending := "_" + goos + "_" + goarch + cond.Pick(goos == "windows", ".zip", ".tar.gz")
	for line := range strings.Lines(checksums) {
		sum, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		file = strings.TrimLeft(file, " *")
		rest, ours := strings.CutPrefix(file, "talaria_")
		number, fits := strings.CutSuffix(rest, ending)
		if r := (Release{Version: "v" + number, file: file, sum: sum}); ours && fits && r.NewerThan(best.Version) {
			best = r
		}
	}
	return best
}

// download writes the archive, which is good only if there is no error.
func (r Release) download(ctx context.Context, to io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	hash := sha256.New()
	if err := fetch(ctx, io.MultiWriter(to, hash), r.folder.JoinPath(r.file), maxArchive); err != nil {
		return fmt.Errorf("%w; try again", err)
	}
	if !strings.EqualFold(hex.EncodeToString(hash.Sum(nil)), r.sum) {
		return fmt.Errorf("%s does not match its checksum; try again, and if it still differs, tell whoever publishes it", r.file)
	}
	return nil
}

func fetch(ctx context.Context, to io.Writer, from *url.URL, limit int64) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept-Encoding", "identity") // or a server that labels a .tar.gz as encoded would have it unzipped
	resp, err := (&http.Client{CheckRedirect: checkRedirect}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", from.Redacted(), resp.Status)
	}
	if err := copyAtMost(to, resp.Body, resp.ContentLength, limit); err != nil {
		return fmt.Errorf("cannot download %s: %w", from.Redacted(), err)
	}
	return nil
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	if !secure(req.URL) || req.URL.Scheme == "http" && via[len(via)-1].URL.Scheme == "https" {
		return errors.New("a redirect leads away from https")
	}
	return nil
}

// secure matters because the checksums come the same way as the archive.
func secure(u *url.URL) bool {
	host := u.Hostname()
	return u.Scheme == "https" || u.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// copyAtMost refuses at once what declares itself too large, and does not trust what does not.
func copyAtMost(to io.Writer, from io.Reader, declared, limit int64) error {
	if declared <= limit {
		if n, err := io.Copy(to, io.LimitReader(from, limit+1)); n <= limit {
			return err
		}
	}
	return fmt.Errorf("it is over the limit of %d MiB", limit>>20)
}
