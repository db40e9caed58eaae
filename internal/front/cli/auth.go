package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/termtext"
)

const maxKeyBytes = 16 << 10

type addFlags struct {
	kind, key, label, baseURL string
	noBrowser                 bool
}

func authCommand() *cobra.Command {
	var f addFlags
	add := leaf("add PROVIDER", "Log in, or add a key to the provider's pool", withResolver(f.add))
	add.Flags().StringVar(&f.kind, "type", "", "api-key or oauth (default: oauth where the provider offers it and no key is given)")
	add.Flags().StringVar(&f.key, "api-key", "", "the key; without it, it is asked for or read from standard input")
	add.Flags().StringVar(&f.label, "label", "", "a name for it")
	add.Flags().StringVar(&f.baseURL, "base-url", "", "the server that it is for, if not the provider's own")
	add.Flags().BoolVar(&f.noBrowser, "no-browser", false, "the browser is on another machine (the default over SSH)")

	var all bool
	show := withResolver(func(ctx context.Context, r *provider.Resolver, args []string) error {
		return listCredentials(ctx, r, args, all)
	})
	status := leaf("status [PROVIDER]", "Show whether credentials are ready, resting or expired", show)
	status.Flags().BoolVar(&all, "all", false, "list providers with no credential too")
	return group("auth", "Manage keys and logins",
		leaf("list [PROVIDER]", "List the credentials", show),
		add, status,
		leaf("remove PROVIDER INDEX", "Remove a credential, by its number in the list", withResolver(removeCredential)),
		leaf("reset PROVIDER", "End the rest periods of a provider's credentials", withResolver(resetCredentials)),
		leaf("logout PROVIDER", "Remove all of a provider's stored keys and logins", withResolver(logOut)),
	)
}

func (f *addFlags) add(ctx context.Context, r *provider.Resolver, args []string) error {
	pool, url, err := r.Pool(args[0])
	if err != nil {
		return err
	}
	if f.baseURL != "" {
		url = f.baseURL
	}
	var entry auth.Entry
	switch kind := strings.ReplaceAll(f.kind, "_", "-"); {
	case pool.Provider == "custom" && url == "":
		return usagef("say which server the key is for, with --base-url")
	case kind != "" && kind != "api-key" && kind != "oauth", kind == "oauth" && f.key != "":
		return usagef("give --type api-key or --type oauth; only the first takes --api-key")
	case kind == "oauth", kind == "" && f.key == "" && pool.Login.Ready() && (isTerminal(os.Stdin) || f.noBrowser || provider.KeyVariable(pool.Provider) == ""):
		entry, err = pool.LogIn(ctx, f.person(ctx))
	default:
		entry, err = f.readKey(ctx)
	}
	if err != nil {
		return err
	}
	entry.Label, entry.BaseURL = f.label, url
	err = pool.File.Update(ctx, func(c *auth.Contents) error {
		// A login replaces the one of the same label, which has usually expired.
		c.Pools[pool.Provider] = append(slices.DeleteFunc(c.Pools[pool.Provider], func(old auth.Entry) bool {
			return old.Token == entry.Token || entry.IsLogin() && old.IsLogin() && old.Label == entry.Label
		}), entry)
		return nil
	})
	if err != nil {
		return err
	}
	return listCredentials(ctx, r, args, false)
}

func (f *addFlags) readKey(ctx context.Context) (_ auth.Entry, err error) {
	key, err := readSecret(ctx, f.key)
	key, _, _ = strings.Cut(strings.TrimSpace(key), "\n") // a password manager may print more lines
	key = strings.TrimSpace(key)
	if err == nil && (key == "" || len(key) > maxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = usagef("a key is one word of plain characters, of up to %d KiB, given with --api-key or on the first line of standard input", maxKeyBytes>>10)
	}
	return auth.NewKey(key), err
}

func (f *addFlags) person(ctx context.Context) auth.Person {
	remote := f.noBrowser || os.Getenv("SSH_CONNECTION") != ""
	return auth.Person{Remote: remote, Pasted: typed, Visit: func(page, code string) {
		fmt.Fprintf(os.Stderr, "Open this page:\n\n  %s\n\n", termtext.Safe(page))
		if code != "" {
			fmt.Fprintln(os.Stderr, "and enter the code", termtext.Safe(code))
		} else {
			fmt.Fprintln(os.Stderr, "If your browser is on another machine, paste here the code that it shows, or the address that it fails to open.")
		}
		if !remote && isTerminal(os.Stderr) && strings.HasPrefix(page, "https://") {
			openInBrowser(ctx, page)
		}
	}}
}

