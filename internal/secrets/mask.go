// Package secrets keeps known secret values out of text, and out of child processes.
package secrets

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Mark begins what stands in a secret's place.
const Mark = "[secret:"

// A shorter value would be found in ordinary text, and so would a plain word such as "postgres".
const minLength, minWord = 8, 12

// Masker replaces known values. The zero value knows none. It is safe for concurrent use.
type Masker struct {
	mu    sync.Mutex
	known atomic.Pointer[[]secret] // the longest first
}

type secret struct{ value, mask string }

// Add makes a value known, also as it looks in a URL, in JSON and in base64.
func (m *Masker) Add(name, value string) {
	if value = strings.TrimSpace(value); len(value) < minLength || len(value) < minWord && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == "" {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	known := slices.Clone(m.all())
	if slices.ContainsFunc(known, func(s secret) bool { return s.value == value }) {
		return
	}
	quoted, _ := json.Marshal(value)
	forms := []string{value, url.QueryEscape(value), string(quoted[1 : len(quoted)-1])}
	for skip := range 3 { // what comes before it shifts the groups of three
		whole := value[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	for line := range strings.Lines(value) { // a key file is read with its lines numbered
		if line = strings.TrimSpace(line); len(line) >= 20 && !strings.HasPrefix(line, "-----") {
			forms = append(forms, line)
		}
	}
	for _, form := range slices.Compact(slices.Sorted(slices.Values(forms))) {
		known = append(known, secret{form, Mark + name + "]"})
	}
	slices.SortStableFunc(known, func(a, b secret) int { return len(b.value) - len(a.value) })
	m.known.Store(&known)
}

func (m *Masker) all() []secret {
	if known := m.known.Load(); known != nil {
		return *known
	}
	return nil
}

// Text masks a whole text.
func (m *Masker) Text(text string) string {
	for _, s := range m.all() {
		text = strings.ReplaceAll(text, s.value, s.mask)
	}
	return text
}

// MarkIn returns the first mark in a text that stands for a known value, or "".
func (m *Masker) MarkIn(text string) string {
	for _, s := range m.all() {
		if strings.Contains(text, s.mask) {
			return s.mask
		}
	}
	return ""
}

// Writer masks a stream, wherever it is split. It is safe for concurrent use.
type Writer struct {
	masker *Masker
	to     io.Writer
	mu     sync.Mutex
	held   string // the end so far, which could be the start of a secret
}

// Writer returns one that passes on to another. The caller flushes it.
func (m *Masker) Writer(to io.Writer) *Writer { return &Writer{masker: m, to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.masker.all()
	if len(known) == 0 {
		return w.to.Write(p)
	}
	text := w.held + string(p)
	cut := safeEnd(text, known)
	if w.held = text[cut:]; cut == 0 {
		return len(p), nil
	}
	_, err := io.WriteString(w.to, w.masker.Text(text[:cut]))
	return len(p), err
}

// safeEnd returns how much of a text can be masked now: no secret lies across that point, or could.
func safeEnd(text string, known []secret) int {
	cut := len(text)
	for at := len(text) - 1; at >= max(cut-len(known[0].value), 0); at-- {
		if slices.ContainsFunc(known, func(s secret) bool {
			return at+len(s.value) > cut && (strings.HasPrefix(s.value, text[at:]) || strings.HasPrefix(text[at:], s.value))
		}) {
			cut = at
		}
	}
	return cut
}

// Flush passes on what is held back.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held != "" {
		_, _ = io.WriteString(w.to, w.masker.Text(w.held)) // Write would have failed too
		w.held = ""
	}
}

// Sink is a function as a writer.
type Sink func(text string)

func (s Sink) Write(p []byte) (int, error) {
	s(string(p))
	return len(p), nil
}
