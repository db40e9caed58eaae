//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// within refuses what does not fit a window, as a provider does.
func within(window int, refusals *atomic.Int32, script llmtest.Script) llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		if r.InputTokens() > window {
			refusals.Add(1)
			return refusal(400, "prompt is too long")
		}
		return script(r)
	}
}

var (
	pageNumber = regexp.MustCompile(`page (\d+) begins`)
	foundAt    = regexp.MustCompile(`> #(\d+) result`)
)

func writePages(u *user, n, lines int) {
	for i := 1; i <= n; i++ {
		page := fmt.Sprintf("page %d begins\n", i) + strings.Repeat(fmt.Sprintf("Nothing of note is written on this line of sheet %d.\n", i), lines)
		if i == 3 {
			page += "The vault combination is 8841-heron.\n"
		}
		testkit.Write(u.t, u.work, fmt.Sprint("p", i), page)
	}
}

// reader reads one page after another, then looks for the combination with the
// given tool. It knows only its last result.
func reader(pages int, tool string) llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		last := r.Last().Text
		page, hit := pageNumber.FindStringSubmatch(last), foundAt.FindStringSubmatch(last)
		n := 0
		if page != nil {
			n, _ = strconv.Atoi(page[1])
		}
		switch {
		case r.Last().Role == "user" && slices.Contains(r.Tools, "todo"):
			return call("todo", "todos", []map[string]string{{"id": "a", "content": "Read every page, in order", "status": "in_progress"}})
		case hit != nil:
			return call(tool, "around_message_id", hit[1])
		case strings.HasPrefix(last, "#"):
			return text(regexp.MustCompile(`\d+-heron`).FindString(last))
		case n == pages:
			return call(tool, "query", "vault combination")
		}
		reply := call("read_file", "path", fmt.Sprint("p", n+1))
		reply.Reasoning = "On to the next."
		return reply
	}
}

// A2, D7, D8
func TestTaskOf500StepsEndsRightAtAnyWindowEvenWithNoSummaries(t *testing.T) {
	t.Parallel()
	const request = "Read all 500 pages — «every» one — and tell me the combination."
	for i, c := range []struct {
		window, lines int
		down          bool
	}{{16_000, 30, false}, {16_000, 30, true}, {128_000, 100, false}, {128_000, 100, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			var refused atomic.Int32
			u := newUser(t, llmtest.Formats[(i+1)%3], within(c.window, &refused, reader(500, "session_search")))
			u.ok("config", "set", "model.context_length", fmt.Sprint(c.window))
			u.configure("agent: {max_turns: 600, api_max_retries: 0}\ncompression: {threshold: 0.25}")
			summaries := u.helper("compression", 16_000, within(16_000, &refused, func(llmtest.Request) llmtest.Reply {
				if c.down {
					return refusal(503, "down")
				}
				return text("## Goal\nThe state so far.")
			}))
			writePages(u, 500, c.lines)

			r := u.run("-z", request)
			testkit.Equal(t, r.stdout, "8841-heron\n")
			testkit.Equal(t, refused.Load(), 0)
			requests, last := u.server.Requests(), said(u.lastRequest())
			testkit.Equal(t, len(requests), 504)
			testkit.Contains(t, last, request, "[in_progress] a: Read every page, in order", "Nothing was deleted: session_search")
			testkit.Lacks(t, said(requests[500]), "8841-heron")
			if c.down {
				testkit.Contains(t, r.stderr, "No summary could be had", "503")
				testkit.Contains(t, last, "call: read_file")
			} else {
				testkit.Contains(t, last, "The state so far.")
				testkit.Contains(t, said(summaries.Requests()[len(summaries.Requests())-1]), "<record>\n## Goal")
				testkit.Contains(t, u.ok("insights"), "compression")
			}
			id, broken := u.latest(), 0
			for i := range requests[1:] {
				if llmtest.Extends(requests[i:i+2]) != nil {
					broken++
				}
			}
			testkit.Equal(t, broken, strings.Count(r.stderr, "tokens are now"))
			for _, step := range []int{1, 250, 504} {
				testkit.Equal(t, u.ok("sessions", "request", id, "--step", fmt.Sprint(step)) == string(requests[step-1].Body)+"\n", true)
			}
		})
	}
}

// A25
func TestOverflowIsCompactedWhenTheWindowIsSmallerThanThought(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		var refused atomic.Int32
		u := newUser(t, format, within(6000, &refused, reader(20, "recall")))
		u.helper("compression", 128_000, within(1500, &refused, inOrder(text("The state."))))
		writePages(u, 20, 40)
		testkit.Equal(t, u.ok("-t", "file", "-z", "read on"), "8841-heron\n")
		if refused.Load() == 0 {
			t.Error("nothing overflowed")
		}
	})
}

// A25
func TestEndlessOverflowEndsTheTurn(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(shell("seq 9000"), shell("seq 9001"), refusal(400, "maximum context length")))
	testkit.Contains(t, u.fails(1, "-z", "go"), "does not fit the model's window")
	steps := slices.DeleteFunc(u.server.Requests(), func(r llmtest.Request) bool { return r.Tools == nil })
	if len(steps) < 4 || len(steps) > 7 {
		t.Errorf("%d requests; want two, and then two to five refused ones", len(steps))
	}
}

