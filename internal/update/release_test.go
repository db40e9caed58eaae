package update

import (
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/testkit"
)

const checksums = "aa  talaria_1.9.0_linux_amd64.tar.gz\r\nbb *talaria_1.10.0_linux_amd64.tar.gz\ncc  talaria_1.10.0-rc.1_linux_amd64.tar.gz\n" +
	"dd  talaria_2.0.0_amd64.deb\nee  talaria_2.0.0_windows_amd64.zip\nff  talaria_3.0.0/../x_linux_amd64.tar.gz\n"

func TestTheNewestArchiveForTheSystemIsChosen(t *testing.T) {
	r := newest(checksums, "linux", "amd64")
	testkit.Equal(t, r, Release{Version: "v1.10.0", file: "talaria_1.10.0_linux_amd64.tar.gz", sum: "bb"})
	testkit.Equal(t, newest(checksums, "windows", "amd64").sum, "ee")
	testkit.Equal(t, newest(checksums, "linux", "arm64"), Release{})
	for version, want := range map[string]bool{"(devel)": true, "v1.9.0": true, "v1.10.0-rc.1": true, "v1.10.0": false, "v2.0.0": false} {
		testkit.Equal(t, r.NewerThan(version), want)
	}
}

func FuzzChecksums(f *testing.F) {
	f.Add(checksums)
	f.Fuzz(func(t *testing.T, text string) {
		if r := newest(text, "linux", "amd64"); strings.ContainsAny(r.file, `/\%? `) {
			t.Errorf("%q is more than a file's name", r.file)
		}
	})
}

func TestOnlyHTTPSAndThisMachineAreTrusted(t *testing.T) {
	request := func(address string) *http.Request {
		u, err := url.Parse(address)
		testkit.OK(t, err)
		return &http.Request{URL: u}
	}
	for address, want := range map[string]bool{
		"https://a.test": true, "http://localhost:1": true, "http://[::1]": true, "http://a.test": false, "http://localhost.a.test": false, "file:///a": false, "a.test": false,
	} {
		testkit.Equal(t, secure(request(address).URL), want)
		testkit.Equal(t, checkRedirect(request(address), []*http.Request{request("http://localhost")}) == nil, want)
	}
	testkit.Fails(t, checkRedirect(request("http://localhost"), []*http.Request{request("https://a.test")}), "away from https")
}

func TestAListThatIsTooLongIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxChecksums+1)) }))
	defer server.Close()
	_, err := Options{URL: server.URL}.Latest(t.Context())
	testkit.Fails(t, err, "over the limit of 1 MiB")
}

func TestTheProgramComesOutOfAZip(t *testing.T) {
	var archive, program bytes.Buffer
	files := zip.NewWriter(&archive)
	for _, name := range []string{"docs/talaria.exe", "talaria.exe"} {
		w, err := files.Create(name)
		testkit.OK(t, err)
		_, _ = io.WriteString(w, name)
	}
	testkit.OK(t, files.Close())
	testkit.OK(t, unpack(&program, io.NewSectionReader(bytes.NewReader(archive.Bytes()), 0, int64(archive.Len())), true))
	testkit.Equal(t, program.String(), "talaria.exe")
}

func TestPackageManagersKeepTheirFiles(t *testing.T) {
	for path, want := range map[string]string{
		"/usr/bin/talaria": "the system's package manager", "/opt/homebrew/Cellar/talaria/1/bin/talaria": "Homebrew", `C:\Users\a\scoop\apps\talaria\1\talaria.exe`: "Scoop",
		"/usr/local/bin/talaria": "", "/home/a/go/bin/talaria": "",
	} {
		testkit.Equal(t, managerOf(path), want)
	}
}
