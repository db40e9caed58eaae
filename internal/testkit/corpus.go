package testkit

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
)

// Corpus makes up sessions from real English and code: the comments and the source
// of the Go installation.
type Corpus struct {
	// Bytes counts the text of the messages so far.
	Bytes int

	files       []string
	prose, code string
	random      *rand.Rand
}

// LoadCorpus returns a corpus that gives the same sessions each time.
func LoadCorpus(ctx context.Context) (*Corpus, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	c := &Corpus{random: rand.New(rand.NewPCG(1, 1))}
	err = filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src")+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") {
			if info, err := entry.Info(); err == nil && info.Size() < 200_000 { // larger ones are generated tables
				c.files = append(c.files, path)
			}
		}
		return err
	})
	c.random.Shuffle(len(c.files), func(i, j int) { c.files[i], c.files[j] = c.files[j], c.files[i] })
	return c, err
}

// take returns about so many bytes, on average.
func (c *Corpus) take(from *string, mean float64) string {
	n := 20 + int(c.random.ExpFloat64()*mean)
	for len(*from) < n {
		source := Read(c.files[0])
		c.files, c.code = append(c.files[1:], c.files[0]), c.code[max(len(c.code)-1<<16, 0):]+source
		var prose strings.Builder
		for line := range strings.Lines(source) {
			if comment, ok := strings.CutPrefix(strings.TrimSpace(line), "// "); ok {
				prose.WriteString(comment + " ")
			}
		}
		c.prose = c.prose[max(len(c.prose)-1<<16, 0):] + prose.String()
	}
	text := strings.ToValidUTF8((*from)[:n], "")
	*from, c.Bytes = (*from)[n:], c.Bytes+len(text)
	return text
}

// Session returns a log with that many messages, results included. Each turn has a
// request, a call, its result and a reply.
func (c *Corpus) Session(messages int) []core.Entry {
	bodies := []core.Body{core.Setup{Source: "cli", System: strings.Repeat("The prompt. ", 500)}}
	usage := core.Usage{Input: 12_345, CacheRead: 12_000, Output: 123, Cost: 0.012345}
	for range messages / 4 {
		id := fmt.Sprintf("call_%016x", c.random.Uint64())
		args, _ := json.Marshal(map[string]string{"command": c.take(&c.code, 80)})
		bodies = append(bodies,
			core.Message{Role: core.RoleUser, Key: id[5:], From: core.Speaker{ID: "cli", Attended: true}, Parts: []core.Part{
				{Kind: core.PartText, Text: c.take(&c.prose, 150)}, {Kind: core.PartNote, Text: "Sent Friday 2026-12-25 12:00 UTC."},
			}},
			core.Message{Role: core.RoleAssistant, Model: "anthropic/claude", Usage: usage, Parts: []core.Part{
				{Kind: core.PartCall, Call: &core.Call{ID: id, Name: "terminal", Args: string(args)}},
			}},
			core.Started{Call: id},
			core.Result{Call: id, Status: core.StatusOK, Output: core.Output{Text: c.take(&c.code, 1500)}},
			core.Message{Role: core.RoleAssistant, Model: "anthropic/claude", Usage: usage, Parts: []core.Part{{Kind: core.PartText, Text: c.take(&c.prose, 500)}}},
			core.End{Reason: core.EndDone})
	}
	log := make([]core.Entry, len(bodies))
	for i, body := range bodies {
		log[i] = core.Entry{Seq: int64(i + 1), Parent: int64(i), Time: time.Now(), Body: body}
	}
	return log
}
