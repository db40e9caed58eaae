package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// call is one request on its way through.
type call struct {
	*Server
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	client client
	body   []byte
	// admitted is when its key was last checked again.
	admitted time.Time
	// streaming says that the answer has begun.
	streaming bool
}

// failure is an error in OpenAI's form.
type failure struct {
	status  int
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    string `json:"code"`
}

type errorBody struct {
	Error *failure `json:"error"`
}

func (f *failure) Error() string { return f.Message }

func refuse(status int, code, format string, args ...any) error {
	return &failure{status, fmt.Sprintf(format, args...), cond.Pick(status >= 500, "server_error", "invalid_request_error"), code}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid_request", format, args...)
}

func (c *call) explain(err error) *failure {
	if _, ours := errors.AsType[*failure](err); !ours {
		switch {
		case errors.Is(err, talaria.ErrNoSession):
			err = refuse(http.StatusNotFound, "not_found", "%v", err)
		case c.work.Err() != nil:
			err = refuse(http.StatusServiceUnavailable, "stopping", "the gateway is stopping; a turn that it accepted goes on at its next start")
		case errors.Is(err, store.ErrUnreachable):
			c.w.Header().Set("Retry-After", "2")
			err = refuse(http.StatusServiceUnavailable, "database_unavailable", "%v", err)
		default:
			err = refuse(http.StatusInternalServerError, "internal_error", "%v", err)
		}
	}
	f, _ := errors.AsType[*failure](err)
	return &failure{f.status, c.Runtime.Mask(f.Message), f.Type, f.Code}
}

func (c *call) fail(err error) {
	if f := c.explain(err); c.streaming {
		_ = c.send("", "error", errorBody{f}) // nothing more can be done
	} else {
		c.reply(f.status, errorBody{f})
	}
}

func (c *call) reply(status int, value any) {
	c.w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(patience)) // the standard server has deadlines
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(value) // the client has gone
}

func (c *call) decode(into any) (err error) {
	tooBig := refuse(http.StatusRequestEntityTooLarge, "body_too_large", "the body is over the limit of %d MiB; send less history, or smaller images", maxBodyBytes>>20)
	if c.r.ContentLength > maxBodyBytes {
		return tooBig
	}
	c.body, err = io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if _, big := errors.AsType[*http.MaxBytesError](err); big {
		return tooBig
	} else if err != nil {
		return invalid("the body did not arrive: %v", err)
	}
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Time{}) // or a long turn would look like a hang-up
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	err = json.Unmarshal([]byte(textfile.Clean(c.body)), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%s cannot be a JSON %s; /openapi.json has its form", cmp.Or(wrong.Field, "the body"), wrong.Value)
	} else if _, ours := errors.AsType[*failure](err); err != nil && !ours {
		return invalid("the body is not valid JSON: %v", err)
	}
	return err
}

// number reads one from the query.
func (c *call) number(name string, usual, most int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(c.r.URL.Query().Get(name), fmt.Sprint(usual)))
	if err != nil || n < 0 || n > most {
		return 0, invalid("%s is a number from 0 to %d", name, most)
	}
	return n, nil
}

// none is the body of a request that has none, and of an answer that is not JSON.
type none struct{}

// route is a handler, with what the OpenAPI document says of it.
type route struct {
	// pattern is as for [http.ServeMux], but may end in the names of its query: "GET /a?b&c".
	pattern, scope, summary string
	status                  int
	in, out                 reflect.Type
	serve                   func(*call) error
}

func handle[In, Out any](pattern, scope string, status int, summary string, handler func(*call, In) (Out, error)) route {
	return route{pattern, scope, summary, status, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(c *call) error {
		var in In
		if err := c.decode(&in); err != nil {
			return err
		}
		out, err := handler(c, in)
		if err == nil && !c.streaming {
			c.reply(status, out)
		}
		return err
	}}
}
