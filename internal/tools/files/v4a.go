package files

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/textfile"
)

const maxPatchHunks = 1000

// fileOp is one file's part of a patch in the V4A format.
type fileOp struct {
	verb   string // Add, Update or Delete
	path   string
	moveTo string
	hunks  []hunk
}

type hunk struct {
	anchors  []string // lines that stand somewhere above it
	old, new []byte
	atEnd    bool
}

var (
	fileHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\*\*\* *(Add|Update|Delete|Move) File: *(\S.*?)\s*$`)
	})
	lineRanges = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-\d+(,\d+)? \+\d+(,\d+)? *@@`) })
)

func parsePatch(text string) ([]fileOp, error) {
	var ops []fileOp
	lines := strings.Split(strings.TrimRight(textfile.WithNewline(text, "\n"), "\n"), "\n")
	begun, hunks := false, 0
	for i, line := range lines {
		marker := strings.TrimRight(line, " \t")
		switch m := fileHeader().FindStringSubmatch(line); {
		case marker == "*** Begin Patch":
			begun = true
		case marker == "*** End Patch":
			begun = false
		case m != nil:
			op := fileOp{verb: m[1], path: m[2]}
			if op.verb == "Move" {
				from, to, _ := strings.Cut(op.path, "->")
				op = fileOp{verb: "Update", path: strings.TrimSpace(from), moveTo: strings.TrimSpace(to)}
			}
			ops, hunks = append(ops, op), hunks+1
		case len(ops) == 0 || !begun && strings.HasPrefix(line, "```"): // a preamble or a fence
		case line == "" && (i+1 == len(lines) || strings.HasPrefix(lines[i+1], "***") || strings.HasPrefix(lines[i+1], "@@")):
		default:
			if err := ops[len(ops)-1].add(line); err != nil {
				return nil, fmt.Errorf("line %d of the patch %w", i+1, err)
			}
		}
		if strings.HasPrefix(line, "@@") {
			hunks++
		}
	}
	switch {
	case len(ops) == 0:
		return nil, errors.New("the patch names no file. Its form is:\n" + patchFormat)
	case begun:
		return nil, errors.New(`the patch does not end with "*** End Patch", so it may be cut off; send it again`)
	case hunks > maxPatchHunks:
		return nil, fmt.Errorf("a patch takes at most %d files and hunks; split it", maxPatchHunks)
	}
	return ops, nil
}

func (op *fileOp) add(line string) error {
	if to, ok := strings.CutPrefix(line, "*** Move to:"); ok {
		op.moveTo = strings.TrimSpace(to)
		return nil
	}
	anchor, starts := strings.CutPrefix(line, "@@")
	if n := len(op.hunks); n == 0 || starts && len(op.hunks[n-1].old)+len(op.hunks[n-1].new) > 0 {
		op.hunks = append(op.hunks, hunk{})
	}
	h := &op.hunks[len(op.hunks)-1]
	if line == "" {
		line = " " // an empty context line that lost its space
	}
	content := line[1:] + "\n"
	switch {
	case starts:
		if anchor = strings.Trim(lineRanges().ReplaceAllString(strings.TrimSpace(anchor), ""), "@ \t"); anchor != "" {
			h.anchors = append(h.anchors, anchor)
		}
	case strings.TrimSpace(line) == "*** End of File":
		h.atEnd = true
	case line[0] == '+':
		h.new = append(h.new, content...)
	case line[0] == '-':
		h.old = append(h.old, content...)
	case line[0] == ' ':
		h.old, h.new = append(h.old, content...), append(h.new, content...)
	case line[0] != '\\': // "\ No newline at end of file"
		return fmt.Errorf("must start with a space, +, - or @@: %.80q", line)
	}
	return nil
}

func applyPatch(changes *changeset, args patchArgs) error {
	ops, err := parsePatch(args.Patch)
	for i := 0; i < len(ops) && err == nil; i++ {
		if err = ops[i].apply(changes); err != nil {
			err = fmt.Errorf("%s: %w", ops[i].path, err)
		}
	}
	return err
}

func (op fileOp) apply(changes *changeset) error {
	if op.verb == "Add" {
		var content []byte
		for _, h := range op.hunks {
			content = append(content, h.new...)
		}
		return create(changes, op.path, draft{text: string(content), perm: 0o666})
	}
	d, err := changes.openExisting(op.path)
	switch {
	case err != nil:
		return err
	case op.verb == "Delete":
		d.exists = false
		return nil
	case len(op.hunks) == 0 && op.moveTo == "":
		return errors.New("the patch has no lines for this file")
	}
	if d.text, err = applyHunks(d.text, op.hunks); err != nil || op.moveTo == "" {
		return err
	}
	d.exists = false
	return create(changes, op.moveTo, *d)
}

func create(changes *changeset, path string, like draft) error {
	d, err := changes.open(path)
	if err != nil {
		return err
	}
	if d.exists {
		return fmt.Errorf("%s already exists; update it, or delete it first", path)
	}
	d.exists, d.text, d.encoding, d.perm = true, like.text, like.encoding, like.perm
	return nil
}

func applyHunks(text string, hunks []hunk) (string, error) {
	// Hunks are whole lines, so an unfinished last line borrows an ending.
	newline, borrowed := textfile.Newline(text), text != "" && !strings.HasSuffix(text, "\n")
	halfEnded := strings.HasSuffix(text, "\r") // that "\r" is the file's own, and stays
	if halfEnded {
		newline = "\n"
	}
	if borrowed {
		text += newline
	}
	cursor := 0
	for i, h := range hunks {
		m, err := h.locate(text, cursor)
		if err != nil {
			return "", fmt.Errorf("hunk %d: %w", i+1, err)
		}
		replacement := m.rewrite(text, string(h.old), string(h.new))
		text, cursor = text[:m.from]+replacement+text[m.to:], m.from+len(replacement)
	}
	if halfEnded {
		text = strings.TrimSuffix(text, "\n")
	} else if borrowed {
		text, _ = cutEnding(text)
	}
	return text, nil
}

// locate looks for a hunk below the one before it, and failing that anywhere.
func (h hunk) locate(text string, cursor int) (match, error) {
	anchored := false
	for _, anchor := range h.anchors {
		for _, from := range []int{cursor, 0} {
			if i := strings.Index(text[from:], anchor); i >= 0 {
				cursor, anchored = strings.LastIndexByte(text[:from+i], '\n')+1, true
				break
			}
		}
	}
	if len(h.old) == 0 {
		switch {
		case h.atEnd || len(h.anchors) == 0:
			return match{from: len(text), to: len(text)}, nil
		case !anchored:
			return match{}, errors.New("its @@ line is not in the file; add lines of context")
		}
		below := cursor + strings.IndexByte(text[cursor:], '\n') + 1
		return match{from: below, to: below}, nil
	}
	found := find(text[cursor:], string(h.old), true)
	if found == nil {
		found, cursor, anchored = find(text, string(h.old), true), 0, false
	}
	for i := range found {
		found[i].from += cursor
		found[i].to += cursor
	}
	switch {
	case found == nil:
		return match{}, notFound(text, string(h.old), "its old text")
	case h.atEnd:
		return found[len(found)-1], nil
	case len(found) > 1 && !anchored:
		return match{}, fmt.Errorf("it fits at lines %s; add context, or an @@ line from above the right place", lineNumbers(text, found))
	}
	return found[0], nil
}
