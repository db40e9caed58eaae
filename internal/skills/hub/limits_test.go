package hub

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAVastSourceIsRefused(t *testing.T) {
	testkit.Fails(t, new(collector).add(archive.File{Name: "a", Size: maxUnpacked + 1}), "200 MiB")
	testkit.Fails(t, (&collector{count: maxFiles}).add(archive.File{Name: "a"}), "50000 files")
	testkit.Fails(t, new(collector).folder(testkit.Hollow(t, t.TempDir(), "a.zip", maxDownload+1)), "200 MiB")

	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/declared.zip" {
			w.Header().Set("Content-Length", fmt.Sprint(maxDownload+1))
			return
		}
		for chunk := make([]byte, 1<<20); r.Context().Err() == nil; {
			_, _ = w.Write(chunk)
		}
	}))
	defer site.Close()
	h := Hub{Library: skills.Library{Getenv: func(string) string { return "" }}, HTTP: site.Client()}
	for _, path := range []string{"/declared.zip", "/endless.zip"} {
		_, err := h.Fetch(t.Context(), site.URL+path)
		testkit.Fails(t, err, "200 MiB")
	}
}

func TestAVastSkillIsRefused(t *testing.T) {
	dir := testkit.Write(t, t.TempDir(), skills.Main, "---\nname: a\ndescription: A.\n---\n"+strings.Repeat("x", skills.MaxFile))
	_, err := Hub{}.Fetch(t.Context(), dir)
	testkit.Fails(t, err, "SKILL.md is over the limit of 1 MiB")
	_, err = new(Shelf).Put(Package{Files: tree{"a": {Data: make([]byte, maxShelvedBytes)}, "b": {Data: []byte("b")}}})
	testkit.Fails(t, err, "16 MiB")
}
