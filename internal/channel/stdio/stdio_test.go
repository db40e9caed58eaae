//go:build unix

package stdio

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

// greets answers hello, and reads the first request.
const greets = `echo $$ > pid; read -r l; echo '{"id":1,"op":"done","version":1}'; read -r l; `

func scripted(t *testing.T, script string) *adapter {
	opened, err := Program{Name: "it", Command: []string{"sh", "-c", script}}.Open(channel.Config{Dir: t.TempDir()})
	testkit.OK(t, err)
	a := opened.(*adapter)
	t.Cleanup(func() { testkit.OK(t, a.Close()) })
	return a
}

func TestAProgramThatMisbehavesIsNamedAndStartedAgain(t *testing.T) {
	for want, script := range map[string]string{
		"ended (exit status 3): no module": "echo no module >&2; exit 3",
		"speaks version 2":                 `read -r l; echo '{"id":1,"op":"done","version":2}'; read -r l`,
		"needs an id and a chat":           greets + `echo '{"id":2,"op":"deliver"}'; read -r l`,
		"over the limit of 1 MiB":          greets + `printf '{"op":"log"}%1048576s\n' ''; read -r l`,
		`"Welcome!"`:                       greets + "echo Welcome!; read -r l",
	} {
		a := scripted(t, `if [ -e pid ]; then `+greets+`echo '{"id":2,"op":"done","text":"me"}'; exit; fi; : > pid; `+script)
		_, err := a.Whoami(t.Context())
		testkit.Fails(t, err, want)
		name, err := a.Whoami(t.Context())
		testkit.OK(t, err)
		testkit.Equal(t, name, "me")
	}
}

func TestAProgramThatNeitherReadsNorWritesIsHung(t *testing.T) {
	a := scripted(t, "exec sleep 600")
	a.patience = time.Millisecond
	testkit.Fails(t, a.Upload(t.Context(), channel.Address{}, channel.File{Body: strings.NewReader("x")}), "it hung")
}

func TestAnIdleProgramIsEnded(t *testing.T) {
	a := scripted(t, greets+`echo '{"id":2,"op":"done"}'; read -r l`)
	a.linger = 0
	_, err := a.Whoami(t.Context())
	testkit.OK(t, err)
	testkit.Eventually(t, "its end", func() bool { return !testkit.Running(t, strings.TrimSpace(testkit.Read(a.dir, "pid"))) })
}

func TestErrorsKeepTheirKindAndLogsAreLimited(t *testing.T) {
	a := scripted(t, greets+`yes '{"op":"log","text":"noise"}' | head -n 300
		echo '{"id":2,"op":"error","kind":"refused","text":"no such chat"}'; read -r l
		echo '{"id":3,"op":"error","kind":"throttled","seconds":2.5,"everywhere":true}'; read -r l`)
	var log strings.Builder
	a.log = slog.New(slog.NewTextHandler(&log, nil))
	_, err := a.Send(t.Context(), channel.Outgoing{})
	testkit.Equal(t, errors.Is(err, channel.ErrRefused) && err.Error() == "no such chat", true)
	_, err = a.Send(t.Context(), channel.Outgoing{})
	throttled, _ := errors.AsType[*channel.Throttled](err)
	testkit.Equal(t, throttled, &channel.Throttled{After: 2500 * time.Millisecond, Everywhere: true})
	testkit.Equal(t, strings.Count(log.String(), "noise"), logsPerMinute)
}

type fullDisk struct{ channel.Host }

func (fullDisk) Deliver(context.Context, channel.Message) error {
	return errors.New("the disk is full")
}

func TestAMessageThatWasNotStoredIsNotAcknowledged(t *testing.T) {
	a := scripted(t, greets+`echo '{"id":2,"op":"deliver","message":{"id":"m","chat":"c"}}'; cat > heard`)
	testkit.Fails(t, a.Receive(t.Context(), fullDisk{}), "the disk is full")
	<-a.running.gone
	testkit.Equal(t, testkit.Read(a.dir, "heard"), "")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"id":2,"op":"deliver","message":{"id":"m","chat":"c"}}`))
	f.Add([]byte(`{"id":2,"op":"error","kind":"throttled","seconds":1e300}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		r, err := parse(line)
		if throttled, ok := errors.AsType[*channel.Throttled](r.failure()); ok {
			testkit.Equal(t, throttled.After >= time.Second && throttled.After <= 24*time.Hour, true)
		}
		testkit.Equal(t, err == nil && r.Op == "deliver" && r.Message.ID == "", false)
	})
}
