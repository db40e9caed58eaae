package risk

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// home stands for the home directory in a resolved path, at the depth that most systems have it.
const home = "/home/~"

// projectPlaces are the folders outside a home in which people keep projects.
const projectPlaces = "/opt/*|/var/www*|/var/lib/*/*|/usr/src/*|/usr/local/src/*|/tmp/*|/var/tmp/*|/private/tmp/*|/private/var/folders/*"

func hasDrive(name string) bool { return len(name) > 2 && name[1:3] == ":/" }

// withoutDrive spells C:\Users, and the /c/Users of Git's bash, as the /Users that the rules know.
func withoutDrive(name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	if hasDrive(name) || path.IsAbs(name) && len(top) == 1 && unicode.IsLetter(rune(top[0])) {
		return path.Join("/", name[2:])
	}
	return name
}

// resolve cleans a path, and makes it absolute if the directory is known.
func (w *walker) resolve(name string) string {
	if w.spend(len(w.dir)); w.windows {
		name = withoutDrive(name)
	}
	switch top, rest, _ := strings.Cut(name, "/"); {
	case strings.HasPrefix(top, "~"):
		return path.Join(home, rest)
	case path.IsAbs(name) || computed(top):
		return path.Clean(name)
	default:
		return path.Join(w.dir, name)
	}
}

// place spells a path as rules do: from "~" in anyone's home, from "." in the project, or else
// from "/". So a project that lies under /opt or /tmp is neither a system folder nor scratch.
func (w *walker) place(name string) string {
	relative := !path.IsAbs(name) && w.dir == w.project
	name = w.resolve(name)
	parts := strings.Split(name, "/")
	switch {
	case like("/root|/root/*", name):
		return path.Join("~", path.Join(parts[2:]...))
	case like("/home/*|/Users/*", name) && parts[2] != "*":
		return path.Join("~", path.Join(parts[3:]...))
	case !path.IsAbs(name):
		return "./" + name
	case (like(projectPlaces, w.project) || relative && w.project == "/tmp") && strings.HasPrefix(name, w.project+"/"):
		return "." + strings.TrimPrefix(name, w.project)
	default:
		return strings.TrimPrefix(name, "/private") // where macOS keeps /etc and /var
	}
}

func (w *walker) read(name, stdin string) string {
	if like("-|/dev/stdin|/dev/fd/0", name) {
		return stdin
	}
	if content, ok := w.files[w.resolve(name)]; ok && w.spend(len(content)) {
		return content
	}
	switch {
	case name == "/dev/null":
		return ""
	case like("/dev/tcp/*|http://*|https://*", name) || strings.Contains(name, fetched):
		return fetched
	case like("*.pid", name):
		return someNumber
	case matchPath(secretFiles, w.place(name)):
		return secret
	default:
		return stored
	}
}

// readAll reads as cat does.
func (w *walker) readAll(names []string, stdin string) string {
	if len(names) == 0 {
		return stdin
	}
	var b strings.Builder
	for _, name := range names {
		if content := w.read(name, stdin); w.spend(len(content)) {
			b.WriteString(content)
		}
	}
	return b.String()
}

// write judges a change to a file, and remembers the content in case the command goes on to run it.
func (w *walker) write(name, content string) {
	if !w.spend(stepWork+len(name)+len(content)) || like("/dev/null|-", name) {
		return
	}
	w.files[w.resolve(name)] = content
	place := w.place(name)
	w.apply(func(r *Rule) bool { return matchPath(r.Writes, place) })
}

func (w *walker) wipe(name string) {
	place := w.place(name)
	if path.Base(place) == "*" {
		place = path.Dir(place)
	}
	w.apply(func(r *Rule) bool { return matchPath(r.Wipes, place) })
}

// writer is a program that changes the files which its arguments name.
type writer struct {
	pattern string
	valued  string // other options that take a value
	target  string // the options that name such a file; without any, the operands do
	skip    int    // how many operands are not files
}

var writers = []writer{
	{pattern: "rm|unlink|rmdir|shred|srm|truncate|trash|trash-put", valued: "-s|-n|--size"},
	{pattern: "sed -i|--in-place !-e|-f|--expression", skip: 1},
	{pattern: "sed|perl|ruby -i|--in-place -e|-f|--expression", valued: "-e|-f|--expression"},
	{pattern: "awk|gawk +inplace", valued: "-i|-v|-F", skip: 1},
	{pattern: "ed|ex|patch|sponge|sudoedit|dos2unix", valued: "-i|-c"},
	{pattern: "yq -i|--inplace", skip: 1},
	{pattern: "chmod|chown|chgrp|chattr|setfacl !600|700|400|go-*|og-*|*.pub|-x|-w|-r", skip: 1},
	{pattern: "chmod -x|-w|-r"},
	{pattern: "sort|gpg|pandoc", target: "-o|--output"},
	{pattern: "openssl", target: "-out"},
	{pattern: "tar +-x|--extract|x*f", valued: "-f", target: "-C|--directory"},
	{pattern: "unzip", target: "-d"},
}

// changeFiles judges the paths that a program writes, moves or removes.
func (w *walker) changeFiles(name string, args []string, stdin string) {
	switch name {
	case "cp", "mv", "ln", "install", "rsync", "scp":
		w.copy(name, args)
	case "curl", "wget":
		w.download(name, args)
	case "tee":
		for _, file := range allOptions(args, "").operands {
			w.write(file, stdin)
		}
	case "dd":
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg, "of="); ok {
				w.write(file, derived(stdin))
			}
		}
	case "rm":
		if o := allOptions(args, ""); o.has("-r|-R|--r*") {
			for _, folder := range o.operands {
				w.wipe(folder)
			}
		}
	}
	for _, program := range writers {
		if _, ok := matchCommand(program.pattern, w.words); !ok {
			continue
		}
		o := allOptions(args, program.valued+"|"+program.target)
		files := from(o.operands, program.skip)
		if program.target != "" {
			files = o.values(program.target)
		}
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return file == "" }) {
			w.write(file, w.read(file, ""))
		}
	}
}

func (w *walker) copy(name string, args []string) {
	valued := "-t|--target-directory|-m|-o|-g|-S"
	if name == "rsync" || name == "scp" {
		valued = "-e|--exclude|--include"
	}
	o := allOptions(args, valued)
	sources, target := o.operands, first(o.values("--target-directory"))
	if name != "rsync" {
		target += first(o.values("-t"))
	}
	if last := len(sources) - 1; target == "" && last > 0 {
		sources, target = sources[:last], sources[last]
	}
	if target == "" || o.has("-n") && name != "ln" || o.has("--no-clobber") {
		return
	}
	if o.has("--delete*") {
		w.wipe(target)
	}
	for _, source := range sources {
		content := w.read(source, "")
		if content == "" {
			w.raise(emptiedFile)
		}
		if name == "mv" {
			w.write(source, stored)
		}
		if like("*/|.|..|~|/tmp", target) {
			w.write(target+"/"+path.Base(source), content)
		} else {
			w.write(target, content)
		}
	}
}
