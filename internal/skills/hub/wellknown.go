package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/skills"
)

const indexSchema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"

// index is a site's list of skills. Version 0.1 has no schema, and lists each skill's
// files; 0.2 has one artifact for each, with its digest.
type index struct {
	Schema string `json:"$schema"`
	Skills []struct {
		Name, Description, Type, URL, Digest string
		Files                                []string
	}
}

// wellKnown collects a site's skills, each in a folder of its name.
func (h Hub) wellKnown(ctx context.Context, s source, c *collector) error {
	base, list, pick, err := h.readIndex(ctx, s.at)
	if err != nil {
		return err
	}
	pick = cmp.Or(s.path, pick)
	for _, entry := range list.Skills {
		switch name := skills.Slug(entry.Name); {
		case name == "" || pick != "" && !skills.Same(pick, name), list.Schema != "" && entry.Type != "skill-md" && entry.Type != "archive":
		case c.mainOnly || pick == "" && len(list.Skills) > 1: // the index says enough for a list
			err = c.text(name+"/"+skills.Main, fmt.Appendf(nil, "---\ndescription: %s\n---\n", strings.Join(strings.Fields(entry.Description), " ")))
		case list.Schema != "":
			err = h.verified(ctx, base, entry.URL, entry.Digest, func(data []byte) error { return c.artifact(data, name) })
		default:
			err = h.listed(ctx, base, name, entry.Files, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readIndex takes a site's address, its index's, or that of a skill beside the index.
func (h Hub) readIndex(ctx context.Context, address string) (base *url.URL, list index, pick string, err error) {
	origin, rest, _ := strings.Cut(strings.TrimRight(address, "/"), "/.well-known/")
	folders := []string{"agent-skills", "skills"}
	if folder, name, _ := strings.Cut(rest, "/"); folder != "" {
		folders, pick = []string{folder}, strings.TrimSuffix(name, "index.json")
	}
	var data []byte
	for i := 0; i < len(folders) && (i == 0 || err != nil); i++ {
		if base, err = url.Parse(origin + "/.well-known/" + folders[i] + "/index.json"); err == nil {
			data, err = h.get(ctx, base.String())
		}
		if err == nil && json.Unmarshal(data, &list) != nil {
			err = errNotFound
		}
	}
	if errors.Is(err, errNotFound) {
		err = errors.New("the site has no index of skills under /.well-known/")
	} else if list.Schema != "" && list.Schema != indexSchema {
		err = fmt.Errorf("its index has the unknown format %q; update Talaria", list.Schema)
	}
	return base, list, pick, err
}

func (h Hub) verified(ctx context.Context, base *url.URL, address, digest string, use func([]byte) error) error {
	at, err := base.Parse(address)
	if err != nil {
		return err
	}
	data, err := h.get(ctx, at.String())
	if err != nil {
		return err
	} else if !strings.EqualFold(digest, fmt.Sprintf("sha256:%x", sha256.Sum256(data))) {
		return fmt.Errorf("%s does not have the digest that the index gives, so it is not used; tell the site's owner", at)
	}
	return use(data)
}

func (h Hub) listed(ctx context.Context, base *url.URL, name string, files []string, c *collector) error {
	for _, file := range slices.Compact(slices.Sorted(slices.Values(append(files, skills.Main)))) {
		if !filepath.IsLocal(file) {
			return fmt.Errorf("%q in it would land outside its folder", file)
		}
		data, err := h.get(ctx, base.JoinPath("..", name, file).String())
		if err = cmp.Or(err, c.text(path.Join(name, file), data)); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}
