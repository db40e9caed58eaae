package batch

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/talaria/talaria/internal/testkit"
	"github.com/talaria/talaria/internal/textfile"
)

func read(t *testing.T, data []byte) (all []sample) {
	for s, err := range samples(bytes.NewReader(data)) {
		testkit.OK(t, err)
		all = append(all, s)
	}
	return all
}

func TestADatasetReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []sample{{index: 0, line: 1, prompt: "café"}, {index: 1, line: 3, prompt: "b", image: "i", cwd: "/c"}}
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		for _, enc := range []textfile.Encoding{textfile.UTF8, textfile.UTF8BOM, textfile.UTF16LE, textfile.UTF16BE, textfile.Windows1252} {
			data, err := enc.Encode(` {"prompt": "café", "extra": 1} ` + newline + "\t" + newline + `{"prompt": "b", "docker_image": "i", "cwd": "/c"}`)
			testkit.OK(t, err)
			testkit.Equal(t, read(t, data), want)
		}
	}
}

func TestABadLineSaysWhyAndSparesTheNext(t *testing.T) {
	for line, why := range map[string]string{
		`{"prompt": "a`: "not JSON",
		`["a"]`:         "JSON array",
		`{"prompt": 3}`: `"prompt" must be a string`,
		`{"text": "a"}`: "no prompt",
		`{"prompt": "a", "image": "--privileged"}`: "not an image",
		"{\x00}\x00":                                        "UTF-8",
		strings.Repeat(" ", maxLineBytes) + "{}":            "4 MiB",
		fmt.Sprintf(`{"prompt": "a", "cwd": "%01025d"}`, 0): "1024 bytes",
	} {
		all := read(t, []byte(line+"\n"+`{"prompt": "next"}`))
		testkit.Fails(t, all[0].problem, why)
		testkit.Equal(t, all[1:], []sample{{index: 1, line: 2, prompt: "next"}})
	}
}

func TestASampleTooManyIsRefusedUnlessItIsLeftOut(t *testing.T) {
	dataset, err := os.Open(filepath.Join(testkit.Write(t, t.TempDir(), "prompts", strings.Repeat(`{"prompt": "a"}`+"\n", 3)), "prompts"))
	testkit.OK(t, err)
	defer dataset.Close()
	r := &run{dataset: dataset, limit: 2}
	testkit.Fails(t, r.survey(), "limit of 2 samples")
	r.MaxSamples = 2
	testkit.OK(t, r.survey())
}

func FuzzSamples(f *testing.F) {
	for _, seed := range []string{`{"prompt": "a", "image": "b"}` + "\r\n\n[", "\xff\xfe{\x00}\x00\n", "\xef\xbb\xbf{\"prompt\": \"\xe9\"}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		line := 0
		for i, s := range read(t, data) {
			if s.index != i || s.line <= line {
				t.Fatalf("sample %d is out of order: %+v", i, s)
			} else if line = s.line; s.problem != nil {
				continue
			}
			if strings.TrimSpace(s.prompt) == "" || !utf8.ValidString(s.prompt) {
				t.Fatalf("the prompt %q was accepted", s.prompt)
			}
			again, _ := parse(encode(map[string]string{"prompt": s.prompt, "image": s.image, "cwd": s.cwd}, ""))
			testkit.Equal(t, again.digest(), s.digest())
		}
	})
}
