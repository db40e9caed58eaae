//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// folderPlugin is examples/channel.
type folderPlugin struct{ *chatFolder }

func onPlugin(t *testing.T) channeltest.Platform {
	testkit.Need(t, "python3")
	return folderPlugin{newChatFolder(t)}
}

func (folderPlugin) Name() string  { return "folder" }
func (f folderPlugin) Env() string { return "FOLDER_PATH=" + f.Dir }

func (folderPlugin) install(w *town) {
	testkit.OK(w.t, os.CopyFS(filepath.Join(w.home, "plugins", "folder"), os.DirFS("../../examples/channel")))
	w.configure("plugins: {enabled: [folder]}")
}

// phone is the WhatsApp add-on above its stand-in. Person 0 holds the account.
type phone struct {
	*chatFolder
	mode string
}

// newPhone needs "go install -C addons/talaria-whatsapp ./internal/whatsapp-standin".
func newPhone(t *testing.T, mode string) phone {
	p := phone{newChatFolder(t), mode}
	testkit.OK(t, os.Symlink(testkit.Need(t, "whatsapp-standin"), p.Dir+"/program"))
	return p
}

func onWhatsApp(t *testing.T) channeltest.Platform { return newPhone(t, "bot") }

func (phone) Name() string { return "whatsapp" }
func (p phone) Env() string {
	return "WHATSAPP_MODE=" + p.mode + "\nWHATSAPP_PROGRAM=" + p.Dir + "/program"
}

func (phone) install(w *town) {
	r := w.run("whatsapp")
	testkit.Contains(w.t, r.stderr+r.stdout, "█", "Link a device", "knows the bot as +"+w.User(0))
}

// forget takes variables out of .env.
func (w *town) forget(names ...string) {
	env := testkit.Read(w.home, ".env")
	for _, name := range names {
		env = strings.ReplaceAll(env, name+"=", "# ")
	}
	testkit.Write(w.t, w.home, ".env", env)
}

// B12
func TestInSelfChatOurEchoesStartNoTurnAndNoOtherChatIsTouched(t *testing.T) {
	t.Parallel()
	p := newPhone(t, "self-chat")
	w := newTown(t, p, obliging())
	w.ok("send", "--to", "whatsapp:+"+w.User(0), "from another process")
	w.up().dm(1, "an allowed friend")
	w.Say(channeltest.Said{Address: w.Direct(1), User: 0, Text: "me, to a friend"})
	w.Say(channeltest.Said{Address: w.Group(1), User: 0, Text: "me, in a group", Mention: true})
	w.asks(0, "/whoami", "an owner")
	w.asks(0, `call send_message {"target":"whatsapp:`+w.User(0)+`","message":"from a tool"}`, "result: ")
	w.asks(0, "hello", "echo: hello.")
	testkit.Equal(t, len(w.server.Requests()), 3)
	testkit.Contains(t, w.fails(1, "send", "--to", "whatsapp:"+w.User(1), "hi"), "only to your own number")
	testkit.Equal(t, len(w.Shown(w.Direct(1).Chat))+len(w.Shown(w.Group(1).Chat)), 0)
	testkit.Contains(t, w.ok("gateway", "setup", "whatsapp"), "chat with yourself")
}

// B13, B14
func TestAPersonalNumberIgnoresStrangersAndKnowsItsOwnerUnderALID(t *testing.T) {
	t.Parallel()
	p := newPhone(t, "bot")
	w := newTown(t, p, obliging())
	w.forget("WHATSAPP_UNAUTHORIZED_DM_BEHAVIOR", "WHATSAPP_ALLOWED_USERS")
	closing := w.ok("gateway", "setup", "whatsapp")
	testkit.Contains(t, closing, "nobody is allowed yet")
	testkit.Lacks(t, closing, "code")
	w.ok("gateway", "setup", "whatsapp", "--set", "WHATSAPP_MODE=", "--set", "WHATSAPP_ALLOWED_USERS=+1-555-000-0001")
	w.up().dm(3, "who is this?")
	w.asks(1, "one", "echo: one.")
	for _, n := range []int{2, 1} {
		p.Put(map[string]any{"id": "hidden", "chat": w.User(n), "user": w.User(n), "text": "two", "hidden": true})
	}
	w.hears(w.Direct(1), "echo: two.")
	testkit.Equal(t, len(w.server.Requests()), 2)
	testkit.Equal(t, len(w.Shown(w.Direct(3).Chat)), 0)
	testkit.Contains(t, w.ok("pairing", "list"), "Nobody has asked")
	testkit.Contains(t, testkit.Read(w.home, "logs/errors.log"), "hides the number of 9"+w.User(2)+"@lid")
}

