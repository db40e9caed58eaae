package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria"
)

func routes() []route {
	return slices.Concat(
		agentRoutes(),
		loginRoutes(),
		boardRoutes(),
		knowledgeRoutes(),
		exportRoutes(),
		noticeRoutes(),
		chatRoutes(),
		automationRoutes(),
		settingsRoutes(),
	)
}

func agentRoutes() []route {
	const ok, created, accepted = http.StatusOK, http.StatusCreated, http.StatusAccepted
	return []route{
		handle("GET /health", open, ok, "Say that the server is up", (*call).alive),
		handle("GET /health/ready", open, ok, "Say that it takes new work, or with 503 that it is draining or has no database", (*call).ready),
		handle("GET /v1/health", anyKey, ok, "Say that the server is up and the key is good", (*call).alive),
		handle("GET /health/detailed", scopeMetrics, ok, "Say whether the gateway is making progress", (*call).health),
		handle("GET /metrics", scopeMetrics, ok, "Give figures in Prometheus's text format", (*call).metrics),
		handle("GET /openapi.json", anyKey, ok, "Give this document", func(*call, none) (map[string]any, error) { return OpenAPI() }),
		handle("GET /v1/capabilities", anyKey, ok, "List the routes that this key may use", (*call).capabilities),
		handle("GET /v1/models", scopeChat, ok, "List the agent as a model", (*call).models),
		handle("GET /v1/skills", scopeChat, ok, "List the skills", func(c *call, _ none) (list[talaria.Skill], error) { return listOf(c.Runtime.Skills()), nil }),
		handle("GET /v1/toolsets", scopeChat, ok, "List the toolsets", func(c *call, _ none) (list[talaria.Toolset], error) { return listOf(c.Runtime.Toolsets(Source)), nil }),

		handle("POST /v1/chat/completions", scopeChat, ok, "Run a turn as a chat completion; with stream, as events", (*call).complete),
		handle("POST /v1/responses", scopeChat, ok, "Run a turn as a response; with stream, as events", (*call).respond),
		handle("GET /v1/responses/{id}", scopeChat, ok, "Read a response", (*call).readResponse),
		handle("DELETE /v1/responses/{id}", scopeChat, ok, "Forget a response; its session stays", (*call).forgetResponse),

		handle("POST /v1/runs", scopeChat, accepted, "Begin a turn, and return at once", (*call).beginRun),
		handle("GET /v1/runs/{id}", scopeChat, ok, "Read a run", (*call).readRun),
		handle("GET /v1/runs/{id}/events", scopeChat, ok, "Follow a run's events, from Last-Event-ID", (*call).followRun),
		handle("POST /v1/runs/{id}/stop", scopeChat, ok, "Stop a run", (*call).stopRun),
		handle("POST /v1/runs/{id}/approval", scopeApprove, ok, "Answer what a run waits on", (*call).answerRun),

		handle("GET /api/sessions?source&limit&offset", scopeSessions, ok, "List sessions, the newest first", (*call).listSessions),
		handle("POST /api/sessions", scopeSessions, created, "Create a session", (*call).createSession),
		handle("GET /api/sessions/search?q&limit", scopeSessions, ok, "Search every message", (*call).search),
		handle("GET /api/sessions/{id}", scopeSessions, ok, "Read a session", (*call).readSession),
		handle("PATCH /api/sessions/{id}", scopeSessions, ok, "Rename a session", (*call).renameSession),
		handle("DELETE /api/sessions/{id}", scopeSessions, ok, "Delete a session", (*call).deleteSession),
		handle("GET /api/sessions/{id}/messages?last", scopeSessions, ok, "List a session's messages", (*call).messages),
		handle("POST /api/sessions/{id}/fork", scopeSessions, created, "Copy a session", (*call).fork),
		handle("POST /api/sessions/{id}/chat", scopeSessions, ok, "Run a turn in a session", (*call).chat),
		handle("POST /api/sessions/{id}/chat/stream", scopeSessions, ok, "Run a turn in a session, as a run's events", (*call).streamChat),
		handle("GET /api/sessions/{id}/entries?last", scopeSessions, ok, "List a session's log", (*call).entries),
		handle("GET /api/sessions/{id}/events", scopeSessions, ok, "Follow a session's log as events, from Last-Event-ID", (*call).watch),

		handle("GET /api/jobs", scopeJobs, ok, "List the scheduled jobs", (*call).listJobs),
		handle("POST /api/jobs", scopeJobs, ok, "Create a job", changeJob("create")),
		handle("GET /api/jobs/{id}", scopeJobs, ok, "Read a job", (*call).readJob),
		handle("PATCH /api/jobs/{id}", scopeJobs, ok, "Change a job", changeJob("update")),
		handle("DELETE /api/jobs/{id}", scopeJobs, ok, "Remove a job", actOnJob("remove")),
		handle("POST /api/jobs/{id}/pause", scopeJobs, ok, "Pause a job", actOnJob("pause")),
		handle("POST /api/jobs/{id}/resume", scopeJobs, ok, "Resume a job", actOnJob("resume")),
		handle("POST /api/jobs/{id}/run", scopeJobs, ok, "Run a job now", actOnJob("run")),

		handle("GET /api/terminal?session", scopeAdmin, ok, "Give what a terminal's status bar shows", (*call).glance),
		handle("GET /api/terminal/words", scopeAdmin, ok, "Give a terminal's completions and history", (*call).words),
		handle("POST /api/terminal/enter", scopeAdmin, ok, "Take a typed message or command, and answer in events", (*call).enter),
		handle("POST /api/terminal/submit", scopeAdmin, ok, "Send a session an input, or have it finish its turn", (*call).submit),
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	unknown := route{pattern: "/", scope: anyKey, serve: func(c *call) error {
		return refuse(http.StatusNotFound, "not_found", "there is no %s %.200s; /v1/capabilities lists the routes", c.r.Method, c.r.URL.Path)
	}}
	for _, route := range append(routes(), unknown) {
		pattern, _, _ := strings.Cut(route.pattern, "?")
		mux.HandleFunc(pattern, s.answer(route))
	}
	s.Pages(s, mux)
	return mux
}

func (s *Server) answer(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.work, cancel)()
		defer s.answered.Add(1)
		c := &call{Server: s, ctx: ctx, w: w, r: r}
		err := c.checkOrigin()
		if err == nil && r.Method == http.MethodOptions {
			w.WriteHeader(http.StatusNoContent)
			return
		} else if err == nil {
			err = c.admit(route.scope)
		}
		if err == nil {
			err = route.serve(c)
		}
		if err != nil {
			c.fail(err)
		}
	}
}

