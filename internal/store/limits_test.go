package store

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

func TestFilesPastTheSharedNumberAreLeftAndNotTakenForDeleted(t *testing.T) {
	here := tree{testkit.Write(t, t.TempDir(), "skills/a", "", "skills/b", ""), map[string]version{}, map[string]string{}}
	for i := range maxMirroredFiles - 1 {
		here.files[strconv.Itoa(i)] = version{}
	}
	info, err := os.Stat(filepath.Join(here.home, "skills"))
	here.visit("skills", info, err, nil)
	testkit.Contains(t, here.left["skills"], "up to 20000 files")

	shared := map[string]version{"skills/b": {Hash: "h"}}
	send, take := (&base{Files: maps.Clone(shared)}).plan(here, shared)
	testkit.Equal(t, append(send, take...), []string{"skills/a"})
}

func TestAVastOutputIsNotShared(t *testing.T) {
	var warning string
	s := &Store{home: t.TempDir()}
	s.Warn = func(text string) { warning = text }
	testkit.Hollow(t, s.home, "scratch/s/output-1.txt", maxSavedBytes+1)
	kept, err := s.keep(t.Context(), s.outputsOf("s")...)
	testkit.OK(t, err)
	testkit.Equal(t, kept, 0)
	testkit.Contains(t, warning, "output-1.txt is not shared", "128 MiB")
}
