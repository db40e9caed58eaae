package skills

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/textfile"
)

// Kind names the skills' changes in the journal, and their folder in a home.
const Kind = "skills"

const (
	// MaxFile is the most that is read of one file.
	MaxFile  = 1 << 20
	maxDepth = 6
)

//go:embed bundled
var bundled embed.FS

// Options is the skills section of the settings.
type Options struct {
	ExternalDirs     []string            `yaml:"external_dirs"`
	Disabled         []string            `yaml:"disabled"`
	PlatformDisabled map[string][]string `yaml:"platform_disabled"`
	Config           map[string]any      `yaml:"config"`
	Approval         bool                `yaml:"write_approval"`
	// ReviewEvery is in tool calls.
	ReviewEvery int `yaml:"creation_nudge_interval"`
}

// Where a skill comes from. Only the agent's own change without the owner's word.
const (
	ByAgent  = "agent"
	ByUser   = "user"
	FromHub  = "hub"
	External = "external"
	Bundled  = "bundled"
)

// Skill is one that was found.
type Skill struct {
	Meta
	Category string
	Origin   string
	Dir      string // "" for a bundled one
	// Problem says why it cannot be read, if it cannot.
	Problem string
	// Hides has the folders of other skills with its name.
	Hides []string

	main     string // the name of its SKILL.md, in whatever case
	lastUsed time.Time
}

// Library is the skills of one home. It looks at them afresh each time, as people edit them.
type Library struct {
	Options
	Journal *journal.Journal
	Getenv  func(string) string
}

func (l Library) dir() string { return filepath.Join(l.Journal.Home, Kind) }

// All returns the skills that are not disabled, by name. The home's hide those of
// external folders, and these the bundled ones.
func (l Library) All() []Skill {
	cache := openCache(l.Journal.Home)
	defer cache.save()
	all := cache.walk(nil, l.dir(), "", ByUser, 0)
	usage, installed := readUsage(l.dir()), installedNames(l.dir())
	for i, s := range all {
		if name := installed[s.Dir]; name != "" {
			all[i].Name, all[i].Origin = name, FromHub
		} else if usage.byAgent(s) {
			all[i].Origin = ByAgent
		}
	}
	for _, dir := range l.ExternalDirs {
		all = cache.walk(all, paths.Abs(l.Journal.Home, dir), "", External, 0)
	}
	builtIn, _ := bundled.ReadDir("bundled") // embedded, so it is there
	for _, folder := range builtIn {
		all = append(all, load(Skill{Origin: Bundled, main: Main, Meta: Meta{Name: folder.Name()}}, folder.Name()))
	}
	seen, folders := map[string]bool{}, map[string][]string{}
	for _, name := range l.Disabled {
		seen[flat(name)] = true
	}
	all = slices.DeleteFunc(all, func(s Skill) bool {
		hidden := seen[flat(s.Name)]
		if seen[flat(s.Name)] = true; hidden && s.Dir != "" {
			folders[flat(s.Name)] = append(folders[flat(s.Name)], s.Dir)
		}
		return hidden
	})
	for i, s := range all {
		all[i].lastUsed = usage.lastUse(s.Name)
		all[i].Hides = slices.DeleteFunc(folders[flat(s.Name)], func(dir string) bool { return paths.Real(dir) == paths.Real(s.Dir) })
	}
	slices.SortFunc(all, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// In returns the skills in a folder.
func In(dir string) []Skill { return (*cache)(nil).walk(nil, dir, "", ByUser, 0) }

// walk follows links, as people link skills in. Its depth bounds any circle.
func (c *cache) walk(found []Skill, dir, category, origin string, depth int) []Skill {
	var entries []os.DirEntry
	s, isSkill := c.skill(dir, func() (Skill, bool) {
		entries, _ = os.ReadDir(dir) // no folder, no skills
		i := slices.IndexFunc(entries, func(entry os.DirEntry) bool { return strings.EqualFold(entry.Name(), Main) })
		if i < 0 || depth == 0 && origin != External {
			return Skill{}, false
		}
		return load(Skill{Dir: dir, main: entries[i].Name()}, filepath.Base(dir)), true
	})
	if isSkill {
		s.Origin, s.Category = origin, cmp.Or(strings.TrimSuffix(path.Dir(category), "."), s.Metadata.Hermes.Category)
		return append(found, s)
	}
	for _, entry := range entries {
		if name := entry.Name(); depth < maxDepth && !entry.Type().IsRegular() && name[0] != '.' && name != "node_modules" {
			found = c.walk(found, filepath.Join(dir, name), path.Join(category, name), origin, depth+1)
		}
	}
	return found
}

func load(s Skill, folder string) Skill {
	data, err := s.Read(s.main)
	var body string
	if s.Meta, body = Parse(data, folder); err != nil {
		s.Problem = err.Error()
	} else if body+s.Description == "" {
		s.Problem = filepath.Join(s.Dir, s.main) + " is empty; write the steps in it"
	}
	s.Category = s.Metadata.Hermes.Category
	return s
}

// Read returns one of the skill's files. Neither its name nor a link may lead out of the folder.
func (s Skill) Read(name string) ([]byte, error) {
	if s.Dir == "" {
		return bundled.ReadFile(path.Join("bundled", s.Name, path.Clean("/"+name)))
	}
	file := filepath.Join(s.Dir, name)
	target := paths.Real(file)
	if linkedMain := name == s.main && strings.EqualFold(filepath.Ext(target), ".md"); !filepath.IsLocal(name) || !linkedMain && !paths.Within(paths.Real(s.Dir), target) {
		return nil, fmt.Errorf("%s is outside the skill's folder", name)
	}
	return textfile.Read(file, MaxFile)
}

// FileNames lists the skill's files, up to a few hundred.
func (s Skill) FileNames() (names []string) {
	if s.Dir == "" {
		return []string{Main}
	}
	_ = fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // what cannot be read is not listed
		case len(names) == 500:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules" || entry.Name() == "__pycache__"):
			return fs.SkipDir
		case !entry.IsDir():
			names = append(names, name)
		}
		return nil
	})
	return names
}

