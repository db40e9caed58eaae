package llmtest

import (
	"context"
	"io"
	"net/http"
	"sync"
)

// New returns a server that does not listen. It is reached as an
// [http.RoundTripper], under any host name and inside a synctest bubble.
func New(script Script) *Server { return &Server{script: script} }

// RoundTrip implements [http.RoundTripper].
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	body, pipe := io.Pipe()
	w := &pipedResponse{PipeWriter: pipe, resp: http.Response{Header: http.Header{}, Body: body, Request: r}, begun: make(chan struct{})}
	go func() {
		defer context.AfterFunc(r.Context(), func() { pipe.CloseWithError(r.Context().Err()) })()
		s.ServeHTTP(w, r)
		w.WriteHeader(http.StatusOK)
		pipe.CloseWithError(r.Context().Err())
	}()
	<-w.begun
	return &w.resp, nil
}

type pipedResponse struct {
	*io.PipeWriter
	resp  http.Response
	once  sync.Once
	begun chan struct{}
}

func (w *pipedResponse) Header() http.Header { return w.resp.Header }

func (w *pipedResponse) WriteHeader(status int) {
	w.once.Do(func() {
		w.resp.StatusCode = status
		close(w.begun)
	})
}

func (w *pipedResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}
