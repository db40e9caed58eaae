package api

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/settings"
)

const minKeyLength = 16

// Options is what the API_SERVER_ settings say.
type Options struct {
	Enabled              bool
	address, portSetting string
	key                  string
	model                string
	origins              []string
	hosts                []string
	// perMinute limits each key's requests.
	perMinute int
}

// Configure reads them, and refuses those that would leave the agent open. A dashboard's address, if any, is served in place of theirs.
func Configure(cfg *settings.Settings, dashboard string) (o Options, err error) {
	get := func(key string) string { return strings.TrimSpace(cfg.Post().Get("api_server", key)) }
	list := func(key string) []string {
		return strings.Fields(strings.ToLower(strings.ReplaceAll(get(key), ",", " ")))
	}
	_, profile := config.Locate(cfg.Home)
	o.key, o.origins = get("key"), list("cors_origins")
	o.model = cmp.Or(get("model_name"), cond.Pick(profile == config.DefaultProfile, "hermes-agent", profile))
	host, port, enabled := strings.Trim(cmp.Or(get("host"), "127.0.0.1"), "[]"), cmp.Or(get("port"), "8642"), strings.ToLower(get("enabled"))
	if o.portSetting = "API_SERVER_PORT"; dashboard != "" {
		host, port, _ = net.SplitHostPort(dashboard) // it was joined
		o.portSetting, enabled = "--port", "true"
	}
	switch enabled {
	case "true", "1", "yes", "on":
	case "false", "0", "no", "off":
		return o, nil
	case "":
		if o.key == "" {
			return o, nil
		}
	default:
		return o, fmt.Errorf("API_SERVER_ENABLED is %q; write true or false", enabled)
	}
	machine, _ := os.Hostname() // without it, that name has to be listed
	o.Enabled, o.address = true, net.JoinHostPort(host, port)
	o.hosts = append(list("allowed_hosts"), "localhost", "host.docker.internal", strings.ToLower(host), strings.ToLower(machine))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return o, fmt.Errorf("API_SERVER_PORT is %q; write a number up to 65535", port)
	}
	if o.perMinute, err = strconv.Atoi(cmp.Or(get("rate_limit"), "6000")); err != nil || o.perMinute < 1 {
		return o, errors.New("API_SERVER_RATE_LIMIT is the requests in a minute; write a number from 1")
	}
	switch {
	case o.key == "" && !IsLoopback(host):
		return o, fmt.Errorf("the API would listen on %s with no key; set API_SERVER_KEY, or keep to 127.0.0.1", host)
	case o.key != "" && len(o.key) < minKeyLength:
		return o, fmt.Errorf("API_SERVER_KEY could be guessed; give it at least %d characters, as from: openssl rand -hex 32", minKeyLength)
	}
	return o, nil
}

// IsLoopback reports whether a host is this machine alone.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// knowsHost keeps out a page whose name was pointed at this machine. An address cannot be.
func (o Options) knowsHost(header string) bool {
	host, _, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || host != "" && slices.Contains(o.hosts, strings.ToLower(host))
}

func (o Options) knowsOrigin(origin string) bool {
	return slices.ContainsFunc(o.origins, func(listed string) bool {
		return listed == "*" || strings.EqualFold(strings.TrimSuffix(listed, "/"), origin)
	})
}