// ErrNoSkill is wrapped by the error for a name that fits none.
var ErrNoSkill = errors.New("there is no skill")

// Find returns a skill by its name, or its folder's.
func (l Library) Find(name string) (Skill, error) {
	all, last := l.All(), path.Base(name)
	i := slices.IndexFunc(all, func(s Skill) bool { return Same(s.Name, last) })
	if i < 0 {
		i = slices.IndexFunc(all, func(s Skill) bool { return s.Dir != "" && filepath.Base(s.Dir) == last })
	}
	if i >= 0 {
		return all[i], nil
	}
	var similar []string
	for _, s := range Rank(all, name, Skill.searchable) {
		similar = append(similar, s.Name)
	}
	if similar != nil {
		return Skill{}, fmt.Errorf("%w %q; the nearest are %s", ErrNoSkill, name, strings.Join(similar[:min(len(similar), 5)], ", "))
	}
	return Skill{}, fmt.Errorf("%w %q", ErrNoSkill, name)
}

func (s Skill) searchable() (name, about string) {
	return s.Name, strings.Join(append([]string{s.Description, s.Category}, s.Metadata.Hermes.Tags...), " ")
}

// Rank returns the items that have any of a query's words, best first. A word counts
// for more in a name, and for less the more items have it.
func Rank[T any](items []T, query string, text func(T) (name, about string)) (found []T) {
	scores, order := make([]float64, len(items)), []int{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > 4 {
			word = strings.TrimSuffix(word, "s")
		}
		weights := map[int]float64{}
		for i, item := range items {
			if name, about := text(item); strings.Contains(name, word) {
				weights[i] = 3 + float64(len(word))/float64(len(name))
			} else if strings.Contains(strings.ToLower(about), word) {
				weights[i] = 1
			}
		}
		for i, weight := range weights {
			scores[i] += weight * math.Log(1+float64(len(items))/float64(len(weights)))
		}
	}
	for i, score := range scores {
		if score > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	for _, i := range order {
		found = append(found, items[i])
	}
	return found
}
