package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// harmless are the sockets that name look-ups, logging and local databases go through.
const harmless = "/run/nscd /run/systemd/resolve /run/systemd/userdb /run/systemd/journal /run/avahi-daemon /var/lib/sss/pipes/nss /run/postgresql /run/mysqld"

// waysOut lists the sockets through which another program would act for a command, and the disks themselves.
func waysOut(getenv func(string) string) []string {
	found := []string{getenv("SSH_AUTH_SOCK"), "/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/user", "/tmp/.X11-unix", "/dev/mem", "/dev/kmem", "/dev/port"}
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, name, bound := strings.Cut(strings.TrimSpace(line), " /"); bound {
			found = append(found, "/"+name)
		}
	}
	if table == nil { // macOS has no such table
		for _, pattern := range []string{"/tmp/tmux-*", "/tmp/com.apple.launchd.*", filepath.Join(os.TempDir(), "*.sock")} {
			more, _ := filepath.Glob(pattern) // an odd TMPDIR finds nothing
			found = append(found, more...)
		}
	}
	devices, _ := os.ReadDir("/dev")
	for _, device := range devices {
		if device.Type() == fs.ModeDevice && os.Geteuid() == 0 {
			found = append(found, "/dev/"+device.Name())
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(found))), func(path string) bool {
		_, missing := os.Lstat(path)
		return missing != nil || slices.ContainsFunc(strings.Fields(harmless), func(dir string) bool { return within(dir, strings.Replace(path, "/var/run/", "/run/", 1)) })
	})
}