func TestSendAndDoctorCostTheGatewayNoMessageAndNoConnection(t *testing.T) {
	t.Parallel()
	w := newTown(t, onWhatsApp(t), obliging())
	w.dm(1, "early")
	w.ok("send", "--to", "whatsapp:"+w.User(1), "hi")
	w.up().hears(w.Direct(1), "echo: early.")
	testkit.Contains(t, w.run("doctor").stdout, "The bot is +"+w.User(0))
	w.ok("send", "--to", "whatsapp:"+w.User(1), "hi again")
	w.asks(1, "late", "echo: late.")
	testkit.Equal(t, strings.Count(w.daemon.stderr.String(), "is connected"), 1)
}

func TestSetupLinksAgainAPhoneThatRemovedTheDevice(t *testing.T) {
	t.Parallel()
	p := newPhone(t, "self-chat")
	w := newTown(t, p, obliging())
	testkit.Write(t, p.Dir, "unlinked", "")
	p.install(w)
}

func TestAPluginIsSetUpCheckedAndDeliveredToLikeAnyPlatform(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "python3")
	u, f := newUser(t, llmtest.Chat, obliging()), newChatFolder(t)
	source, _ := filepath.Abs("../../examples/channel")
	testkit.Contains(t, u.ok("plugins", "install", source), "python3 folder.py", "FOLDER_PATH")
	testkit.Contains(t, u.fails(2, "gateway", "setup", "folder"), "there is no platform")
	u.ok("plugins", "enable", "folder")
	testkit.Contains(t, u.fails(1, "gateway", "setup", "folder"), "nothing was saved", "absolute path")
	testkit.Contains(t, u.fails(2, "gateway", "setup", "folder", "--set", "PATH=x"), "FOLDER_PATH")
	testkit.Contains(t, u.ok("gateway", "setup", "folder", "--set", "FOLDER_PATH="+f.Dir), "answers with a code")
	testkit.Contains(t, u.run("doctor").stdout, "The bot is "+f.Dir)
	u.ok("cron", "create", "1h", "say on time", "--name", "job", "--deliver", "folder:me")
	u.ok("cron", "run", "job")
	w := &town{user: u, Platform: folderPlugin{f}}
	defer w.up().kill()
	w.hears(channel.Address{Chat: "me"}, "on time")
	u.ok("plugins", "disable", "folder")
	testkit.Contains(t, u.ok("cron", "list"), "no place to send to")
}

func TestABrokenAdapterShowsInTheStatusDisturbsNoOtherAndDiesWithUs(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	for name, script := range map[string]string{
		"crashing": `echo "has $CRASHING_ENABLED, lacks [$TELEGRAM_BOT_TOKEN]" >&2; exit 3`,
		"babbling": "yes",
		"hanging":  `trap "" TERM HUP; sleep 600 & echo $$ $! > ../../workspace/new; mv ../../workspace/new ../../workspace/pids; wait`,
	} {
		testkit.Write(t, w.home+"/plugins/"+name, "plugin.yaml", "name: "+name+"\nprovides_channel: {run: [sh, main.sh], variables: ["+strings.ToUpper(name)+"_ENABLED]}", "main.sh", script)
		testkit.Write(t, w.home, ".env", testkit.Read(w.home, ".env")+strings.ToUpper(name)+"_ENABLED=yes\n")
	}
	w.configure("plugins: {enabled: [crashing, babbling, hanging]}")
	w.up().asks(1, "hello", "echo: hello.")
	w.await("pids")
	testkit.Eventually(t, "both failures", func() bool {
		state := testkit.Read(w.home, "gateway_state.json")
		return strings.Contains(state, "exit status 3") && strings.Contains(state, "not of the protocol")
	})
	status := w.run("gateway", "status")
	testkit.Contains(t, status.stdout+status.stderr, "has yes, lacks []", "not of the protocol", "hanging")
	w.kill()
	for pid := range strings.FieldsSeq(testkit.Read(w.work, "pids")) {
		testkit.Eventually(t, "its end", func() bool { return !testkit.Running(t, pid) })
	}
}
