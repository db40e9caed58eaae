package sandbox

import (
	"fmt"
	"strings"
)

// SeatbeltProfile writes a plan for macOS, where the last rule that matches decides.
func (p Plan) SeatbeltProfile() string {
	lines := []string{
		`(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen) (deny job-creation)`,
		`(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (regex #"^/dev/(ttys|fd/)[0-9]+$"))`,
		`(deny network-outbound (remote unix-socket))`,
		`(allow network-outbound (literal "/private/var/run/mDNSResponder") (literal "/private/var/run/syslog"))`,
	}
	if !p.Network {
		lines = append(lines, `(deny network-outbound (remote ip))`, `(allow network-outbound (remote ip "localhost:*"))`)
	}
	for _, r := range p.steps() {
		path := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.Path) + `"`
		lines = append(lines, fmt.Sprintf(map[Access]string{
			Writable: `(allow file-read* file-write* network-outbound (subpath %s)) (deny file-write-unlink (literal %[1]s))`,
			ReadOnly: `(allow file-read* (subpath %s)) (deny file-write* network-outbound (subpath %[1]s))`,
			Hidden:   `(deny file-read* file-write* network-outbound (subpath %s)) (allow file-read-metadata (subpath %[1]s))`,
		}[r.Access], path))
	}
	return strings.Join(lines, "\n")
}
