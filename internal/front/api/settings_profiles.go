package api

import (
	"fmt"
	"strings"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/profile"
)

// Profiles returns those that this one is among.
func (s *Server) Profiles() profile.Root {
	root, _ := config.Locate(s.Runtime.Home())
	return profile.Root(root)
}

func (c *call) settingsCreateProfile(in struct {
	Name string `json:"name"`
	// Clone copies this profile's settings, keys, soul and skills.
	Clone bool `json:"clone,omitempty"`
}) (condition, error) {
	from := cond.If(in.Clone, c.Runtime.Home())
	defer c.holdSettings()()
	return condition{Status: "ok"}, theirs(c.Profiles().Create(c.ctx, fmt.Sprintf("%.100s", strings.TrimSpace(in.Name)), from, false))
}
