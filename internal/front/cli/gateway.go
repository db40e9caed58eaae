package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/service"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/termtext"
)

// daemon is the gateway of the chosen profile, running or not.
type daemon struct {
	service.Service
	home string
	// alone says that it is only the dashboard.
	alone          bool
	force, replace bool
}

func gatewayCommand() *cobra.Command {
	var d daemon
	verb := func(name, help string, do func(context.Context) (string, error)) *cobra.Command {
		cmd := leaf(name, help, func(cmd *cobra.Command, _ []string) error {
			text, err := "", d.locate()
			if err == nil {
				text, err = do(cmd.Context())
			}
			if text != "" && err == nil {
				fmt.Println(text)
			}
			return err
		})
		if name != "run" {
			cmd.Flags().BoolVar(&d.System, "system", false, "the machine's service, not your own")
		}
		return cmd
	}
	run := verb("run", "Run it here, in the foreground", d.run)
	run.Flags().BoolVar(&d.replace, "replace", false, "stop one that is running first")
	install := verb("install", "Make it a service, and start that", func(ctx context.Context) (string, error) {
		if d.running() && !d.Installed() {
			return "", errors.New(`a gateway is running by hand; first run: talaria gateway stop`)
		} else if strings.Contains(d.Program, string(filepath.Separator)+"go-build") {
			return "", errors.New(`"go run" deletes its program afterwards; first run: go install ./cmd/talaria`)
		}
		return d.Install(ctx, d.force)
	})
	install.Flags().BoolVar(&d.force, "force", false, "replace a service that is there")
	install.Flags().StringVar(&d.User, "run-as-user", "", "with --system: the `USER` that it runs as")
	return group("gateway", "Answer in chats and run the scheduled jobs", run, gatewaySetupCommand(), gatewayStatusCommand(), install,
		verb("start", "Start the service", func(ctx context.Context) (string, error) { return "Started.", d.Start(ctx) }),
		verb("stop", "Stop it, once its turns have ended", func(ctx context.Context) (string, error) { return "Stopped.", d.stop(ctx) }),
		verb("restart", "Start it again, with the settings as they are now", d.restart),
		verb("uninstall", "Stop the service and remove it", func(ctx context.Context) (string, error) { return "Removed.", d.Uninstall(ctx) }),
	)
}

func (d *daemon) locate() error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	root, profile := config.Locate(cfg.Home)
	d.home, d.Name, d.Dir, d.Drain = cfg.Home, strings.TrimSuffix("talaria-gateway-"+profile, "-"+config.DefaultProfile), cfg.Home, cfg.Agent.Drain
	if user, _ := os.UserHomeDir(); root != filepath.Join(user, ".talaria") {
		d.Name += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(root)))
	}
	d.Args, d.Env = []string{"gateway", "run", "--profile", profile}, []string{"TALARIA_HOME=" + root, "PATH=" + os.Getenv("PATH")}
	d.Program, err = os.Executable()
	return err
}

func served(home string) bool { return (&daemon{home: home}).running() }

func (d *daemon) lock() string {
	if d.alone {
		return gateway.DashboardLock
	}
	return store.GatewayLock
}

func (d *daemon) running() bool { return store.HeldInHome(d.home, d.lock()) }

func (d *daemon) run(ctx context.Context) (string, error) {
	if d.replace {
		if err := d.ask(ctx); err != nil {
			return "", err
		}
	}
	return "", d.serve(ctx, gateway.Options{})
}

func (d *daemon) serve(ctx context.Context, opts gateway.Options) error {
	opts.Home, opts.Requests, opts.Say = d.home, make(chan string, 4), func(text string) {
		fmt.Fprintln(os.Stderr, time.Now().Format(time.DateTime), termtext.Safe(text))
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	go func() {
		for s := range signals {
			opts.Requests <- cond.Pick(s == syscall.SIGHUP, gateway.Reload, gateway.Stop)
		}
	}()
	return service.Host(context.WithoutCancel(ctx), func(stopping context.Context) error {
		defer context.AfterFunc(stopping, func() { opts.Requests <- gateway.Stop })()
		return gateway.Run(context.WithoutCancel(stopping), opts)
	})
}

func (d *daemon) stop(ctx context.Context) error {
	if d.Installed() {
		if err := d.Stop(ctx); err != nil {
			return err
		}
	}
	return d.ask(ctx)
}

// ask has a gateway stop, whoever started it, and waits for that.
func (d *daemon) ask(ctx context.Context) error {
	if !d.running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, d.Drain+30*time.Second)
	defer cancel()
	err := gateway.Request(d.home, d.lock(), gateway.Stop)
	for err == nil && d.running() {
		if !keyed.Sleep(ctx, 100*time.Millisecond) {
			err = fmt.Errorf("it has not stopped; end process %d yourself, which loses nothing", gateway.ReadHealth(d.home).PID)
		}
	}
	return err
}

func (d *daemon) restart(ctx context.Context) (string, error) {
	if d.Installed() {
		return "Restarted.", d.Restart(ctx)
	} else if !d.running() {
		return "", errors.New(`no gateway is running; start one with "talaria gateway install" or "talaria gateway run"`)
	}
	return "It will read the settings again, once its turns have ended.", gateway.Request(d.home, d.lock(), gateway.Reload)
}
