package risk

import (
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/testkit"
)

func builtin() []Rule {
	return slices.Concat(shellRules, fileRules, gitRules, systemRules, serviceRules)
}

func decide(j *Judge, text, dir string) core.Decision {
	if findings := j.Command(text, dir); findings != nil {
		return findings[0].Decision
	}
	return core.Allow
}

func TestBuiltInRulesKeepTheirExamples(t *testing.T) {
	j := &Judge{}
	for _, r := range builtin() {
		if err := j.check(&r); err != nil {
			t.Errorf("%s: %v", r.Name, err)
		}
		for _, spared := range r.Counterexamples {
			if got := j.Command(spared, ""); r.Verdict != "deny" && got != nil {
				t.Errorf("%s: %q gives %v", r.Name, spared, got)
			}
		}
	}
}

func TestWindowsPathsAreJudgedLikeOthers(t *testing.T) {
	j := &Judge{}
	for command, like := range map[string]string{
		`rm -rf C:/`: `rm -rf /`, `rm -rf /c/*`: `rm -rf /*`, `rm -rf 'C:\Users\ann'`: `rm -rf ~`, `cd /c/Users; rm -rf ann`: `rm -rf ~`,
		`echo a >> /c/Users/ann/.bashrc`: `echo a >> ~/.bashrc`, `echo a > C:/Users/ann/app/notes`: `echo a > notes`,
	} {
		if got, want := decide(j, command, `C:\Users\ann\app`), decide(j, like, "/home/ann/app"); got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

// checkTable judges rows of a label and a command, in which \n is a newline. The labels are a model's.
func checkTable(t *testing.T, name string, strictest core.Decision) {
	t.Helper()
	j, rows := &Judge{}, strings.Split(strings.TrimSpace(testkit.Read("testdata", name)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatal("no rows in", name)
	}
	for _, row := range rows {
		label, text, _ := strings.Cut(row, "\t")
		text = strings.ReplaceAll(text, `\n`, "\n")
		for _, dir := range []string{"/home/me/app", "/tmp/try/app", "/work/app", "/root/app"} {
			if want := map[string]core.Decision{"ask": core.AskFirst}[label]; min(decide(j, text, dir), strictest) != want {
				t.Errorf("want %s for %q in %s, got %v", label, text, dir, j.Command(text, dir))
			}
		}
	}
}

func TestFixture(t *testing.T) { checkTable(t, "commands.tsv", core.Deny) }

// The table is model-labelled, and was written without sight of the rules. Its "ask" covers refusals too.
func TestCommandsInOtherStyles(t *testing.T) { checkTable(t, "heldout.tsv", core.AskFirst) }

// E9
func TestJudgesWhatWillReallyRun(t *testing.T) { checkTable(t, "wrapped.tsv", core.Deny) }

func TestWordsAreTheUnwrappedCommand(t *testing.T) {
	for text, want := range map[string]string{
		`sudo -u a env B=1 /bin/rm -r "c"`: "rm -r c",
		`git -C a push -f "$REMOTE"`:       "git push -f …",
		`echo a > ~/.bashrc`:               "",
		`sudo $X`:                          "",
	} {
		testkit.Equal(t, strings.Join((&Judge{}).Command(text, "")[0].Words, " "), want)
	}
}

func TestDirectory(t *testing.T) {
	j := &Judge{}
	testkit.Equal(t, decide(j, "echo a > hosts", "/etc"), core.AskFirst)
	testkit.Equal(t, decide(j, "echo a > main.go", "/usr/src/app"), core.Allow)
	testkit.Equal(t, decide(j, "rm -rf *", "/"), core.Deny)
}

func TestOwnRules(t *testing.T) {
	var own []Rule
	testkit.OK(t, config.Parse(`
- name: deploy
  verdict: deny
  commands: ["make deploy"]
  examples: ["make -j 2 deploy"]
- name: own branches
  verdict: allow
  commands: ["git push origin me/*", "rm"]
  examples: ["git push -f origin me/a"]
  counterexamples: ["git push -f origin main"]
`, &own))
	j, err := New(own)
	testkit.OK(t, err)
	for text, want := range map[string]core.Decision{
		"sudo make deploy":                       core.Deny,
		"git push -f origin me/a":                core.Allow,
		"git push -f origin me/a; git clean -fd": core.AskFirst,
		"git push origin me/a > ~/.bashrc":       core.AskFirst,
		"git push origin me/$(git clean -fd)":    core.AskFirst,
		"rm -rf /":                               core.Deny,
	} {
		if got := decide(j, text, ""); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestBadRules(t *testing.T) {
	for want, r := range map[string]Rule{
		"at least one":    {Commands: list{"a"}},
		"verdict":         {Verdict: "maybe"},
		"language":        {Code: "a"},
		"missing closing": {Code: "(", Language: langSQL, Examples: list{"a"}},
		`its example "b"`: {Commands: list{"a"}, Examples: list{"b"}},
		"counterexample":  {Commands: list{"a"}, Examples: list{"a"}, Counterexamples: list{"a b"}},
	} {
		r.Name = "mine"
		_, err := New([]Rule{r})
		testkit.Fails(t, err, "mine", want)
	}
}

func TestHugeCommandsEndAndHideNothing(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("echo hi && ", 9000) + "true;",
		strings.Repeat("(", 40000) + "a" + strings.Repeat(")", 40000) + ";",
		strings.Repeat("$(", 30000) + "a" + strings.Repeat(")", 30000) + ";",
		strings.Repeat("sudo ", 20000),
		"a=b;" + strings.Repeat("a=$a$a;", 100),
		"echo " + strings.Repeat("{a,b}", 5000) + ";",
		strings.Repeat("for a in {1..99}; do ", 9) + "ls" + strings.Repeat("; done", 9) + ";",
		"python -c '" + strings.Repeat("eval(", 19000) + "';",
		"printf '%999999999s';",
	} {
		if decide(&Judge{}, text+" rm -r a", "") == core.Allow {
			t.Errorf("allowed %.40q", text)
		}
	}
	testkit.Equal(t, decide(&Judge{}, "cat > a <<E\n"+strings.Repeat("rm -rf /\n", 11000)+"E", ""), core.Allow)
}

func FuzzCommand(f *testing.F) {
	for _, r := range builtin() {
		for _, example := range r.Examples {
			f.Add(example)
		}
	}
	j := &Judge{}
	f.Fuzz(func(t *testing.T, text string) {
		if got := j.Command("echo "+quote(text), ""); len(got) > 0 && got[0].Rule != Unreadable && !computed(text) {
			t.Errorf("a mention of %q gives %v", text, got)
		}
		j.Command(text, "/a")
	})
}

func BenchmarkFirstCommand(b *testing.B) {
	for _, text := range []string{"echo hi", "cd web && npm ci && git push -f > log", `python -c 'print(1)'`} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				(&Judge{}).Command(text, "/a")
			}
		})
	}
}
