package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/skills/hub"
	"github.com/talaria/talaria/internal/textfile"
)

const maxHubQuery = 2000

// None of them is a GET, or a link from anywhere could make us fetch an address.
func hubRoutes() []route {
	const ok = http.StatusOK
	return []route{
		handle("POST /api/hub/search", scopeAdmin, ok, "Search the taps for skills", withSkills((*call).searchHub)),
		handle("POST /api/hub/inspect", scopeAdmin, ok, "Fetch and scan a skill, and install nothing", withSkills((*call).inspectSkill)),
		handle("POST /api/hub/install", scopeAdmin, ok, "Install the very files that were inspected", withSkills((*call).installSkill)),
	}
}

type hubResults struct {
	Query  string      `json:"query"`
	Skills []hub.Entry `json:"skills"`
	// Problem tells of the taps that did not answer, when others did.
	Problem string `json:"problem,omitempty"`
}

func (c *call) searchHub(h hub.Hub, in struct {
	Query string `json:"query"`
}) (hubResults, error) {
	out := hubResults{Query: strings.TrimSpace(in.Query), Skills: []hub.Entry{}}
	if len(out.Query) > maxHubQuery {
		return out, invalid("a search takes up to %d bytes; give a few words", maxHubQuery)
	}
	all, err := h.Search(c.ctx, "", nil, false)
	if len(all) == 0 {
		return out, err
	} else if err != nil {
		out.Problem = c.Runtime.Mask(err.Error())
	}
	h.HTTP = nil
	found, _ := h.Search(c.ctx, out.Query, nil, false) // its failures are those above
	for _, e := range found {
		e.ID, e.Description = c.Runtime.Mask(e.ID), c.Runtime.Mask(e.Description)
		out.Skills = append(out.Skills, e)
	}
	return out, nil
}

func (c *call) inspectSkill(h hub.Hub, in struct {
	ID string `json:"id"`
}) (Inspection, error) {
	if in.ID = strings.TrimSpace(in.ID); in.ID == "" || len(in.ID) > maxHubQuery {
		return Inspection{}, invalid("give a skill's name or address, of up to %d bytes", maxHubQuery)
	}
	p, err := h.Fetch(c.ctx, in.ID)
	if err != nil {
		return Inspection{}, err
	}
	ticket, err := c.Inspected.Put(p)
	if err != nil {
		return Inspection{}, err
	}
	return c.Inspection(ticket)
}

// Inspection is a fetched skill with nothing hidden but our own secrets. Its SKILL.md comes first.
type Inspection struct {
	hub.Entry
	Ticket   string          `json:"ticket"`
	Hash     string          `json:"hash"`
	Findings []scan.Finding  `json:"findings"`
	Files    []InspectedFile `json:"files"`
}

// InspectedFile has no text if it is binary.
type InspectedFile struct {
	Name       string `json:"name"`
	Size       int    `json:"size"`
	Executable bool   `json:"executable"`
	Text       string `json:"text"`
}

// Inspection returns the one that a ticket is for.
func (s *Server) Inspection(ticket string) (Inspection, error) {
	show := func(text string) string { return scan.Reveal(s.Runtime.Mask(text)) }
	p, err := s.Inspected.Get(ticket)
	out := Inspection{Entry: hub.Entry{ID: show(p.ID), Name: p.Name, Description: show(p.Description)}, Ticket: ticket, Hash: p.Hash}
	for _, f := range p.Findings {
		f.Text = show(f.Text)
		out.Findings = append(out.Findings, f)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		f, at := p.Files[name], len(out.Files)
		file := InspectedFile{Name: show(name), Size: len(f.Data), Executable: f.Executable}
		if name == skills.Main {
			at = 0
		}
		if name == skills.Main || !textfile.IsBinary(f.Data) {
			file.Text = show(textfile.Clean(f.Data))
		}
		out.Files = slices.Insert(out.Files, at, file)
	}
	return out, err
}

func (c *call) installSkill(h hub.Hub, in struct {
	Ticket string `json:"ticket"`
	// Trust goes on despite a danger, and Replace archives a skill that has its name.
	Trust   bool `json:"trust,omitempty"`
	Replace bool `json:"replace,omitempty"`
}) (skillName, error) {
	p, err := c.Inspected.Get(in.Ticket)
	if err != nil {
		return skillName{}, err
	} else if danger := scan.Danger(p.Findings); danger != "" && !in.Trust {
		return skillName{}, invalid("%s is not installed, as it %s; if you have read it and trust it, set trust", p.Name, danger)
	}
	return skillName{p.Name}, h.Install(c.ctx, p, in.Replace)
}
