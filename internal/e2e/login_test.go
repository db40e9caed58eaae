//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func tryLogin(s *served) {
	path := s.do(200, "POST /api/login/links", "").at("path")
	s.do(200, "POST /api/login", fmt.Sprintf(`{"secret": %q}`, path))
	s.do(401, "POST /api/login", fmt.Sprintf(`{"secret": %q}`, path))
	s.do(200, "POST /api/logout", "")
}

// E5
func TestALinkLogsABrowserInOnceAndAVisitorSeesOnlyTheLogin(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.ok("-z", "my private plans")
	daemon := u.start("dashboard", "--port", "0", "--no-open")
	t.Cleanup(func() { _ = daemon.Process.Kill() })
	testkit.Eventually(t, "a link", func() bool { return strings.HasSuffix(daemon.stdout.String(), "\n") })
	_, link, _ := strings.Cut(strings.TrimSpace(daemon.stdout.String()), "once: ")
	origin, token, _ := strings.Cut(link, "/login?token=")

	b := browse(t, origin).visit("/?server=http://elsewhere.test&api=http://elsewhere.test")
	b.sees("Log in to Talaria")
	b.shot("login")
	testkit.Lacks(t, b.do("page.content()"), "private plans", token, "elsewhere.test")
	b.visit(link + "&server=http://elsewhere.test").sees("my private plans")
	testkit.Equal(t, b.do("page.url()")+b.do("page.evaluate('document.cookie')"), origin+"/")
	testkit.Lacks(t, b.do("page.content()"), token, "tlr_")
	testkit.Contains(t, u.ok("api", "keys", "list"), "browser-")
	b.click("Log out")
	b.sees("Log in to Talaria")
	b.visit(link).sees("no link that still works")
	_, link, _ = strings.Cut(u.ok("dashboard", "--status"), "once: ")
	b.fill("Link or key", link)
	b.press("Enter")
	b.sees("my private plans")

	testkit.Contains(t, u.fails(1, "dashboard", "--no-open", "--port", "0"), "already")
	u.ok("dashboard", "--stop")
	testkit.Equal(t, daemon.wait().code, 0)
	testkit.Contains(t, u.fails(1, "dashboard", "--status"), "no dashboard is running")
}

func TestACookieCountsOnlyForOurOwnPages(t *testing.T) {
	s := newServed(t, obliging(), "API_SERVER_CORS_ORIGINS=http://listed.test")
	s.with("chatty", "chat").do(401, "GET /", "")
	testkit.Contains(t, s.do(200, "GET /", "").at("text"), "New chat")
	s.key = ""
	resp := s.send(200, "POST /api/login", `{"secret": "`+apiKey+`"}`)
	testkit.OK(t, resp.Body.Close())
	testkit.Contains(t, resp.Header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")
	cookie, _, _ := strings.Cut(resp.Header.Get("Set-Cookie"), ";")
	s.do(201, "POST /api/sessions", "", "Cookie", cookie, "Origin", s.url)
	s.do(401, "POST /api/sessions", "", "Cookie", cookie)
	s.do(401, "POST /api/sessions", "", "Cookie", cookie, "Origin", "http://listed.test")
	s.do(403, "POST /api/sessions", "", "Cookie", cookie, "Origin", "http://127.0.0.1:1")
	s.do(403, "POST /api/login", `{"secret": "`+apiKey+`"}`, "Origin", "null")
	s.do(401, "GET /api/sessions", "", "Cookie", cookie, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script")
	s.do(403, "GET /", "", "Cookie", cookie, "Host", "rebound.test")
	s.do(403, "GET /", "", "Cookie", cookie, "Origin", "http://other.test", "Connection", "Upgrade", "Upgrade", "websocket")
	resp = s.send(200, "GET /", "", "Cookie", cookie, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	testkit.OK(t, resp.Body.Close())
	testkit.Contains(t, resp.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
}
