package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/images"
	"github.com/talaria/talaria/internal/tools"
)

const (
	defaultLines = 500
	maxLines     = 2000
	// footerRoom is kept free in a result for the line on how to go on.
	footerRoom = 250
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"First line, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"Lines; default 500"`
	Column int    `json:"column,omitempty"`
}

func (p Place) readTool() core.Tool {
	return tools.New("read_file", "Read a text file as LINE|text, or look at an image.",
		func(inv core.Invocation, args readArgs) (core.Effects, error) { return reading(inv, args.Path) }, p.read)
}

func (p Place) read(ctx context.Context, inv core.Invocation, args readArgs) (core.Output, error) {
	path := tools.Path(inv, args.Path)
	files := p.Files(ctx, inv, path)
	info, err := files.Stat(path)
	if err != nil {
		return core.Output{}, explain(files, err, path)
	} else if info.IsDir() {
		return core.Output{}, fmt.Errorf("%s is a folder; list it with search_files, target=files, pattern=*", path)
	}
	first, limit := max(args.Offset, 1), min(cmp.Or(max(args.Limit, 0), defaultLines), maxLines)
	room := max(inv.Budget-footerRoom, footerRoom)
	var b strings.Builder
	last, total := first-1, 0
	err = eachLine(ctx, files, path, info.Size(), nil, func(n int, line []byte) error {
		if total = n; n != last+1 || n-first >= limit {
			return nil
		}
		text := excerpt(line, n, 0, min(shownLineBytes, room))
		if n == first && args.Column > 1 {
			text = excerpt(line, n, args.Column-1, room)
		}
		if n == first || b.Len()+len(text) < room {
			fmt.Fprintf(&b, "%d|%s\n", n, text)
			last = n
		}
		return nil
	})
	switch {
	case errors.Is(err, errBinary):
		return readImage(files, path)
	case err != nil:
		return core.Output{}, err
	case total == 0:
		b.WriteString("[The file is empty.]")
	case first > total:
		return core.Output{}, fmt.Errorf("the file has only %d lines; use a smaller offset", total)
	case last < total:
		fmt.Fprintf(&b, "[Lines %d-%d of %d. Go on with offset=%d.]", first, last, total, last+1)
	}
	return core.Output{Text: strings.TrimSuffix(b.String(), "\n")}, nil
}

func readImage(files backend.Files, path string) (core.Output, error) {
	var image core.Image
	data, _, err := readAll(files, path, images.MaxFileBytes)
	if err == nil {
		image, err = images.Fit(data)
	}
	if err != nil {
		return core.Output{}, fmt.Errorf("this binary file cannot be shown (%w), or inspect it with terminal", err)
	}
	return core.Output{Text: "The image " + path + " is attached.", Images: []core.Image{image}}, nil
}
