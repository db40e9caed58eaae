//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/mcp/mcptest"
	"github.com/talaria/talaria/internal/testkit"
)

type fields = map[string]any

// editor is the official SDK on a "talaria acp" of its own.
type editor struct {
	*user
	agent, node *process
	steps       *json.Encoder
	events      *json.Decoder
	quit        func() result
	lastID      int
	session     string
	// updates have come since they were last taken, each as JSON with sorted keys. asked is the last request for permission.
	updates []string
	asked   string
	// choice answers requests for permission; "" leaves them open.
	choice  string
	buffers map[string]string
}

type editorEvent struct {
	ID             int
	Method         string
	Params, Result fields
	Error          *struct {
		Code    int
		Message string
	}
}

// openEditor offers the editor's buffers if there are any.
func (u *user) openEditor(buffers map[string]string) *editor {
	t, modules := u.t, os.Getenv("TALARIA_TEST_NODE_MODULES")
	testkit.Require(t, modules != "", "TALARIA_TEST_NODE_MODULES")
	e := &editor{user: u, agent: u.command("acp"), node: u.command(), buffers: buffers}
	node := exec.CommandContext(t.Context(), testkit.Need(t, "node"), "testdata/editor.cjs", modules)
	fromAgent, agentOut, err1 := os.Pipe()
	agentIn, toAgent, err2 := os.Pipe()
	steps, err3 := node.StdinPipe()
	events, err4 := node.StdoutPipe()
	testkit.OK(t, errors.Join(err1, err2, err3, err4))
	e.agent.Stdin, e.agent.Stdout = agentIn, agentOut
	e.node.Cmd, node.Env, node.Stderr, node.ExtraFiles = node, u.env, &e.node.stderr, []*os.File{fromAgent, toAgent}
	testkit.OK(t, errors.Join(e.agent.Start(), node.Start(), fromAgent.Close(), agentOut.Close(), agentIn.Close(), toAgent.Close()))
	e.steps, e.events = json.NewEncoder(steps), json.NewDecoder(events)
	e.quit = sync.OnceValue(func() result {
		_ = steps.Close() // it may have exited
		testkit.Equal(t, e.node.wait().stderr, "")
		return e.agent.wait()
	})
	t.Cleanup(func() { e.quit() })
	offers := buffers != nil
	hello := e.do("initialize", fields{"protocolVersion": 1, "clientCapabilities": fields{"auth": fields{"terminal": true}, "fs": fields{"readTextFile": offers, "writeTextFile": offers}}})
	testkit.Contains(t, hello, `"protocolVersion":1`, `"loadSession":true`, `"args":["--setup"]`)
	return e
}

func sortedJSON(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it came from JSON
	return b.String()
}

func (e *editor) send(method string, params fields) int {
	if e.lastID++; e.session != "" {
		params["sessionId"] = cmp.Or(params["sessionId"], any(e.session))
	}
	testkit.OK(e.t, e.steps.Encode(fields{"id": e.lastID, "method": method, "params": params}))
	return e.lastID
}

// next takes one event, and serves it if it is a request.
func (e *editor) next() (ev editorEvent) {
	e.t.Helper()
	if err := e.events.Decode(&ev); err != nil {
		e.t.Fatalf("%v\n%s%s%s", err, e.updates, e.node.stderr.String(), e.agent.stderr.String())
	}
	path, _ := ev.Params["path"].(string)
	text, open := e.buffers[strings.TrimPrefix(path, e.work+"/")]
	answer := fields{"id": ev.ID, "result": fields{}}
	switch {
	case ev.Method == "session/update":
		e.updates = append(e.updates, sortedJSON(ev.Params["update"]))
		return ev
	case ev.Method == "session/request_permission":
		e.asked, answer["result"] = sortedJSON(ev.Params), fields{"outcome": fields{"outcome": "selected", "optionId": e.choice}}
		if e.choice == "" {
			return ev
		}
	case ev.Method == "fs/read_text_file" && open:
		answer["result"] = fields{"content": text}
	case ev.Method == "fs/write_text_file" && !strings.HasSuffix(path, "locked"):
		e.buffers[strings.TrimPrefix(path, e.work+"/")] = ev.Params["content"].(string)
	case strings.HasPrefix(ev.Method, "fs/"):
		answer["error"] = fields{"code": -32002, "message": "not in this editor"}
	default:
		return ev
	}
	testkit.OK(e.t, e.steps.Encode(answer))
	return ev
}

