package reference

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/settings"
)

// topic is a page, and the keys that it explains.
type topic struct{ link, keys string }

// topics has the longest match win. The first takes what no other does.
var topics = []topic{
	{"[General](../settings.md)", ""},
	{"[Providers](../providers.md)", "model model_aliases providers custom_providers fallback_providers fallback_model auxiliary moa spending credential_pool_strategies provider_routing bedrock agent.reasoning_effort"},
	{"[Tools](../tools.md)", "toolsets platform_toolsets delegation code_execution"},
	{"[Compaction](../sessions.md#compaction)", "compression"},
	{"[Memory and skills](../learning.md)", "memory skills curator personalities agent.personalities display.personality"},
	{"[Security](../security.md)", "approvals command_allowlist checkpoints security secret_sources terminal.sandbox terminal.network terminal.cwd terminal.env_passthrough"},
	{"[Approval rules](../approvals-rules.md)", "approvals.rules"},
	{"[Backends](../backends.md)", "terminal"},
	{"[The chat](../chat.md)", "display goals quick_commands"},
	{"[The gateway](../gateway.md)", "platforms gateway session_reset streaming group_sessions_per_user thread_sessions_per_user unauthorized_dm_behavior telegram discord slack whatsapp signal email matrix feishu dingtalk agent.restart_drain_timeout"},
	{"[Scheduled jobs](../cron.md)", "cron"},
	{"[The task board](../board.md)", "kanban"},
	{"[The web](../web.md)", "web"},
	{"[The browser](../browser.md)", "browser"},
	{"[Media](../media.md)", "stt tts image_gen video_gen voice"},
	{"[MCP](../mcp.md)", "mcp_servers"},
	{"[Other agents](../agents.md)", "agents"},
	{"[Hooks and plugins](../extending.md)", "hooks hooks_auto_accept plugins"},
	{"[Several machines](../cluster.md)", "database"},
	{"[Installing](../install.md#update)", "update"},
}

func topicOf(key string) int {
	for ; key != ""; key = key[:max(strings.LastIndexAny(key, ".["), 0)] {
		if i := slices.IndexFunc(topics, func(t topic) bool { return slices.Contains(strings.Fields(t.keys), key) }); i >= 0 {
			return i
		}
	}
	return 0
}

// setting is a key, which may have others below it.
type setting struct {
	key      string
	synonyms []string
	meaning  string
	tag      reflect.StructTag
	value    reflect.Value // the default
	declared types.Type
	// repeated says that it is in a map or a list, whose items have no defaults to show.
	repeated bool
	// within has the structs around it, as one may hold its own kind.
	within []reflect.Type
}

// keyList gathers the rows of each topic.
type keyList struct {
	*description
	comments func(*types.Var) string
	rows     map[int][][]string
	// first has the key under which each struct was shown. Later ones refer to it.
	first map[reflect.Type]setting
}

func (d *description) keys(code *source, home string) error {
	defaults, err := settings.Load(home)
	if err != nil {
		return err
	}
	pkg, err := code.Import(module + "/internal/settings")
	if err != nil {
		return err
	}
	list := keyList{d, func(v *types.Var) string { return code.comments[v.Pos()] }, map[int][][]string{}, map[reflect.Type]setting{}}
	list.fields(setting{value: reflect.ValueOf(defaults.File), declared: pkg.Scope().Lookup("File").Type()}, true)
	d.settings.begin("Settings", "Every key of `config.yaml`, under the page that explains it. `NAME` is a name of yours, and `[]` an item of a list. "+
		"Where no default is given the key is unset, and that page says what then applies. Numbers go from 0 to a billion unless it says otherwise.")
	for i, topic := range topics {
		d.settings.table(topic.link, "Key", "Takes", "Default", "Notes")
		for _, row := range list.rows[i] {
			d.settings.row(row...)
		}
	}
	return nil
}

// keysForNames turns the Go names in a struct's comments into keys.
func keysForNames(t reflect.Type) *strings.Replacer {
	var pairs []string
	for keys, field := range config.Fields(t) {
		pairs = append(pairs, field.Name+" ", code(keys[0])+" ", field.Name+".", code(keys[0])+".")
	}
	return strings.NewReplacer(pairs...)
}

