package risk

import (
	"cmp"
	"slices"
	"strings"
)

// wrapper is a program that runs the rest of its arguments as a command.
type wrapper struct {
	pattern string
	valued  string // the options that take a value
	skip    int    // how many operands come before the command
	script  string // the options whose value is handed to a shell
	joins   bool   // the command too is handed to a shell
}

const (
	containers       = "docker|podman|nerdctl"
	kubectl          = "kubectl|oc|k"
	containerOptions = "-e|-u|-w|-v|-p|-l|-h|-m|--env|--env-file|--user|--workdir|--volume|--volumes-from|--publish|--name|--network|--net|--mount|" +
		"--platform|--entrypoint|--label|--memory|--cpus|--gpus|--restart|--add-host|--cap-add|--device|--hostname|--pull|--index|--shm-size"
	runnerOptions = "-p|-n|-e|-w|--package|--python|--with|--from|--project|--directory|--extra|--group|--env-file|--name|--prefix|--spec|--filter"
)

var wrappers = []wrapper{
	{pattern: "sudo|doas|pkexec|run0 !--list", valued: "-u|-g|-h|-p|-C|-D|-R|-T|-U|--user|--group|--chdir"},
	{pattern: "runuser", valued: "-u|-g|-s", script: "-c|--command"},
	{pattern: "su|sg|script|nix-shell", valued: "-s", skip: 2, script: "-c|--command|--run"},
	{pattern: "env|cross-env", valued: "-u|-C|--unset|--chdir", script: "-S|--split-string"},
	{pattern: "command|builtin|exec|nohup|setsid|busybox|toybox|unbuffer|chronic|fakeroot|noglob|xvfb-run|wsl|proxychains*|torsocks", valued: "-a"},
	{pattern: "nice|ionice|stdbuf|time|strace|ltrace|caffeinate", valued: "-n|-c|-o|-e|-p|--adjustment|--format"},
	{pattern: "nsenter|unshare|systemd-run|sshpass|dotenv", valued: "-t|-p|-e|-f|--target|--unit"},
	{pattern: "timeout|chroot|taskset|chrt|gosu|su-exec", valued: "-s|-k|--signal|--kill-after", skip: 1},
	{pattern: "flock", valued: "-w|-E|--timeout", skip: 1, script: "-c|--command"},
	{pattern: "watch|entr|watchexec", valued: "-n|-e|--interval", joins: true},
	{pattern: "ssh|autossh", valued: sshOptions, skip: 1, joins: true},
	{pattern: "vagrant|gcloud|fly|flyctl ... ssh", skip: 9, script: "-c|-C|--command"},
	{pattern: "tmux new|new-session|new-window|split-window|send-keys|send", valued: "-s|-t|-n|-c", joins: true},
	{pattern: "ansible", valued: "-m|-i|-u", skip: 1, script: "-a|--args"},
	{pattern: "screen", valued: "-S"},
	{pattern: containers + " exec|run", valued: containerOptions, skip: 1},
	{pattern: containers + " compose|container exec|run", valued: containerOptions, skip: 1},
	{pattern: "docker-compose|podman-compose|lxc|incus exec|run", valued: containerOptions, skip: 1},
	{pattern: kubectl + " exec|run", valued: "-n|-c|--namespace|--container|--context|--image", skip: 1},
	{pattern: "npx|bunx|pnpx|uvx", valued: runnerOptions, script: "-c|--call"},
	{pattern: "uv|poetry|pipenv|pipx|pdm|hatch|rye|pixi|conda|mamba|micromamba|heroku|railway|doppler|op run", valued: runnerOptions + "|-a|--app"},
	{pattern: "npm|pnpm|yarn|bundle|composer|mise|asdf|pyenv|rbenv exec|dlx", valued: runnerOptions, script: "-c|--call"},
	{pattern: "direnv|aws-vault exec", skip: 1},
	{pattern: "pnpm|yarn|bun +prisma|rimraf|knex|sequelize*|typeorm"},
	{pattern: "git submodule foreach", joins: true},
	{pattern: "git bisect run"},
	{pattern: "git rebase", skip: 9, script: "-x|--exec"},
}