// response returns a request's result, or its error.
func (e *editor) response(id int) string {
	e.t.Helper()
	for {
		switch ev := e.next(); {
		case ev.Method != "" || ev.ID != id:
		case ev.Error != nil:
			return fmt.Sprint("error ", *ev.Error)
		default:
			if opened, ok := ev.Result["sessionId"].(string); ok {
				e.session = opened
			}
			return sortedJSON(ev.Result)
		}
	}
}

func (e *editor) do(method string, params fields) string { return e.response(e.send(method, params)) }

func (e *editor) open(method string, servers ...fields) string {
	return e.do("session/"+method, fields{"cwd": e.work, "mcpServers": append([]fields{}, servers...)})
}

func (e *editor) begin(text string, more ...fields) int {
	return e.send("session/prompt", fields{"prompt": append([]fields{{"type": "text", "text": text}}, more...)})
}

// prompt returns the response, and then what was shown.
func (e *editor) prompt(text string, more ...fields) string {
	e.t.Helper()
	return e.response(e.begin(text, more...)) + e.take()
}

// shown is the updates, and then the agent's text and its thoughts, put together.
func (e *editor) shown() string {
	texts := map[string]string{}
	for _, update := range e.updates {
		var chunk struct {
			SessionUpdate string
			Content       struct{ Text string }
		}
		_ = json.Unmarshal([]byte(update), &chunk) // a call's content is a list
		texts[chunk.SessionUpdate] += chunk.Content.Text
	}
	return fmt.Sprintf("%ssaid <%s> thought <%s>", strings.Join(e.updates, ""), texts["agent_message_chunk"], texts["agent_thought_chunk"])
}

func (e *editor) take() string {
	defer func() { e.updates = nil }()
	return e.shown()
}

func (e *editor) until(text string) {
	e.t.Helper()
	for !strings.Contains(e.shown()+e.asked, text) {
		e.next()
	}
}

func (e *editor) cancel() {
	testkit.OK(e.t, e.steps.Encode(fields{"method": "session/cancel", "params": fields{"sessionId": e.session}}))
}

func editorUser(t *testing.T) *user {
	t.Parallel()
	return newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		switch first, _, _ := strings.Cut(r.Last().Text, "\n"); first {
		case "think":
			return llmtest.Reply{Reasoning: "Let me see now.", Text: "It is plain to see."}
		case "fail":
			return refusal(400, "no such luck")
		}
		return obliging()(r)
	})
}

const (
	endTurn   = `{"stopReason":"end_turn"}`
	cancelled = `{"stopReason":"cancelled"}`
)

