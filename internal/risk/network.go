package risk

import (
	"path"
	"slices"
	"strings"
)

const (
	downloaders = "curl|wget|fetch|http|https|xh|aria2c|lynx|nc|ncat|netcat|socat|telnet"
	sshOptions  = "-i|-p|-l|-o|-F|-J|-L|-R|-D|-E|-W|-b|-c|-m|-S"
)

var secretFiles = []string{
	"*/.ssh|*/.ssh/*|*/id_rsa|*/id_ed25519|*/id_ecdsa !*.pub|*/known_hosts|*/config|*/authorized_keys",
	envFiles,
	"*/.aws|*/.aws/*|*/.gnupg*|*/.kube|*/.kube/config|*/.docker/config.json|*/.config/gcloud*|*/.config/gh/*|*/.netrc|*/.npmrc|*/.pypirc|*/.pgpass",
	"*/.git-credentials|*/credentials|*/credentials.*|*/secrets.*|*/auth.json|*.key|*key.pem|*/.*_history|/etc/shadow|/etc/passwd|/proc/*/environ",
}

var decoders = []string{
	"base64|base32|basenc|openssl|gpg -d|-D|--decode|--decrypt", "xxd -r", "rev|uudecode|gunzip|zcat", "gzip|xz|bzip2|zstd -d",
	"aws s3 cp +-", "gsutil cat", "gh api",
}

// shellSetup lists the commands that are made for eval: they print settings for the shell.
var shellSetup = []string{
	"ssh-agent|dircolors", "brew shellenv", "direnv hook|export", "minikube docker-env", "* completion|completions", "conda|mamba|micromamba shell*",
	"pyenv|rbenv|nodenv|goenv|jenv|starship|zoxide|mise|fnm|opam|docker-machine|poetry init|virtualenv-init|activate|env",
}

// provenance stands for the output of a program by where it comes from.
func (w *walker) provenance(name string, args []string, stdin string) string {
	switch {
	case like(downloaders, name):
		return fetched
	case matchAny(shellSetup, w.words):
		return "\n"
	case matchAny([]string{"printenv|set !*", "gh auth token", "gcloud auth print-*", "security find-*|dump-*"}, w.words):
		return secret
	}
	input := derived(stdin, w.readAll(slices.DeleteFunc(slices.Clone(args), isOption), ""), strings.Join(args, ""))
	if matchAny(decoders, w.words) {
		return input + fetched
	}
	if like("tar|zip", name) && strings.Contains(input, secret) { // an archive of secrets is a secret
		w.files[w.resolve(first(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !like("*.t*|*.zip", arg) })))] = input
	}
	return input
}

func (w *walker) download(name string, args []string) {
	target, valued := "-o|--output", "-H|-d|-X|-u|-A|-w|-F"
	if name == "wget" {
		target, valued = "-O|--output-document", "-P"
	}
	o := allOptions(args, target+"|"+valued+"|--output-dir|--directory-prefix")
	files := o.values(target)
	if files == nil && (name == "wget" || o.has("-O|--remote-name")) {
		for _, url := range o.operands {
			files = append(files, path.Join(first(o.values("-P|--output-dir|--directory-prefix")), path.Base(url)))
		}
	}
	for _, file := range files {
		w.write(file, fetched)
	}
}

// send looks for a secret in what a program sends. One that only proves who is calling is let through.
func (w *walker) send(name string, args []string, stdin string) {
	sent := []string{stdin}
	switch {
	case like("scp|rsync|sftp|rclone", name) || matchAny([]string{"aws s3 cp|sync", "gsutil cp"}, w.words):
		files := allOptions(args, "-i|-F|-o|-e|--exclude").operands
		if last := len(files) - 1; last > 0 && strings.Contains(files[last], ":") {
			sent = append(sent, w.readAll(files[:last], ""))
		}
	case matchAny([]string{"gh gist create"}, w.words):
		sent = append(sent, w.readAll(args, ""))
	case like(downloaders+"|ssh|mail|mailx|sendmail|dig|nslookup", name):
		const data, uploads = "-d|-F|--data*|--form*|--json|--post-data", "-T|--upload-file|--post-file|--body-file"
		o := allOptions(args, data+"|"+uploads+"|-H|--header|-u|--user|--password|-o")
		sent = append(sent, w.readAll(o.values(uploads), ""))
		for _, value := range append(o.values(data), o.operands...) {
			sent = append(sent, value)
			if i := strings.IndexAny(value, "@<"); i >= 0 {
				file, _, _ := strings.Cut(value[i+1:], ";")
				sent = append(sent, w.read(file, ""))
			}
		}
	default:
		return
	}
	if strings.Contains(derived(sent...), secret) {
		w.raise(leakedSecret)
	}
}
