package command

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/settings"
)

// SaveServer makes a model at an address the default, with its key if it has one.
func SaveServer(ctx context.Context, home string, spec provider.Spec) error {
	err := config.Edit(ctx, home, func(doc *config.Document) (err error) {
		for stale := range strings.FieldsSeq(ServerKeys) {
			err = cmp.Or(err, doc.Delete("model."+stale))
		}
		for pair := range slices.Chunk([]string{"default", spec.Model, "provider", spec.Provider, "base_url", spec.BaseURL}, 2) {
			_, failure := doc.Set("model."+pair[0], pair[1], &settings.File{})
			err = cmp.Or(err, failure)
		}
		return err
	})
	if err == nil && spec.Key != "" {
		_, err = SetConfig(ctx, home, "model.api_key", spec.Key)
	}
	return err
}