func TestAnEditorIsShownTheWork(t *testing.T) {
	e := editorUser(t).openEditor(nil)
	testkit.Equal(t, e.do("authenticate", fields{"methodId": "settings"}), "{}\n")
	testkit.Contains(t, e.open("new"), `"currentModeId":"default"`, `"currentValue":"custom:scripted"`)
	testkit.Contains(t, e.prompt("think"), endTurn, "said <It is plain to see.> thought <Let me see now.>", `"name":"compress"`, `"size":128000`)
	testkit.Lacks(t, strings.Join(e.lastRequest().Tools, " ")+e.lastRequest().System, "clarify", "cronjob")

	notes := `"path":"` + e.work + `/notes.txt"`
	testkit.Contains(t, e.prompt(`call write_file {"path":"notes.txt","content":"one\ntwo\n"}`), `"kind":"edit"`, `{"newText":"one\ntwo\n",`+notes+`,"type":"diff"}`, `"status":"completed"`)
	testkit.Contains(t, e.prompt(`call patch {"path":"notes.txt","old_string":"two","new_string":"2"}`), `{"newText":"one\n2\n","oldText":"one\ntwo\n",`+notes)
	testkit.Contains(t, e.prompt(`call read_file {"path":"notes.txt","offset":2}`), `"kind":"read","locations":[{"line":2,`+notes, "2|2")
	testkit.Contains(t, e.prompt(`call read_file {"path":"absent"}`), `"status":"failed"`)
	testkit.Contains(t, e.prompt(`call todo {"todos":[{"id":"1","content":"Test it","status":"in_progress"},{"id":"2","content":"Skip","status":"cancelled"}]}`),
		`{"entries":[{"content":"Test it","priority":"medium","status":"in_progress"}],"sessionUpdate":"plan"}`)

	running := e.begin("run echo $((6*7))nd; tail -f /dev/null")
	e.until("42nd")
	e.cancel()
	testkit.Contains(t, e.response(running)+e.take(), cancelled, `"kind":"execute"`, `"status":"in_progress"`, `"status":"failed"`)
	running = e.begin("run tail -f /dev/null")
	e.cancel() // perhaps before the turn has begun
	testkit.Contains(t, e.response(running), cancelled)

	var picture bytes.Buffer
	testkit.OK(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	testkit.Contains(t, e.prompt("see ", fields{"type": "image", "mimeType": "image/png", "data": picture.Bytes()},
		fields{"type": "resource_link", "name": "a", "uri": "file:///src/a%20b.go"},
		fields{"type": "resource", "resource": fields{"uri": "file:///src/c.go", "text": "package owl // @file:notes.txt"}}), endTurn)
	testkit.Contains(t, e.lastRequest().Last().Text, "see `/src/a b.go`", "package owl")
	testkit.Lacks(t, e.lastRequest().Last().Text, "one\n2")
	testkit.Equal(t, e.lastRequest().Last().Images, 1)
	testkit.OK(t, llmtest.Extends(e.server.Requests()))

	testkit.Contains(t, e.do("session/set_config_option", fields{"configId": "model", "value": "custom:other"}), `"currentValue":"custom:other"`)
	testkit.Contains(t, e.do("session/set_config_option", fields{"configId": "effort", "value": "low"}), `"currentValue":"low"`)
	testkit.Contains(t, e.prompt("/retry"), endTurn, "echo: see")
	testkit.Equal(t, e.lastRequest().Model, "other")
	testkit.Contains(t, e.do("session/set_model", fields{"modelId": "custom:third"}), `"currentValue":"custom:third"`)
	testkit.Contains(t, e.prompt("/model scripted"), "The model is custom/scripted", `"currentValue":"custom:scripted"`)
	testkit.Contains(t, e.prompt("/title Owls"), `{"sessionUpdate":"session_info_update","title":"Owls"}`)
	testkit.Contains(t, e.prompt("/new"), "start a new thread in the editor")

	testkit.Contains(t, e.prompt("fail"), "error {-32603", "no such luck")
	testkit.Contains(t, e.prompt(" "), "error {-32602 the prompt is empty")
	testkit.Contains(t, e.prompt("see", fields{"type": "image", "mimeType": "image/png", "data": "AAAA"}), "error {-32602 image 1 cannot be used")
	testkit.Contains(t, e.do("session/set_mode", fields{"modeId": "wild"}), "error {-32602", "dont_ask")
	testkit.Contains(t, e.do("session/new", fields{"cwd": "project", "mcpServers": []any{}}), "error {-32602 cwd must be")
	testkit.Contains(t, e.do("session/load", fields{"sessionId": "none", "cwd": e.work, "mcpServers": []any{}}), "error {-32002 there is no session")
	testkit.Contains(t, e.do("session/fly", fields{}), "error {-32601")
	testkit.Equal(t, e.quit().code, 0)
}

func TestOnlyTheProtocolReachesAnEditor(t *testing.T) {
	u := editorUser(t)
	u.configure("toolsets: [unheard-of]")
	r := u.pipe("nonsense\n"+`{"id":1,"method":"session/list","params":{"cwd":5}}`+"\n", "acp")
	testkit.Contains(t, r.stderr, "unheard-of")
	testkit.Contains(t, r.stdout, `"code":-32700`, `"id":null`, `"code":-32602`, `"id":1`)
	testkit.Equal(t, []int{r.code, strings.Count(r.stdout, "\n")}, []int{0, 2})
}

func TestAnEditorIsAskedForPermission(t *testing.T) {
	e := editorUser(t).openEditor(nil)
	// try reports whether the user was asked, and whether the folder is still there.
	try := func(choice string) [2]bool {
		testkit.Write(t, e.work, "keep/file", "kept")
		e.choice, e.asked = choice, ""
		testkit.Contains(t, e.prompt("run rm -rf keep"), endTurn)
		return [2]bool{e.asked != "", testkit.Read(e.work, "keep/file") != ""}
	}
	refused, allowed, unasked := [2]bool{true, true}, [2]bool{true, false}, [2]bool{false, false}
	e.open("new")
	testkit.Equal(t, try("deny"), refused)
	testkit.Contains(t, e.asked, `"title":"rm -rf keep"`, "The agent wants to delete", `"optionId":"allow_session"`, `"optionId":"allow_always"`)
	testkit.Equal(t, try("no such option"), refused)
	testkit.Equal(t, try("allow_once"), allowed)

	e.choice, e.asked = "", ""
	waiting := e.begin("run rm -rf keep")
	e.until("allow_once")
	e.cancel()
	testkit.Contains(t, e.response(waiting), cancelled)

	e.do("session/set_mode", fields{"modeId": "dont_ask"})
	testkit.Contains(t, e.take(), `"currentModeId":"dont_ask"`)
	testkit.Equal(t, try("deny"), unasked)
	e.do("session/set_mode", fields{"modeId": "default"})
	testkit.Equal(t, try("allow_session"), allowed)
	testkit.Equal(t, try("deny"), unasked)
	e.open("new")
	testkit.Equal(t, try("allow_always"), allowed)
	e.open("new")
	testkit.Equal(t, try("deny"), unasked)
}

func TestAnEditorLendsItsBuffersAndServers(t *testing.T) {
	u, server := editorUser(t), mcptest.Start(2)
	t.Cleanup(server.Close)
	const secret = "kestrel-0123456789-abcdef"
	testkit.Write(t, u.home, ".env", "SERVICE_TOKEN="+secret+"\n")
	testkit.Write(t, u.work, "draft.txt", "saved\n", "closed.txt", "on disk\n", ".git/HEAD", "ref: refs/heads/main\n")
	u.configure(unconfined) // the gate alone must hold
	e := u.openEditor(map[string]string{"draft.txt": "unsaved\n" + secret + "\n"})
	e.open("new",
		fields{"type": "http", "name": "ide", "url": server.URL, "headers": []any{}},
		fields{"name": "broken", "command": "false", "args": []any{}, "env": []any{}},
		fields{"name": "disk", "command": testkit.Need(t, "node"), "env": []any{},
			"args": []string{filepath.Join(os.Getenv("TALARIA_TEST_NODE_MODULES"), "@modelcontextprotocol/server-filesystem/dist/index.js"), u.work}})
	lent := e.session

	shown := e.prompt(`call read_file {"path":"draft.txt"}`)
	testkit.Contains(t, said(e.lastRequest()), "1|unsaved", "MCP servers: broken, disk, ide")
	shown += e.prompt(`call patch {"path":"draft.txt","old_string":"unsaved","new_string":"edited"}`)
	testkit.Equal(t, e.buffers["draft.txt"]+testkit.Read(u.work, "draft.txt"), "edited\n"+secret+"\nsaved\n")
	testkit.Lacks(t, shown+said(e.lastRequest()), secret)
	shown += e.prompt(`call read_file {"path":"closed.txt"}`) + e.prompt(`call write_file {"path":"locked","content":"x"}`)
	testkit.Contains(t, shown, "1|on disk", "not in this editor")
	e.choice = "deny"
	shown += e.prompt(`call write_file {"path":".git/hooks/pre-commit","content":"x"}`)
	testkit.Contains(t, e.asked, `"newText":"x"`)
	testkit.Equal(t, len(e.buffers), 1)
	testkit.Write(t, u.work, "draft.txt", "too large to lend\n"+letters(4<<20))
	testkit.Contains(t, e.prompt(`call read_file {"path":"draft.txt","limit":1}`), "1|too large to lend")

	const echo = `call tool_call {"name":"mcp_ide_echo_1","arguments":{"text":"hoot"}}`
	testkit.Contains(t, e.prompt(`call tool_search {"query":"mcp-ide"}`)+shown+e.prompt(echo), "mcp_ide_echo_1: ", "does not work", "broken")
	testkit.Contains(t, e.lastRequest().Last().Text, "hoot")
	testkit.Contains(t, e.prompt(`call mcp_disk_list_directory {"path":"`+u.work+`"}`), "closed.txt")
	e.open("new")
	testkit.Contains(t, e.prompt(echo), "no tool named")
	e.session = lent
	testkit.Equal(t, e.do("session/close", fields{}), "{}\n")
	testkit.Contains(t, e.prompt("hi"), "error {-32002", "load it first")
	e.open("resume")
	testkit.Contains(t, e.prompt(echo), "no tool named")
}

func TestAnEditorContinuesATerminalsSessionAndSurvivesAKill(t *testing.T) {
	u := editorUser(t)
	u.ok("-z", `call write_file {"path":"nest.txt","content":"twigs\n"}`)
	id, e := u.latest(), u.openEditor(nil)
	testkit.Contains(t, e.do("session/list", fields{"cwd": u.work}), `"sessionId":"`+id)
	testkit.Equal(t, e.do("session/list", fields{"cwd": u.home}), `{"sessions":[]}`+"\n")
	e.session = id
	testkit.Contains(t, e.open("load")+e.take(), "configOptions", "user_message_chunk", `"newText":"twigs\n"`, "said <result: Created nest.txt")
	testkit.Contains(t, e.prompt(`call clarify {"question":"Which bird?","choices":["owl","wren"]}`), endTurn, "said <Which bird?\n\n1. owl\n2. wren>")
	testkit.Contains(t, e.prompt("2"), endTurn, "said <result: The user answered: wren")

	testkit.Write(t, u.work, "keep/file", "kept")
	e.begin("run rm -rf keep")
	e.until("allow_once")
	testkit.OK(t, e.agent.Process.Kill())
	e.quit()

	e = u.openEditor(nil)
	e.session, e.choice = id, "allow_once"
	testkit.Contains(t, e.open("load")+e.take(), "twigs", "wren")
	e.until("result: ")
	testkit.Contains(t, e.asked+e.take(), `"title":"rm -rf keep"`, "exit_code: 0")
	testkit.Equal(t, testkit.Read(u.work, "keep/file"), "")
	testkit.Contains(t, e.prompt("still there"), "echo: still there.")
	testkit.OK(t, llmtest.Extends(u.server.Requests()))

	testkit.Lacks(t, e.open("resume")+e.take(), "twigs", "error")
	testkit.Lacks(t, e.open("fork"), id, "error")
	e.prompt("in the fork")
	testkit.Contains(t, said(u.lastRequest()), "nest.txt", "in the fork")
	u.ok("-r", id, "-z", "back in the terminal")
	e.until("echo: back in the terminal.")
	testkit.Lacks(t, said(u.lastRequest()), "in the fork")
}