func (l keyList) fields(parent setting, shown bool) {
	inKeys := keysForNames(parent.value.Type())
	for keys, field := range config.Fields(parent.value.Type()) {
		s := setting{tag: field.Tag, value: parent.value.FieldByIndex(field.Index), declared: parent.declared, repeated: parent.repeated}
		s.within = append(slices.Clip(parent.within), parent.value.Type())
		for _, i := range field.Index {
			declared := s.declared.Underlying().(*types.Struct).Field(i)
			s.declared, s.meaning = declared.Type(), l.comments(declared)
		}
		s.meaning = inKeys.Replace(s.meaning)
		if field.Tag.Get("scalar") != "" {
			s.meaning += " " + code(parent.key+": VALUE") + " sets it too."
			l.fact("setting %s short for %s", parent.key, keys[0])
		}
		for i, key := range keys {
			s.key, s.synonyms = strings.TrimPrefix(parent.key+"."+key, "."), keys[1:]
			l.add(s, shown && i == 0)
		}
	}
}

func (l keyList) add(s setting, shown bool) {
	t := s.value.Type()
	switch kind := t.Kind(); {
	case kind == reflect.Pointer, kind == reflect.Map, kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		s.key += map[reflect.Kind]string{reflect.Map: ".NAME", reflect.Slice: "[]"}[kind]
		s.value, s.declared, s.repeated = reflect.Zero(t.Elem()), s.declared.Underlying().(interface{ Elem() types.Type }).Elem(), true
		l.add(s, shown)
	case kind == reflect.Struct:
		if like, seen := l.first[t]; seen && shown && s.value.IsZero() && like.value.IsZero() {
			l.show(s, "as "+code(like.key), "")
			shown = false
		} else if shown {
			l.introduce(s)
		}
		if !slices.Contains(s.within, t) {
			l.fields(s, shown)
		}
	default:
		if takes := l.record(s); shown {
			l.show(s, takes, s.usual())
		}
	}
}

// introduce lets later keys refer to a struct, or to the one that it extends.
func (l keyList) introduce(s setting) {
	t := s.value.Type()
	if l.first[t] = s; s.meaning != "" || len(s.synonyms) > 0 {
		l.show(s, "the keys below", "")
	}
	if base := t.Field(0); base.Anonymous && l.first[base.Type].key == "" {
		l.first[base.Type] = setting{key: s.key, value: reflect.Zero(base.Type)}
	}
}

func (l keyList) show(s setting, takes, usual string) {
	i := topicOf(s.key)
	l.rows[i] = append(l.rows[i], []string{code(s.key) + also(s.synonyms), takes, usual, s.meaning})
}

// record returns what a key takes, in words.
func (l keyList) record(s setting) string {
	takes := kindOf(s.value.Type())
	l.fact("setting %s %s", s.key, takes)
	words, least, most := strings.Fields(s.tag.Get("oneof")), s.tag.Get("min"), s.tag.Get("max")
	for _, word := range words {
		l.fact("setting %s = %s", s.key, word)
	}
	if len(words) > 0 {
		l.fact("setting %s%sone of its words", s.key, requires)
	}
	if least != "" {
		l.fact("setting %s%sat least %s", s.key, requires, least)
		takes += " from " + least
	}
	if most != "" {
		l.fact("setting %s%sat most %s", s.key, requires, most)
		takes += " up to " + most
	}
	return cmp.Or(code(words...), takes)
}

func kindOf(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return "seconds"
	case zero.CanInt():
		return "integer"
	case zero.CanFloat():
		return "number"
	}
	return map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "boolean", reflect.Slice: "list", reflect.Interface: "anything"}[t.Kind()]
}

func (s setting) usual() string {
	if s.repeated || s.value.IsZero() && s.value.Kind() != reflect.Bool {
		return ""
	} else if d, ok := s.value.Interface().(time.Duration); ok {
		return code(fmt.Sprintf("%.9g", d.Seconds()))
	}
	return code(fmt.Sprint(s.value))
}
