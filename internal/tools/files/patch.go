package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/tools"
)

type patchArgs struct {
	Mode       string  `json:"mode,omitempty" enum:"replace,patch"`
	Path       string  `json:"path,omitempty"`
	OldString  string  `json:"old_string,omitempty"`
	NewString  *string `json:"new_string,omitempty"`
	ReplaceAll bool    `json:"replace_all,omitempty"`
	Patch      string  `json:"patch,omitempty"`
}

func (a patchArgs) multiFile() bool { return a.Mode == "patch" || a.Patch != "" && a.OldString == "" }

const patchFormat = "*** Begin Patch\n*** Update File: PATH\n@@ a line above\n context\n-old\n+new\n" +
	"*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch"

func (p Place) patchTool() core.Tool {
	return tools.New("patch",
		"Edit files. mode=replace (default): in path, swap old_string, which must be unique unless replace_all, for new_string. "+
			"mode=patch: change several places or files, all or none, with a patch like\n"+patchFormat,
		patchEffects, p.patch)
}

func patchEffects(inv core.Invocation, args patchArgs) (core.Effects, error) {
	if !args.multiFile() {
		return writing(inv, args.Path)
	}
	ops, err := parsePatch(args.Patch)
	if err != nil {
		return core.Effects{}, err
	}
	var names []string
	for _, op := range ops {
		if names = append(names, op.path); op.moveTo != "" {
			names = append(names, op.moveTo)
		}
	}
	return writing(inv, names...)
}

func (p Place) patch(ctx context.Context, inv core.Invocation, args patchArgs) (core.Output, error) {
	changes := changeset{inv: inv, files: p.Files(ctx, inv, "")}
	apply := replaceIn
	if args.multiFile() {
		apply = applyPatch
	}
	if err := apply(&changes, args); err != nil {
		return core.Output{}, fmt.Errorf("nothing was changed: %w", err)
	}
	return changes.save()
}

func replaceIn(changes *changeset, args patchArgs) error {
	d, err := changes.openExisting(args.Path)
	if err == nil {
		d.text, err = Replace(d.text, args.OldString, args.NewString, args.ReplaceAll)
	}
	return err
}

// Replace edits a text as the patch tool does. Its errors are for a model.
func Replace(text, old string, replacement *string, all bool) (string, error) {
	switch {
	case old == "":
		return text, errors.New("old_string is empty; give the text to replace, or use write_file for a new file")
	case replacement == nil:
		return text, errors.New(`new_string is missing; give "" to delete old_string`)
	case old == *replacement:
		return text, errors.New("old_string and new_string are the same")
	}
	found := find(text, old, false)
	switch {
	case len(found) == 0:
		return text, notFound(text, old, "old_string")
	case len(found) > 1 && !all:
		return text, fmt.Errorf("old_string occurs %d times, at lines %s; add lines around it to pick one, or set replace_all",
			len(found), lineNumbers(text, found))
	}
	var b strings.Builder
	end := 0
	for _, m := range found {
		if m.from >= end {
			b.WriteString(text[end:m.from] + m.rewrite(text, old, *replacement))
			end = m.to
		}
	}
	return b.String() + text[end:], nil
}