// A37
func TestTooManyBytesDropsOldImagesBeforeAnyText(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Anthropic, func(r llmtest.Request) llmtest.Reply {
		images := 0
		for _, m := range r.Messages {
			images += m.Images
		}
		switch n := len(r.Results()); {
		case images > 2:
			return refusal(413, "Request exceeds the maximum allowed number of bytes")
		case n < 3:
			return call("read_file", "path", "shot.png", "limit", n+1)
		case n == 3:
			return call("session_search", "around_message_id", 5)
		}
		return text(fmt.Sprint(images, " images"))
	})
	var shot bytes.Buffer
	testkit.OK(t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 10_000, 800))))
	testkit.Write(t, u.work, "shot.png", shot.String())
	r := u.run("-z", "look")
	testkit.Equal(t, r.stdout, "2 images\n")
	testkit.Contains(t, r.stderr, "left out old images")
	testkit.Contains(t, u.lastRequest().Results()[0], "An image is left out. Message 5 has it.")
	testkit.Lacks(t, r.stderr, "summarising")
}

// D9
func TestUselessCompactionIsGivenUp(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(shell("echo 1"), shell("echo 2"), shell("echo 3"), text("Done.")))
	u.ok("config", "set", "model.context_length", "2000")
	compactions := entries[core.Compaction](u, "-t", "terminal,file", "-z", strings.Repeat("word ", 700))
	testkit.Equal(t, len(compactions), 2)
	testkit.Contains(t, compactions[1].Detail, "twice freed under 1%")
	testkit.Equal(t, len(u.server.Requests()), 4)
}

func TestMessageLargerThanTheWindowIsShortenedAndCanBePaged(t *testing.T) {
	t.Parallel()
	var refused atomic.Int32
	u := newUser(t, llmtest.Chat, within(16_000, &refused, inOrder(call("session_search", "around_message_id", 2, "offset", 99_000), text("Read."))))
	u.ok("config", "set", "model.context_length", "16000")
	r := u.pipe(strings.Repeat("line\n", 20_000)+"the middle\n"+strings.Repeat("line\n", 20_000), "-z", "review this")
	testkit.Equal(t, []any{r.stdout, refused.Load()}, []any{"Read.\n", int32(0)})
	testkit.Contains(t, r.stderr, "shortened the newest to fit")
	testkit.Contains(t, u.lastRequest().Last().Text, "the middle", "Go on with offset=")
	testkit.Contains(t, said(u.lastRequest()), "review this", "Message 2 has all of it")
}

// D8
func TestCompressAfterAFinishedTaskStartsNoTurn(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	summaries := u.helper("compression", 16_000, inOrder(text("What went before.")))
	u.ok("-z", "one")
	testkit.Contains(t, u.run("-c", "-z", "/compress").stderr, "nothing to compact")
	for _, word := range []string{"two", "three", "four", "five"} {
		u.ok("-c", "-z", word)
	}
	testkit.Contains(t, u.run("-c", "-z", "/compress the numbers").stderr, "compacted 5 messages")
	testkit.Contains(t, summaries.Requests()[0].System, "the numbers")
	testkit.Equal(t, u.ok("-c", "-Q"), "echo five\n")
	testkit.Equal(t, len(u.server.Requests()), 5)

	u.ok("-c", "-z", "six")
	testkit.Contains(t, said(u.lastRequest()), "echo one", "What went before.", "five", "echo five")
	testkit.Lacks(t, said(u.lastRequest()), "three")
	u.ok("-c", "-z", "/undo")
	u.ok("-c", "-z", "/undo")
	u.ok("-c", "-z", "again")
	testkit.Contains(t, said(u.lastRequest()), "echo three")

	u.ok("-c", "-z", "/compress here 2")
	u.ok("-c", "-z", "last")
	testkit.Contains(t, said(u.lastRequest()), "echo four", "echo again")
	testkit.Lacks(t, said(u.lastRequest()), "three")
}

func TestChatThatGrewWhileIdleIsCompactedBeforeItsNextRequest(t *testing.T) {
	t.Parallel()
	var refused atomic.Int32
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if r.Model == "small" {
			return within(16_000, &refused, inOrder(text("Small.")))(r)
		}
		return text(strings.Repeat("A long reply. ", 1500))
	})
	u.configure("model_aliases:\n  small: {model: small, context_length: 16000}")
	u.ok("-z", "one")
	for range 4 {
		u.ok("-c", "-z", "more")
	}
	testkit.Equal(t, u.ok("-c", "-m", "small", "-z", "and now?"), "Small.\n")
	testkit.Equal(t, refused.Load(), 0)
	parts := slices.DeleteFunc(u.server.Requests(), func(r llmtest.Request) bool { return r.Tools != nil })
	if len(parts) < 3 {
		t.Errorf("the middle was summarised in %d parts", len(parts))
	}
}

// A25
func TestOverflowOnARealLlamaServer(t *testing.T) {
	t.Parallel()
	url := startLlama(t, 16384)
	for _, format := range llmtest.Formats {
		u := bareUser(t)
		// The window is misstated, so that it is the server which notices.
		testkit.Write(t, u.home, "config.yaml", "model: {default: tiny, base_url: "+url+", api_key: test, context_length: 200000, api_mode: "+format+"}\n")
		long := strings.Repeat("Some words. ", 400)
		u.ok("-t", "file", "-z", "the first fact is 8841-heron")
		var forced bool
		for range 4 {
			for _, c := range entries[core.Compaction](u, "-c", "-z", long) {
				forced = forced || c.Forced && c.Checkpoint != nil && c.Summary == tinyAnswer
			}
		}
		testkit.Equal(t, forced, true)
		testkit.Equal(t, u.ok("-c", "-Q"), tinyAnswer+"\n")
	}
}
