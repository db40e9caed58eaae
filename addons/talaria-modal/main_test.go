package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// The main module's TestModal runs this program against the stand-in.
func TestErrorsNameTheFix(t *testing.T) {
	t.Setenv("MODAL_CONFIG_PATH", filepath.Join(t.TempDir(), "none.toml"))
	t.Setenv("MODAL_SERVER_URL", "http://127.0.0.1:0")
	t.Setenv("MODAL_TOKEN_ID", "")
	t.Setenv("MODAL_OAUTH_REFRESH_TOKEN", "")
	for args, want := range map[string]string{
		"": "usage", "exec sb-1": "usage", "remove sb-1": "usage", "exec sb-1 true": "MODAL_TOKEN_ID",
	} {
		if _, err := run(t.Context(), strings.Fields(args)); err == nil || !strings.Contains(explain(err).Error(), want) {
			t.Errorf("%q gave %v, want %q", args, err, want)
		}
	}
}
