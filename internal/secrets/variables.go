package secrets

import (
	"net/url"
	"os"
	"slices"
	"strings"
)

func hasWord(name, words string) bool {
	parts := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '.' || r == '-' })
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(" "+words+" ", " "+part+" ") })
}

// Named reports whether a variable's name suggests a secret.
func Named(name string) bool {
	upper := strings.ToUpper(name)
	return !hasWord(name, "SOCK FILE PATH DIR HOME") && name != "PWD" && (hasWord(name, "KEY KEYS APIKEY PASS PWD PAT AUTH COOKIE DSN WEBHOOK") ||
		slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"}, func(word string) bool { return strings.Contains(upper, word) }))
}

// AddVariable makes a variable's value known if it is a secret, and any password in a URL.
// In a file that is kept for secrets, every value is one unless its name says otherwise.
func (m *Masker) AddVariable(name, value string, kept bool) {
	u, err := url.Parse(value)
	if err == nil {
		m.Add(name, u.Query().Get("password"))
	}
	if err == nil && u.User != nil {
		password, _ := u.User.Password()
		_, written, _ := strings.Cut(value[:max(strings.LastIndexByte(value, '@'), 0)], "//")
		user, spelt, _ := strings.Cut(written, ":")
		if m.Add(name, password); spelt == "" && len(user) >= randomLength { // a token in the user's place
			spelt = user
		}
		m.Add(name, spelt)
	}
	const plain = "URL HOST DIR PATH FILE HOME ID IDS USER USERS CHANNEL CHANNELS ROOM MODEL PORT NAME REGION TAG ADDRESS MODE ENV IMAGE ZONE TZ PROVIDER PROXY CWD"
	if !isPath(value) && (kept && (Named(name) || !hasWord(name, plain)) || Named(name) && !isOrdinary(name, value)) {
		m.Add(name, value)
	}
}

// A value this long is no word or setting.
const randomLength = 20

// isPath looks for the top folder, since a key can begin with a slash.
func isPath(value string) bool {
	top, _, deep := strings.Cut(strings.TrimPrefix(value, "/"), "/")
	if !deep || value[0] != '/' {
		return top == "~"
	}
	_, missing := os.Stat("/" + top)
	return missing == nil
}

// isOrdinary reports whether a variable with a secret's word in its name holds a setting, as
// MAX_TOKENS and TOKEN_URL do. Masking such a value would garble the code that has it too.
func isOrdinary(name, value string) bool {
	const longWord = 14
	last := name[strings.LastIndexByte(name, '_')+1:]
	only := func(letters string) bool { return strings.Trim(value, letters) == "" }
	switch {
	case hasWord(last, "PASSWORD PASSWD PASS PASSPHRASE SECRET BASE"):
		return false
	case only("0123456789"):
		return len(value) < longWord
	case only("abcdefghijklmnopqrstuvwxyz_-"):
		return len(value) < longWord && !Named(value)
	case strings.Contains(value, "://"):
		return !hasWord(name, "WEBHOOK DSN")
	}
	return len(value) < randomLength && !Named(last)
}

const (
	// passed are the variables that programs need to work, and prefixes those of whole families.
	passed = `PATH HOME USER LOGNAME SHELL LANG LANGUAGE TERM COLORTERM TZ TMPDIR TMP TEMP EDITOR CI DISPLAY WAYLAND_DISPLAY SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS
		HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY REQUESTS_CA_BUNDLE CURL_CA_BUNDLE DOCKER_HOST KUBECONFIG AWS_PROFILE AWS_REGION TALARIA_HOME
		CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH MAKEFLAGS MANPATH SDKROOT DEVELOPER_DIR CLASSPATH VIRTUAL_ENV
		GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOPROXY GOSUMDB GONOSUMDB GONOSUMCHECK GOPRIVATE GONOPROXY GOFLAGS GOTOOLCHAIN GOINSECURE GOENV GOWORK GOOS GOARCH GOTMPDIR
		SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE USERNAME HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES
		PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES ALLUSERSPROFILE PUBLIC PSMODULEPATH OS COMPUTERNAME USERDOMAIN NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE INCLUDE LIB`
	prefixes = `LC_ XDG_ SSL_CERT_ GIT_AUTHOR_ GIT_COMMITTER_ GIT_SSL_ CGO_ CARGO_ RUST NODE_ NPM_CONFIG_ NVM_ PNPM_ YARN_ BUN_ DENO_ VOLTA_ PYTHON PIP_ UV_ POETRY_ PYENV_ CONDA_ MAMBA_
		JAVA_ JDK_ MAVEN_ GRADLE_ ANDROID_ DOTNET_ GEM_ RBENV_ ASDF_ MISE_ NIX_ HOMEBREW_ CMAKE_ CUDA_`
)

// Clean returns the part of an environment that a child process gets: what programs need, and nothing that looks secret.
func Clean(environ []string) []string {
	names, families := strings.Fields(passed), strings.Fields(prefixes)
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !slices.Contains(names, name) && (Named(name) || !slices.ContainsFunc(families, func(prefix string) bool { return strings.HasPrefix(name, prefix) }))
	})
}
