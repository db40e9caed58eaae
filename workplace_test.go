package talaria_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/testkit"
)

func openWith(t *testing.T, settings string) *talaria.Runtime {
	rt, err := talaria.Open(t.Context(), talaria.Options{Home: testkit.Write(t, t.TempDir(), "config.yaml", settings)})
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, rt.Close()) })
	return rt
}

func TestTheStandingWorkspaceIsAnAbsoluteCwdOrInTheHome(t *testing.T) {
	chosen := t.TempDir()
	for _, cwd := range []string{".", chosen} {
		rt := openWith(t, "terminal: {cwd: '"+cwd+"'}")
		dir, err := rt.Workspace()
		testkit.OK(t, err)
		testkit.Equal(t, dir, map[string]string{".": filepath.Join(rt.Home(), "workspace"), chosen: chosen}[cwd])
	}
}

func TestTheToolsClientReachesAPrivateAddressOnlyIfAllowed(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for settings, reaches := range map[string]bool{"": false, "security: {allow_private_urls: true}": true} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		testkit.OK(t, err)
		response, err := openWith(t, settings).HTTPClient().Do(request)
		if testkit.Equal(t, err == nil, reaches); err == nil {
			testkit.OK(t, response.Body.Close())
		}
	}
}
