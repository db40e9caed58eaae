package slack

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/channel"
)

const (
	maxCommands = 50
	// reserved are Slack's own commands. A manifest that has one is refused whole.
	reserved = "active apps archive away call collapse dm dnd expand feed feedback huddle invite invite_people join kick leave " +
		"me msg mute open part people prefs pro remind remove rename search shortcuts shrug star status topic who"
)

// Manifest returns the JSON from which to create the app at https://api.slack.com/apps.
// It has the first 50 commands that Slack allows. The others still work as "!name".
func Manifest(name string, commands []channel.Command) []byte {
	name = shorten(cmp.Or(strings.TrimSpace(name), "Talaria"), 35)
	features := object{
		"bot_user": object{"display_name": handle(name), "always_online": false},
		"app_home": object{"home_tab_enabled": false, "messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
	}
	scopes := []string{
		"app_mentions:read", "chat:write", "files:read", "files:write", "users:read",
		"channels:history", "groups:history", "im:history", "mpim:history",
		"channels:read", "groups:read", "im:read", "mpim:read", // to list the chats to catch up on
	}
	if menu := slashCommands(commands); menu != nil {
		features["slash_commands"], scopes = menu, append(scopes, "commands")
	}
	data, _ := json.MarshalIndent(object{
		"display_information": object{"name": name},
		"features":            features,
		"oauth_config":        object{"scopes": object{"bot": scopes}},
		"settings": object{
			"event_subscriptions":    object{"bot_events": []string{"app_mention", "message.channels", "message.groups", "message.im", "message.mpim"}},
			"interactivity":          object{"is_enabled": true},
			"socket_mode_enabled":    true,
			"token_rotation_enabled": false,
		},
	}, "", "  ")
	return append(data, '\n')
}

func slashCommands(commands []channel.Command) (menu []object) {
	taken := strings.Fields(reserved)
	for _, c := range commands {
		if len(menu) < maxCommands && commandName(c.Name) && len(c.Name) < 32 && !slices.Contains(taken, c.Name) {
			taken = append(taken, c.Name)
			menu = append(menu, object{"command": "/" + c.Name, "description": shorten(cmp.Or(c.Help, c.Name), 100), "should_escape": false})
		}
	}
	return menu
}

// handle keeps to the characters that a bot's name may have.
func handle(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return cmp.Or(strings.Join(words, "-"), "talaria")
}
