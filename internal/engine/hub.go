package engine

import "sync"

// hub hands values to a session's subscribers in this process. A subscriber
// that is full misses the value, so a slow reader never stalls a driver.
type hub[T any] struct {
	mu       sync.Mutex
	sessions map[string]map[chan T]bool
}

func (h *hub[T]) subscribe(id string, size int) (values <-chan T, unsubscribe func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions == nil {
		h.sessions = map[string]map[chan T]bool{}
	}
	if h.sessions[id] == nil {
		h.sessions[id] = map[chan T]bool{}
	}
	ch := make(chan T, size)
	h.sessions[id][ch] = true
	return ch, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.sessions[id], ch); len(h.sessions[id]) == 0 {
			delete(h.sessions, id)
		}
	}
}

func (h *hub[T]) publish(id string, v T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ch := range h.sessions[id] {
		select {
		case ch <- v:
		default:
		}
	}
}
