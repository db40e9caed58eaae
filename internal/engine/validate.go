package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
)

// Limits on one input.
const (
	MaxTextBytes  = 4 << 20
	MaxImages     = 20
	maxImageBytes = 20 << 20
	maxKeyBytes   = 512
)

func validate(in core.Input) error {
	var text string
	switch op := in.Op.(type) {
	case core.Cancel, core.Rewind:
	case core.Compact:
		text = op.Focus
	case core.Goal:
		if text = op.Text; text == "" && op.State != core.GoalActive && op.State != core.GoalPaused && op.State != core.GoalCleared {
			return errors.New("a goal needs a text, or the state active, paused or cleared")
		}
	case core.Switch:
		text = op.Model + op.Effort + op.Manner
	case core.Reply:
		if text = op.Text; op.Scope != core.Once && op.Scope != core.ForSession && op.Scope != core.Always {
			return fmt.Errorf("unknown scope %q; use session or always, or leave it out", op.Scope)
		}
	case core.Say:
		if err := validateSay(op); err != nil {
			return err
		}
		text = op.Text + op.Note
	default:
		return fmt.Errorf("an input's Op must be a value of one of the Op types in core, not %T", op)
	}
	switch {
	case len(text) > MaxTextBytes:
		return fmt.Errorf("the message is over the limit of %d MiB; save it to a file and name the file instead", MaxTextBytes>>20)
	case len(in.Key) > maxKeyBytes:
		return fmt.Errorf("the input's key is over the limit of %d bytes", maxKeyBytes)
	}
	return nil
}

func validateSay(say core.Say) error {
	for _, image := range say.Images {
		if len(image.Data) == 0 || len(image.Data) > maxImageBytes {
			return fmt.Errorf("an image must have between 1 byte and %d MiB", maxImageBytes>>20)
		}
	}
	switch {
	case strings.TrimSpace(say.Text) == "" && len(say.Images) == 0:
		return errors.New("the message is empty")
	case len(say.Images) > MaxImages:
		return fmt.Errorf("a message takes at most %d images; send the rest in another", MaxImages)
	case say.Mode != core.Follow && say.Mode != core.Queue && say.Mode != core.Steer && say.Mode != core.Interrupt:
		return fmt.Errorf("unknown mode %q; use queue, steer or interrupt", say.Mode)
	}
	return nil
}
