package core

import (
	"encoding/json"
	"errors"
)

// A [Model] wraps one of these to have the conversation compacted and sent again.
var (
	ErrOverflow = errors.New("the request does not fit the model's window")
	ErrTooLarge = errors.New("the request has too many bytes")
)

// Compact is the [Op] that asks for a summary now.
type Compact struct {
	Focus string `json:"focus,omitempty"` // what the summary should dwell on
	Spare int    `json:"spare,omitempty"` // how many of the newest turns stay as they are
}

// Compaction changes what the model sees of the entries before it. It deletes nothing.
type Compaction struct {
	// Before and After are the request's estimated tokens.
	Before int `json:"before"`
	After  int `json:"after"`
	// Forced says that the provider had refused the request.
	Forced bool `json:"forced,omitempty"`
	// Detail is for people: what was done, and what went wrong.
	Detail string `json:"detail,omitempty"`

	// Tool output before the entry Cleared, and images before Blanked, leave the view.
	Cleared int64 `json:"cleared,omitempty"`
	Blanked int64 `json:"blanked,omitempty"`
	// Checkpoint is set when a summary replaces messages.
	*Checkpoint
	// Tools join those of the [Setup].
	Tools []ToolSpec `json:"tools,omitempty"`
}

// Checkpoint stands for every entry before Keep, so those need not be read again.
// The model sees Opening, a note with the three texts, Kept, and then the rest.
type Checkpoint struct {
	Keep    int64     `json:"keep"`
	Opening []Message `json:"opening,omitempty"`
	// Summary is a model's. Digest lists what came after it, when no model could be had.
	Summary string `json:"summary,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Pinned is carried word for word: the todo list, and how to fetch the originals.
	Pinned string `json:"pinned,omitempty"`
	// Kept has the user's current request.
	Kept []Message `json:"kept,omitempty"`

	Dir    string                     `json:"dir"`
	States map[string]json.RawMessage `json:"states,omitempty"` // by tool
}
