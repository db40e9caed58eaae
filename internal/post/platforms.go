// Package post gets messages to chats: it knows the platforms that are set up, turns
// names into chats, and carries what is in the outbox.
package post

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/dingtalk"
	"github.com/talaria/talaria/internal/channel/discord"
	"github.com/talaria/talaria/internal/channel/email"
	"github.com/talaria/talaria/internal/channel/feishu"
	"github.com/talaria/talaria/internal/channel/googlechat"
	"github.com/talaria/talaria/internal/channel/matrix"
	"github.com/talaria/talaria/internal/channel/signal"
	"github.com/talaria/talaria/internal/channel/slack"
	"github.com/talaria/talaria/internal/channel/telegram"
	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/channel/whatsapp"
	"github.com/talaria/talaria/internal/channel/whatsappcloud"
)

// Platform is one that Talaria can speak on.
type Platform = channel.Platform

// Platforms returns those that are built in.
func Platforms() []Platform {
	return []Platform{
		telegram.Platform(),
		discord.Platform(),
		slack.Platform(),
		whatsapp.Platform(),
		whatsappcloud.Platform(),
		email.Platform(),
		signal.Platform(),
		googlechat.Platform(),
		matrix.Platform(),
		feishu.Platform(),
		dingtalk.Platform(),
		webhook.Platform(),
	}
}

// All returns the platforms that are built in, and those of the home's plugins.
func (s Settings) All() []Platform {
	if s.Plugged == nil {
		return Platforms()
	}
	return append(Platforms(), s.Plugged()...)
}

// Lookup finds a platform by its name.
func (s Settings) Lookup(name string) (Platform, bool) {
	all := s.All()
	i := slices.IndexFunc(all, func(p Platform) bool { return p.Name == name })
	return all[max(i, 0)], i >= 0
}

// Options is the settings of the platforms. Hermes also allows some at the top level; a new platform needs no field here.
type Options struct {
	Platforms map[string]map[string]any `yaml:"platforms"`
	Telegram  map[string]any            `yaml:"telegram"`
	Discord   map[string]any            `yaml:"discord"`
	Slack     map[string]any            `yaml:"slack"`
	WhatsApp  map[string]any            `yaml:"whatsapp"`
	Signal    map[string]any            `yaml:"signal"`
	Email     map[string]any            `yaml:"email"`
	Matrix    map[string]any            `yaml:"matrix"`
	Feishu    map[string]any            `yaml:"feishu"`
	DingTalk  map[string]any            `yaml:"dingtalk"`
}

// Settings reads a platform's, wherever Hermes allows them to be written.
type Settings struct {
	Options
	Home   string
	Getenv func(string) string
	// Plugged, if set, returns the platforms that plugins add.
	Plugged func() []Platform
}

// Value looks under platforms.NAME.extra, platforms.NAME and NAME.
func (s Settings) Value(platform, key string) any {
	extra, _ := s.Platforms[platform]["extra"].(map[string]any)
	top := map[string]map[string]any{
		"telegram": s.Telegram, "discord": s.Discord, "slack": s.Slack, "whatsapp": s.WhatsApp, "signal": s.Signal,
		"email": s.Email, "matrix": s.Matrix, "feishu": s.Feishu, "dingtalk": s.DingTalk,
	}[platform]
	for _, section := range []map[string]any{extra, s.Platforms[platform], top} {
		if value := section[key]; value != nil && value != "" {
			return value
		}
	}
	return nil
}

// Get is a [Settings.Value] as text, or else the variable NAME_KEY.
func (s Settings) Get(platform, key string) string {
	return cmp.Or(text(s.Value(platform, key)), s.Getenv(strings.ToUpper(platform+"_"+key)))
}

// Option is one of the gateway's settings for a platform, which may have its own name for it, or its own use for that name.
func (s Settings) Option(p Platform, key string) string {
	if own := p.Keys[key]; own != "" {
		return cmp.Or(s.Get(p.Name, own), s.Get(p.Name, key))
	} else if slices.Contains(slices.Collect(maps.Values(p.Keys)), key) {
		return ""
	}
	return s.Get(p.Name, key)
}

func text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		words := make([]string, len(value))
		for i, item := range value {
			words[i] = text(item)
		}
		return strings.Join(words, ",")
	case map[string]any: // a home channel
		return strings.TrimSuffix(text(value["chat_id"])+":"+text(value["thread_id"]), ":")
	}
	return fmt.Sprint(value)
}

// Words splits a list at commas and spaces.
func Words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\n[]\"'", r) })
}

// Is reads a switch.
func Is(value string, otherwise bool) bool {
	return value == "" && otherwise || slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(value))
}

func (s Settings) variable(p Platform, name string) string {
	first := slices.IndexFunc(p.Variables, func(v string) bool { return strings.HasSuffix(v, "_TOKEN") })
	if token := text(s.Value(p.Name, "token")); token != "" && first >= 0 && name == p.Variables[first] {
		return token
	} else if key, own := strings.CutPrefix(strings.ToLower(name), p.Name+"_"); own {
		return s.Get(p.Name, key)
	}
	return s.Getenv(name)
}

// Enabled returns the platforms that are set up.
func (s Settings) Enabled() []Platform {
	return slices.DeleteFunc(s.All(), func(p Platform) bool {
		value := s.variable(p, p.Variables[0])
		return !Is(text(s.Value(p.Name, "enabled")), true) || value == "" || isSwitch(p) && !Is(value, false)
	})
}

// isSwitch says that the platform's credentials are not in its variables.
func isSwitch(p Platform) bool { return strings.HasSuffix(p.Variables[0], "_ENABLED") }

// Credential is what tells one bot from another. It is "" for a bot that is its home's alone.
func (s Settings) Credential(p Platform) (all string) {
	if p.Identity == nil && !isSwitch(p) {
		return s.variable(p, p.Variables[0])
	}
	for _, name := range p.Identity {
		all += s.variable(p, name)
	}
	return all
}

// Open makes a platform's adapter. It uses no network.
func (s Settings) Open(p Platform, memory channel.Memory, log *slog.Logger) (channel.Adapter, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	return p.Open(channel.Config{
		Getenv: func(name string) string { return s.variable(p, name) },
		Extra:  func(key string) string { return text(s.Value(p.Name, key)) },
		HTTP:   &http.Client{Transport: transport},
		Decode: func(key string, into any) error {
			data, err := json.Marshal(s.Value(p.Name, key))
			return cmp.Or(err, json.Unmarshal(data, into))
		},
		Memory: memory, Home: s.Home, Dir: filepath.Join(s.Home, "platforms", p.Name), Log: log,
	})
}
