package talaria

import (
	"context"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/tools/media"
)

// ErrNoTranscriber is wrapped by the error of [Runtime.Transcribe] when the settings name nothing that could.
var ErrNoTranscriber = media.ErrNotSetUp

// Transcribe turns speech into text. The name's ending says what kind of file it is.
func (r *Runtime) Transcribe(ctx context.Context, name string, audio []byte) (string, error) {
	text, err := r.media.Transcribe(ctx, name, audio)
	return r.mask(text), r.maskError(err)
}

// Speak turns text into speech, as a chat's voice note if asked, and returns a name for the file.
func (r *Runtime) Speak(ctx context.Context, text string, voiceNote bool) (name string, audio []byte, err error) {
	name, audio, err = r.media.Speak(ctx, text, voiceNote)
	return name, audio, r.maskError(err)
}

// look hands a picture to the session's own model, unless auxiliary.vision names another to describe it.
func (r *Runtime) look(ctx context.Context, inv core.Invocation, image core.Image, question string) (core.Output, error) {
	if own := r.settings.Auxiliary["vision"]; own.Model == "" && own.BaseURL == "" && (own.Provider == "" || own.Provider == "auto" || own.Provider == "main") {
		return core.Output{Text: "Here is the picture.", Images: []core.Image{image}}, nil
	}
	model, err := r.Auxiliary(ctx, inv.Session, "vision")
	if err != nil {
		return core.Output{}, err
	}
	asked := core.Message{Role: core.RoleUser, Parts: []core.Part{{Kind: core.PartText, Text: question}, {Kind: core.PartImage, Image: &image}}}
	reply, err := model.Generate(ctx, core.Request{System: "Answer the question about the picture, for someone who cannot see it.", Messages: []core.Message{asked}}, func(core.Delta) {})
	return core.Output{Text: reply.Text()}, err
}
