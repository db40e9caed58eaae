//go:build unix

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// publish serves release 99.0.0, whose program is a script. A nil send sends the archive as it is.
func publish(t *testing.T, script string, send func(w http.ResponseWriter, r *http.Request, archive []byte)) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	script = "#!/bin/sh\n" + script
	testkit.OK(t, files.WriteHeader(&tar.Header{Name: "talaria", Size: int64(len(script))}))
	fmt.Fprint(files, script)
	testkit.OK(t, files.Close())
	testkit.OK(t, zipped.Close())
	name := "talaria_99.0.0_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
	mux := http.NewServeMux()
	mux.HandleFunc("/checksums.txt", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
	})
	mux.HandleFunc("/"+name, func(w http.ResponseWriter, r *http.Request) {
		if send != nil {
			send(w, r, archive.Bytes())
		} else {
			_, _ = w.Write(archive.Bytes())
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// D23
func TestAFailedUpdateLeavesTheOldVersionRunning(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder())
	program := filepath.Join(u.work, "talaria")
	kept := filepath.Join(u.work, ".talaria-update")
	// A copy written by this process could be busy: the other tests' forks inherit its descriptor.
	testkit.OK(t, exec.CommandContext(t.Context(), "cp", binary, program).Run())
	start := func(path string, args ...string) *process {
		p := u.command(args...)
		p.Path = path
		testkit.OK(t, p.Start())
		return p
	}
	old := u.ok("version")
	refused := func(says string, args ...string) {
		t.Helper()
		r := start(program, append([]string{"update"}, args...)...).wait()
		testkit.Contains(t, r.stderr, says)
		testkit.Equal(t, r.code, 1)
		testkit.Equal(t, start(program, "version").wait().stdout, old)
	}
	const good = "echo talaria version v99.0.0"

	refused("talaria config set update.url")
	refused("nothing to go back to", "--rollback")
	refused("does not run here", "--url", publish(t, "exit 1", nil))
	refused("holds v1.0.0", "--url", publish(t, "echo talaria version v1.0.0", nil))
	for says, send := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"does not match its checksum": func(w http.ResponseWriter, _ *http.Request, archive []byte) { fmt.Fprintf(w, "%s\x00", archive) },
		"unexpected EOF":              func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.Header().Set("Content-Length", "100") },
		"over the limit":              func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.Header().Set("Content-Length", "300000000") },
	} {
		refused(says, "--url", publish(t, good, send))
	}

	u.configure("update: {url: " + publish(t, good, nil) + "}")
	asked := make(chan struct{}, 1)
	stalled := start(program, "update", "--url", publish(t, good, func(_ http.ResponseWriter, r *http.Request, _ []byte) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	testkit.Eventually(t, "the download", func() bool { return len(asked) > 0 })
	refused("another update")
	testkit.OK(t, stalled.Process.Kill())
	stalled.wait()
	testkit.Contains(t, start(program, "update", "--check").wait().stdout, "v99.0.0 is out")
	testkit.Equal(t, start(program, "version").wait().stdout, old)

	r := start(program, "update", "--backup", "-y").wait()
	testkit.Contains(t, r.stdout+r.stderr, "with v99.0.0", "before-update.zip")
	testkit.Equal(t, start(program, "version").wait().stdout, "talaria version v99.0.0\n")
	testkit.Equal(t, start(filepath.Join(kept, "previous"), "version").wait().stdout, old)
	left, err := os.ReadDir(kept)
	testkit.OK(t, err)
	testkit.Equal(t, fmt.Sprint(left), "[- lock - previous]")
}
