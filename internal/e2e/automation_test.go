//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/mcp/mcptest"
	"github.com/talaria/talaria/internal/testkit"
)

const automationHostile = "<img src=x onerror=alert(1)>"

func TestAJobIsMadeAndRunInTheBrowserAndSoArePairingsAndServers(t *testing.T) {
	tools := mcptest.Start(12)
	t.Cleanup(tools.Close) // after the gateway, which holds a connection
	s := newServed(t, obliging(), "WEBHOOK_ENABLED=true", "WEBHOOK_HOST=127.0.0.1", "WEBHOOK_PORT="+testkit.FreePort())
	s.settingsHeld()
	b := s.tab().visit("/automation")
	b.sees("No jobs yet")
	b.shot("automation-empty")
	b.click("New job")
	b.fill("What to do", "say **Three** things happened "+automationHostile)
	b.fill("When", "whenever")
	b.fill("Name", "Morning briefing")
	b.press("Enter")
	b.do("page.locator('.problem:not(:empty)').waitFor()")
	b.shot("automation-new")
	b.fill("When", "every 12h")
	b.press("Enter")
	b.sees("It has not run yet.")
	made := s.job("Morning briefing")
	b.click("Run now")
	b.sees("Done", "Three things happened "+automationHostile)
	b.shot("automation-job")
	testkit.Equal(t, b.do("page.getByRole('link', {name: 'Open the conversation'}).getAttribute('href')"), "/chat/"+s.job("Morning briefing").Last.Session)
	b.click("Edit")
	b.fill("Name", automationHostile)
	b.press("Enter")
	b.sees("Saved.")
	edited := s.job(automationHostile)
	testkit.Equal(t, fmt.Sprint(edited.Prompt, edited.Next[0].Unix()), fmt.Sprint(made.Prompt, made.Next[0].Unix()))
	b.click("Pause")
	b.sees("Paused")
	s.do(200, "POST /api/jobs", `{"name": "Weekly review", "schedule": "every 48h", "prompt": "Look back."}`)
	b.visit("/automation").shot("automation-jobs")
	b.do("page.getByRole('switch').first().press('Space')")
	b.gone("Paused")
	b.visit("/automation/jobs/" + made.ID).confirm("Remove")
	b.sees("Weekly review")
	testkit.Equal(t, s.do(200, "GET /api/jobs", "").at("jobs.length"), "1")

	s.automationStranger("4711", automationHostile)
	s.automationStranger("4712", "Grace Hopper")
	s.ok("webhook", "subscribe", "builds", "--events", "push", "--secret", "signs-the-events-1")
	b.visit("/automation/channels").sees("/webhooks/builds", automationHostile)
	testkit.Lacks(t, b.do("page.content()"), "signs-the-events")
	b.do("page.getByRole('listitem').filter({hasText: 'Grace'}).getByRole('button', {name: 'As owner'}).click()")
	b.click("Confirm")
	b.sees("They are in.")
	b.shot("automation-channels")
	b.click("Let in as member")
	b.gone("Asking to be let in")
	testkit.Contains(t, s.ok("pairing", "list"), "Grace Hopper  owner", automationHostile+"  member")
	b.confirm("Revoke 4711")
	b.gone(automationHostile)
	b.click("Telegram")
	b.sees("@BotFather", "talaria gateway setup telegram")
	b.shot("automation-connect")

	b.visit("/automation/mcp").shot("automation-mcp-empty")
	b.click("Add a server")
	b.fill("Name", "tracker")
	b.fill("Address or command", tools.URL+"/?key=in-the-address")
	b.fill("Headers or variables", "Authorization: Bearer in-a-header-123")
	b.shot("automation-mcp-add")
	b.click("Connect")
	b.sees("Added.", "Ready")
	testkit.Lacks(t, b.do("page.content()")+testkit.Read(s.home, "config.yaml"), "in-a-header")
	s.ok("config", "set", "mcp_servers.broken", `{"command": "/no/such/program"}`)
	b.click("Reconnect")
	b.sees("Connected", "Failed")
	testkit.Lacks(t, b.do("page.content()"), "in-the-address")
	b.do("page.getByText('tracker').click()")
	b.shot("automation-mcp")
	b.confirm("Remove broken")
	b.gone("Failed")

	b.visit("/automation/logs").shot("automation-logs")
	b.fill("Filter", "mcp SERVER did not")
	b.press("Enter")
	b.do("page.waitForURL(/q=mcp/)")
	b.sees("an MCP server did not start")
}

func TestThePagesSayWhatIsWrongWithChannelsAndKeepLogsBounded(t *testing.T) {
	// Any server will do to take the port.
	taken := llmtest.Start(obliging())
	t.Cleanup(taken.Close)
	s := newServed(t, obliging(), "WEBHOOK_ENABLED=true", "WEBHOOK_HOST=127.0.0.1", "WEBHOOK_PORT="+taken.URL[strings.LastIndexByte(taken.URL, ':')+1:])
	page := func(path string) string { return s.do(200, "GET /automation"+path, "").at("text") }
	testkit.Eventually(t, "the trouble", func() bool { return strings.Contains(page("/channels"), "address already in use") })
	testkit.Lacks(t, page(""), "No gateway is running")
	s.do(404, "GET /automation/jobs/absent", "")

	s.kill()
	var log strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&log, `{"time": "2026-01-01T10:00:00Z", "level": %q, "msg": "line %d %s"}`+"\n", cond.Pick(i%1000 == 0, "ERROR", "INFO"), i, automationHostile)
	}
	testkit.Write(t, s.home, "logs/agent.log", log.String())
	s.daemon = s.start("dashboard", "--port", "0", "--no-open")
	testkit.Eventually(t, "a link", func() (whole bool) {
		_, link, _ := strings.Cut(s.daemon.stdout.String(), "once: ")
		s.url, _, whole = strings.Cut(link, "/login")
		return whole
	})
	testkit.Contains(t, page(""), "No gateway is running")
	testkit.Contains(t, page("/channels"), "Stopped")
	testkit.Contains(t, page("/logs"), "line 19999 &lt;img", "newest 300 lines")
	grave := page("/logs?level=error")
	testkit.Contains(t, grave, "line 19000 ")
	testkit.Lacks(t, grave, "line 19999 ", "line 1000 ")
}