// everyCredential is the pool, and then the provider's entries for other servers.
func everyCredential(r *provider.Resolver, name string) (*auth.Pool, []auth.Entry, error) {
	pool, _, err := r.Pool(name)
	if err != nil {
		return nil, nil, err
	}
	contents, err := pool.File.Read()
	return pool, slices.Concat(pool.Fixed, contents.Pools[pool.Provider]), err
}

func listCredentials(ctx context.Context, r *provider.Resolver, names []string, all bool) error {
	states, err := r.Store.Credentials(ctx)
	if err != nil {
		return err
	}
	named, shown := len(names) > 0, false
	if !named {
		names = r.IDs()
	}
	for _, name := range names {
		pool, entries, err := everyCredential(r, name)
		switch {
		case err != nil:
			return err
		case len(entries) == 0 && named:
			return fmt.Errorf("%s has no credential; run: talaria auth add %[1]s", pool.Provider)
		case len(entries) == 0 && !all:
			continue
		}
		shown = true
		fmt.Println(pool.Provider, pool.Strategy)
		for i, e := range entries {
			fmt.Printf("  %d. %s  %s\n", i+1, e.Name(), credentialStatus(e, states[e.Fingerprint()].RestUntil, states[e.Fingerprint()].Reason))
		}
	}
	if !shown {
		fmt.Println("There are no credentials. Add one with: talaria auth add PROVIDER")
	}
	return nil
}

func credentialStatus(e auth.Entry, restUntil time.Time, reason string) string {
	kind, status := "key "+config.Mask(e.Token), "ready"
	if e.IsLogin() {
		kind = "login"
	}
	if e.BaseURL != "" {
		kind += " for " + e.BaseURL
	}
	if left := time.Until(restUntil); left > 0 {
		status = fmt.Sprintf("%s; resting for %v", reason, left.Round(time.Second))
	} else if e.ExpiresAt != 0 && e.ExpiresAt < time.Now().UnixMilli() && e.RefreshToken == "" {
		status = "expired"
	}
	return kind + "  " + status
}

func removeCredential(ctx context.Context, r *provider.Resolver, args []string) error {
	pool, entries, err := everyCredential(r, args[0])
	switch n, _ := strconv.Atoi(args[1]); {
	case err != nil:
		return err
	case n < 1 || n > len(entries):
		return usagef("%s has no credential %s; \"talaria auth list\" numbers them", pool.Provider, args[1])
	case n <= len(pool.Fixed):
		return errors.New("that key is in " + entries[n-1].Source + "; remove it there")
	default:
		return forget(ctx, pool, func(e auth.Entry) bool { return e.Fingerprint() == entries[n-1].Fingerprint() })
	}
}

func logOut(ctx context.Context, r *provider.Resolver, args []string) error {
	pool, _, err := r.Pool(args[0])
	if err != nil {
		return err
	}
	for _, e := range pool.Fixed {
		defer fmt.Println("A key is still in", e.Source+".")
	}
	return forget(ctx, pool, func(auth.Entry) bool { return true })
}

func forget(ctx context.Context, pool *auth.Pool, which func(auth.Entry) bool) error {
	removed := 0
	err := pool.File.Update(ctx, func(c *auth.Contents) error {
		before := len(c.Pools[pool.Provider])
		c.Pools[pool.Provider] = slices.DeleteFunc(c.Pools[pool.Provider], which)
		removed = before - len(c.Pools[pool.Provider])
		return nil
	})
	if err == nil {
		fmt.Printf("Removed %d from %s, on this machine only. To revoke one, use the provider's site.\n", removed, pool.Provider)
	}
	return err
}

func resetCredentials(ctx context.Context, r *provider.Resolver, args []string) error {
	_, entries, err := everyCredential(r, args[0])
	for i := 0; i < len(entries) && err == nil; i++ {
		err = r.Store.RestCredential(ctx, entries[i].Fingerprint(), time.Time{}, "")
	}
	if err != nil {
		return err
	}
	return listCredentials(ctx, r, args, false)
}