// unwrap judges what a command runs in its turn, and reports whether it is a wrapper.
func (w *walker) unwrap(name string, args []string, stdin string) (stdout string, ok bool) {
	switch {
	case name == "command" && like("-v|-V", first(args)):
		return first(from(args, 1)), true
	case like("vi|vim|nvim|ex", name):
		for _, command := range allOptions(args, "-c").values("-c") {
			if text, ok := strings.CutPrefix(strings.TrimPrefix(command, ":"), "!"); ok {
				w.script(text, "")
			}
		}
	case name == "eval":
		return w.script(strings.Join(args, " "), stdin), true
	case name == "trap":
		return w.script(first(leadingOptions(args, "").operands), ""), true
	case name == "alias":
		for _, arg := range args {
			alias, value, _ := strings.Cut(arg, "=")
			w.script(value, "")
			w.aliases[alias] = value
		}
		return unknown, true
	case name == "xargs" || name == "parallel":
		return w.each(name, args, stdin), true
	case like("find|fd|fdfind", name):
		return w.find(name, args), true
	}
	for _, wrap := range wrappers {
		if rest, ok := matchCommand(wrap.pattern, w.words); ok {
			return w.wrapped(wrap, name, rest, stdin), true
		}
	}
	return "", false
}

func (w *walker) wrapped(wrap wrapper, name string, args []string, stdin string) string {
	defer w.isolate()()
	valued := wrap.valued + "|" + wrap.script
	o := leadingOptions(args, valued)
	for range wrap.skip {
		next := leadingOptions(from(o.operands, 1), valued)
		o = options{append(o.given, next.given...), next.operands}
	}
	words := o.operands
	for len(words) > 0 && (words[0] == "-" || like("?*=*", words[0]) && !wrap.joins) {
		variable, value, _ := strings.Cut(words[0], "=")
		w.vars[variable], words = value, words[1:]
	}
	if name == "ssh" {
		w.send(name, nil, stdin)
		w.dir = home
	}
	if like("env|sudo", name) {
		w.dir = w.resolve(first(o.values("-C|-D|--chdir")))
	}
	switch scripts := o.values(wrap.script); {
	case scripts != nil:
		return w.script(strings.Join(scripts, "\n")+" "+quote(words...), stdin)
	case len(words) == 0 && name == "env":
		return secret
	case len(words) == 0 && like("ssh|su|sudo|chroot", name):
		return w.runFile(stdin, nil, "") + unknown
	case len(words) == 0:
		return unknown
	case wrap.joins:
		return w.script(strings.Join(words, " "), stdin)
	default:
		return w.call(words, stdin)
	}
}

// each judges the command that xargs or parallel makes of its input.
func (w *walker) each(name string, args []string, stdin string) string {
	o := leadingOptions(args, "-I|-J|-n|-P|-L|-d|-a|-s|-E|-j|-N|--jobs|--max-args|--max-procs|--delimiter|--arg-file")
	words, item := slices.Clone(o.operands), derived(stdin)
	if i := slices.IndexFunc(words, func(word string) bool { return like(":::*", word) }); i >= 0 {
		if i == 0 {
			return w.script(strings.Join(words[1:], "\n"), "")
		}
		words = words[:i]
	}
	placeholder := cmp.Or(first(o.values("-I|-J|--replace")), "{}")
	if len(words) == 0 && name == "parallel" {
		return w.script(stdin, "")
	}
	if len(words) == 0 {
		return item
	}
	if !substitute(words, placeholder, item) {
		if stdin != "" && !computed(stdin) { // the input may hold options
			words = append(words, strings.Fields(stdin)...)
		}
		words = append(words, item)
	}
	if name == "parallel" {
		return w.script(strings.Join(words, " "), "")
	}
	return w.call(words, "")
}

func substitute(words []string, placeholder, item string) (found bool) {
	for i, word := range words {
		found = found || strings.Contains(word, placeholder)
		if words[i] = item; len(word)+strings.Count(word, placeholder)*len(item) <= maxText {
			words[i] = strings.ReplaceAll(word, placeholder, item)
		}
	}
	return found
}

func (w *walker) find(name string, args []string) string {
	root, actions := cmp.Or(first(leadingOptions(args, "").operands), "."), "-exec|-execdir|-ok|-okdir"
	if name != "find" {
		root, actions = ".", "-x|-X|--exec|--exec-batch"
	}
	if has(args, "-delete") && !has(args, "-*name|-*path|-*regex|-*time|-*min|-newer*|-size|-empty|-user|-xtype|-maxdepth") {
		w.wipe(root)
	}
	stdout := derived(w.readAll(args, ""))
	for len(args) > 0 && w.spend(1) {
		action := args[0]
		if args = args[1:]; !like(actions, action) {
			continue
		}
		end := slices.IndexFunc(args, func(arg string) bool { return arg == ";" || arg == "+" })
		if end < 0 {
			end = len(args)
		}
		words := slices.Clone(args[:end])
		if !substitute(words, "{}", root+"/"+unknown) && name != "find" {
			words = append(words, unknown)
		}
		stdout, args = derived(stdout, w.call(words, "")), args[end:]
	}
	return stdout
}
