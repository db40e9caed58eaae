package files

import (
	"context"
	"errors"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/textfile"
	"github.com/talaria/talaria/internal/tools"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (p Place) writeTool() core.Tool {
	return tools.New("write_file", "Create a file and its folders, or replace all its content.",
		func(inv core.Invocation, args writeArgs) (core.Effects, error) { return writing(inv, args.Path) }, p.write)
}

func (p Place) write(ctx context.Context, inv core.Invocation, args writeArgs) (core.Output, error) {
	if strings.HasSuffix(args.Path, "/") {
		return core.Output{}, errors.New("the path names a folder; add the file's name")
	}
	changes := changeset{inv: inv, files: p.Files(ctx, inv, "")}
	d, err := changes.open(args.Path)
	if err != nil {
		return core.Output{}, err
	}
	// read_file shows no line endings or encoding, so the model cannot repeat them.
	if !strings.Contains(args.Content, "\r") {
		args.Content = textfile.WithNewline(args.Content, textfile.Newline(d.text))
	}
	if textfile.IsBinary(d.before) {
		d.encoding = textfile.UTF8
	}
	d.text, d.exists = args.Content, true
	return changes.save()
}
