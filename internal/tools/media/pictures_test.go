package media

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
	"github.com/talaria/talaria/internal/tools/media/mediatest"
)

func TestVisionTakesAPathADataURLOrAGuardedAddress(t *testing.T) {
	m := rig(t, "")
	m.Guarded = func() *http.Client { return reply(string(mediatest.PNG())) }
	b := bench(t, m)
	for _, source := range []string{"cat.png", "file://" + b.Dir + "/cat.png", dataURL(core.Image{MIME: "image/png", Data: mediatest.PNG()}), "https://pictures.test/cat"} {
		out, err := b.Try("vision_analyze", "image_url", source, "question", "who?")
		testkit.OK(t, err)
		testkit.Equal(t, out, core.Output{Text: "image/png: who?", Untrusted: strings.HasPrefix(source, "https")})
	}
	testkit.Write(t, b.Dir, "notes.png", "words")
	for source, want := range map[string]string{"secret.png": "policy", "notes.png": "not a PNG", "ftp://pictures.test/a": "not a web address", "data:,a": "base64", "": "not a web address"} {
		testkit.Contains(t, b.Fail("vision_analyze", "image_url", source, "question", "?"), want)
	}
}

func TestCallsDeclareTheirFilesAndAreNeverRepeated(t *testing.T) {
	m, _ := hosted(t, openAI)
	b := bench(t, m)
	cat := []string{filepath.Join(b.Dir, "cat.png")}
	for i, c := range []struct {
		args  string
		reads []string
	}{
		{`{"image_url":"cat.png","question":"?"}`, cat},
		{`{"text":"hi"}`, nil},
		{`{"prompt":"a","image_url":"https://pictures.test/a","reference_image_urls":["cat.png"]}`, cat},
		{`{"prompt":"a","image_url":"cat.png"}`, cat},
	} {
		b.Args = []byte(c.args)
		effects, err := b.Tools[i].Effects(b.Invocation)
		testkit.OK(t, err)
		testkit.Equal(t, effects, core.Effects{Concurrent: true, Reads: c.reads})
	}
	testkit.Contains(t, b.Fail("image_generate", "prompt", "a", "reference_image_urls", strings.Fields(strings.Repeat("cat.png ", maxPictures+1))), "at most 9 images")
}

func TestImagesAndVideosAreMadeAndSaved(t *testing.T) {
	for generator, paths := range map[string][]string{
		openAI: {"/v1/images/generations", "/v1/images/edits", "/content"},
		fal:    {"/9b\n", "/9b/edit", "/fast\n", "/fast/image-to-video"},
	} {
		t.Run(generator, func(t *testing.T) {
			t.Parallel()
			m, server := hosted(t, generator)
			b, png := bench(t, m), string(mediatest.PNG())
			made(t, b.Call("image_generate", "prompt", "a cat", "aspect_ratio", "portrait"), "image.png", png)
			made(t, b.Call("image_generate", "prompt", "a hat", "image_url", "cat.png", "reference_image_urls", []string{"cat.png"}), "image.png", png)
			made(t, b.Call("video_generate", "prompt", "a cat", "duration", 8), "video.mp4", mediatest.Video)
			made(t, b.Call("video_generate", "prompt", "it runs", "image_url", "cat.png", "aspect_ratio", "9:16"), "video.mp4", mediatest.Video)
			testkit.Contains(t, strings.Join(server.Requests(), "\n"), paths...)
			testkit.Contains(t, b.Fail("video_generate", "prompt", "forbidden"), "moderation")
			testkit.Contains(t, b.Fail("video_generate", "prompt", "a cat", "duration", 7), "must be 4")
			testkit.Contains(t, b.Fail("image_generate", "prompt", " "), "empty")
		})
	}
}

func TestDallEGetsItsOwnSizesAndItsLinkIsFetched(t *testing.T) {
	m, _ := hosted(t, openAI)
	m.ImageGen.Model = "dall-e-3"
	made(t, bench(t, m).Call("image_generate", "prompt", "a cat"), "image.png", string(mediatest.PNG()))
}

func TestAnAddressInAReplyIsGuardedAndGetsNoKey(t *testing.T) {
	m := rig(t, "image_gen: openai", "OPENAI_API_KEY=o")
	m.Services = reply(`{"data":[{"url":"https://files.test/a"}]}`)
	m.Guarded = func() *http.Client {
		return client(func(w http.ResponseWriter, r *http.Request) {
			testkit.Equal(t, r.Header.Get("Authorization"), "")
			_, _ = w.Write([]byte("<html>"))
		})
	}
	testkit.Contains(t, bench(t, m).Fail("image_generate", "prompt", "a cat"), "not an image")

	synctest.Test(t, func(t *testing.T) {
		m := rig(t, "", "FAL_KEY=f")
		m.Services = client(func(w http.ResponseWriter, r *http.Request) {
			testkit.Equal(t, r.Host, "queue.fal.run")
			_, _ = w.Write([]byte(`{"status_url":"https://other.test/s","cancel_url":"https://other.test/c"}`))
		})
		testkit.Contains(t, bench(t, m).Fail("image_generate", "prompt", "a cat"), "its key does not go")
	})
}

func TestAJobOutlastsABusyServiceButNotTheLimit(t *testing.T) {
	m, server := hosted(t, fal)
	calls := 0
	m.Services = client(func(w http.ResponseWriter, r *http.Request) {
		if calls++; calls == 2 || calls == 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		b := bench(t, m)
		made(t, b.Call("video_generate", "prompt", "a cat"), "video.mp4", mediatest.Video)
		testkit.Contains(t, b.Fail("video_generate", "prompt", "endless"), "gave up after 1200 seconds")
	})
	requests := server.Requests()
	testkit.Equal(t, requests[len(requests)-1], "PUT /fal-ai/veo3.1/requests/job_2/cancel")
	testkit.Equal(t, len(requests) < 140, true)
}

func TestAPictureOrVideoPastTheLimitIsRefused(t *testing.T) {
	for _, generator := range []string{openAI, fal} {
		m, _ := hosted(t, generator)
		m.Services = client(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(200<<20+1)) })
		m.Guarded = func() *http.Client { return m.Services }
		b := bench(t, m)
		testkit.Contains(t, b.Fail("image_generate", "prompt", "a"), "limit of 200 MiB")
		testkit.Contains(t, b.Fail("video_generate", "prompt", "a"), "limit of 200 MiB")
		testkit.Contains(t, b.Fail("vision_analyze", "image_url", "https://pictures.test/cat", "question", "who?"), "limit of 50 MiB")
	}
}

func TestARefusalDoesNotRepeatTheKey(t *testing.T) {
	m, _ := hosted(t, openAI)
	m.ImageGen.APIKey = "wrong-one"
	testkit.Contains(t, bench(t, m).Fail("image_generate", "prompt", "a cat"), "401", "Bearer ****")
}
