package whatsappcloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/channel"
)

const (
	day = 24 * time.Hour
	// windowLength leaves time for the parts of a letter, and for a clock that is off.
	windowLength = day - 10*time.Minute
	// Meta posts a status for up to a week.
	copyLife, maxCopies = 7 * day, 100
)

// window is the time after a person's message in which WhatsApp lets us write to them.
type window struct {
	Opened  time.Time `json:",omitzero"`
	Message string    `json:",omitempty"`
	// Nudged is when the template was tried, if it has been since they wrote.
	Nudged       time.Time `json:",omitzero"`
	NudgeFailure string    `json:",omitempty"`
}

func (w window) open() bool { return time.Since(w.Opened) < windowLength }

// sent is a copy of a message that is not known to have arrived.
type sent struct {
	Tag, Chat string
	// Window is the message that had opened it.
	Window  string
	Time    time.Time
	Content content
	Retries int
	Failure string
	// Due says that Content is to be sent. If the message is Lost, that is a notice which says so.
	Due, Lost bool
}

type records struct {
	Windows map[string]window
	Copies  []sent
}

func (r *records) find(tag string) *sent {
	if i := slices.IndexFunc(r.Copies, func(s sent) bool { return s.Tag == tag }); i >= 0 {
		return &r.Copies[i]
	}
	return nil
}

func (r *records) drop(tag string) {
	r.Copies = slices.DeleteFunc(r.Copies, func(s sent) bool { return s.Tag == tag })
}

// shut closes the window that a message was sent in, unless the person has written since.
func (r *records) shut(s sent) {
	if w := r.Windows[s.Chat]; w.Message == s.Window {
		w.Opened = time.Time{}
		r.Windows[s.Chat] = w
	}
}

// fail makes a message due again, or gives it up. Its tag is changed, so that a status counts once.
func (r *records) fail(s *sent, why string, kind error) {
	s.Tag, s.Time, s.Failure, s.Due = s.Tag+failedMark, time.Now(), why, true
	if errors.Is(kind, errWindowClosed) {
		r.shut(*s)
	} else if s.Retries++; s.Retries > maxRetries || errors.Is(kind, channel.ErrRefused) {
		s.Lost, s.Content = true, text("(A message to you was not delivered. "+why+".)")
	}
}

func (r *records) nudged(chat, failure string) {
	w := r.Windows[chat]
	w.Nudged, w.NudgeFailure = time.Now(), failure
	r.Windows[chat] = w
}

// prune keeps a message that waits to be sent again, however old.
func (r *records) prune() {
	maps.DeleteFunc(r.Windows, func(_ string, w window) bool { return !w.open() && w.Nudged.IsZero() })
	excess := len(r.Copies) - maxCopies
	r.Copies = slices.DeleteFunc(r.Copies, func(s sent) bool {
		if s.Due && !s.Lost {
			return false
		}
		excess--
		return excess >= 0 || time.Since(s.Time) > copyLife || s.Lost && !s.Due && time.Since(s.Time) > day
	})
}

// ledger keeps the records in one value, so that they can be pruned. It caches none: another process sends while the gateway is down.
type ledger struct {
	memory channel.Memory
	mu     sync.Mutex
	failed atomic.Pointer[[]string]
}

func (l *ledger) read() records {
	r := records{Windows: map[string]window{}}
	_ = json.Unmarshal([]byte(l.memory.Load("ledger")), &r) // we wrote it, or there is none
	return r
}

func (l *ledger) update(change func(*records)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.read()
	before, _ := json.Marshal(r) // it was JSON
	change(&r)
	r.prune()
	after, err := json.Marshal(r)
	if err == nil && string(after) != string(before) {
		err = l.memory.Save("ledger", string(after))
	}
	var failed []string
	for _, s := range r.Copies {
		if s.Failure != "" && len(failed) < 3 {
			fate := "came back, and waits to be sent again"
			if s.Lost {
				fate = "was not delivered"
			}
			failed = append(failed, fmt.Sprintf("a message to whatsapp_cloud:%s %s: %s", s.Chat, fate, s.Failure))
		}
	}
	l.failed.Store(&failed)
	return err
}

func (l *ledger) troubles() []string {
	if failed := l.failed.Load(); failed != nil {
		return slices.Clone(*failed)
	}
	return nil
}
