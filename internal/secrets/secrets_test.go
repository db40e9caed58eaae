package secrets

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/talaria/talaria/internal/testkit"
)

func FuzzAStreamIsMaskedHoweverItIsSplit(f *testing.F) {
	for size := range uint8(12) {
		f.Add("a key-0123456789 b key-0123456789-long key-01234 key-0123456789", size)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var m Masker
		m.Add("A", "key-0123456789")
		m.Add("B", "key-0123456789-long")
		var got strings.Builder
		w := m.Writer(&got)
		for rest := text; rest != ""; rest = rest[min(int(size)+1, len(rest)):] {
			_, err := w.Write([]byte(rest[:min(int(size)+1, len(rest))]))
			testkit.OK(t, err)
		}
		w.Flush()
		testkit.Equal(t, got.String(), m.Text(text))
		testkit.Lacks(t, got.String(), "key-0123456789")
	})
}

func TestWhatCountsAsASecret(t *testing.T) {
	var m Masker
	m.AddVariable("API_KEY", "made/up+key=1234", false)
	m.AddVariable("DATABASE_URL", "postgres://app:made-up-pass@db/app", false)
	m.AddVariable("POSTGRES_PASSWORD", "postgres", false)
	m.AddVariable("BASE_URL", "https://example.com/v1", true)
	m.AddVariable("ANYTHING", "made-up-other", true)
	testkit.Equal(t, m.Text("made%2Fup%2Bkey%3D1234 postgres://app:made-up-pass@db https://example.com/v1 made-up-other"),
		"[secret:API_KEY] postgres://app:[secret:DATABASE_URL]@db https://example.com/v1 [secret:ANYTHING]")
	for name, value := range map[string]string{
		"DB_PASSWORD": "correct-horse", "PIN_PASSWORD": "12345678901", "SECRET_KEY_BASE": "a1b2c3d4e5f6a7b8", "AWS_SECRET_ACCESS_KEY": "/madeUp0/madeUp1madeUp2madeUp3",
		"DB": "postgres://u:p%40ss%2fw0rd!x@db", "REMOTE": "https://ghp_madeUp0madeUp1madeUp2@host",
	} {
		m.AddVariable(name, value, false)
		testkit.Contains(t, m.Text(value), Mark+name)
	}
	for _, before := range []string{"", "u", "u:"} {
		testkit.Contains(t, m.Text(base64.StdEncoding.EncodeToString([]byte(before+"made/up+key=1234"))), Mark)
	}
}

func TestCleanKeepsWhatProgramsNeed(t *testing.T) {
	environ := strings.Fields("PATH=/bin OPENAI_API_KEY=a LC_ALL=C NPM_CONFIG__AUTH=a CARGO_REGISTRY_TOKEN=a GOPROXY=off https_proxy=p UNKNOWN=a")
	testkit.Equal(t, Clean(environ), strings.Fields("PATH=/bin LC_ALL=C GOPROXY=off https_proxy=p"))
}

func TestKeyringKeepsProfilesApart(t *testing.T) {
	keyring.MockInit()
	testkit.OK(t, Store("work", "KEY", "made-up-value"))
	get := func(profile string) (string, error) {
		v := Vault{Sources: map[string]Source{"KEY": {Keyring: true}}, Profile: profile, Masker: &Masker{}}
		return v.Masker.Text(v.Get("KEY")), v.Err()
	}
	masked, err := get("work")
	testkit.OK(t, err)
	testkit.Equal(t, masked, "[secret:KEY]")
	_, err = get("default")
	testkit.Fails(t, err, "talaria secrets set KEY")
	testkit.OK(t, Forget("work", "KEY"))
	_, err = get("work")
	testkit.Fails(t, err, "keyring")
}