// checkOrigin refuses what a browser sends for a page that is not listed.
func (c *call) checkOrigin() error {
	h, origin := c.w.Header(), c.r.Header.Get("Origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	switch {
	case !c.knowsHost(c.r.Host):
		return refuse(http.StatusForbidden, "unknown_host", "this server is not known as %.200s; add the name to API_SERVER_ALLOWED_HOSTS", c.r.Host)
	case origin == "" || ownOrigin(c.r):
		return nil
	case !c.knowsOrigin(origin):
		return refuse(http.StatusForbidden, "unknown_origin", "pages of %.200s may not call this server; add it to API_SERVER_CORS_ORIGINS", origin)
	}
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", c.r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Expose-Headers", "*")
	return nil
}

type list[T any] struct {
	Object string `json:"object"`
	Data   []T    `json:"data"`
}

func listOf[T any](all []T) list[T] { return list[T]{"list", append([]T{}, all...)} }

type deletion struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Deleted bool   `json:"deleted"`
}

type capabilities struct {
	Model  string   `json:"model"`
	Scopes []string `json:"scopes"`
	Routes []string `json:"routes"`
}

func (c *call) capabilities(none) (capabilities, error) {
	all := capabilities{Model: c.model, Scopes: c.client.Scopes}
	for _, route := range routes() {
		if pattern, _, _ := strings.Cut(route.pattern, "?"); route.scope == open || c.client.may(route.scope) {
			all.Routes = append(all.Routes, pattern)
		}
	}
	return all, nil
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func (c *call) models(none) (list[model], error) {
	return listOf([]model{{c.model, "model", time.Now().Unix(), "talaria"}}), nil
}
