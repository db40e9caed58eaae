package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/front/api"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/service"
	"github.com/talaria/talaria/internal/settings"
)

func dashboardCommand() *cobra.Command {
	var host string
	var port uint16
	var noOpen, status, stop bool
	cmd := reportingInHome("dashboard", "Serve the web pages, and open them", func(ctx context.Context, home string, _ []string) (report, error) {
		d := daemon{home: home, alone: true, Service: service.Service{Drain: 3 * time.Minute}}
		switch {
		case status:
			return dashboardStatus(ctx, home)
		case stop && !d.running():
			return report{}, errors.New(`no dashboard is running by itself; one that the gateway serves stops with "talaria gateway stop"`)
		case stop:
			return report{true, "Stopped."}, d.ask(ctx)
		}
		first := true
		return report{}, d.serve(ctx, gateway.Options{Dashboard: net.JoinHostPort(host, fmt.Sprint(port)), Opened: func(link string) {
			if !first {
				return
			} else if fmt.Println("Open this link, which works once: " + link); !noOpen {
				openInBrowser(ctx, link)
			}
			if first = false; !api.IsLoopback(host) {
				fmt.Fprintln(os.Stderr, "Warning: this is plain HTTP, which others on the network can read. Put a TLS proxy, a VPN or an SSH tunnel in front.")
			}
		}})
	})
	flags := cmd.Flags()
	flags.StringVar(&host, "host", "127.0.0.1", "the `ADDRESS` to listen on")
	flags.Uint16Var(&port, "port", 9119, "the `PORT`; 0 takes any that is free")
	flags.BoolVar(&noOpen, "no-open", false, "only print the link")
	flags.BoolVar(&status, "status", false, "print a new link to the one that is running, by itself or in the gateway")
	flags.BoolVar(&stop, "stop", false, "stop the one that is running")
	flags.Bool("insecure", false, "")
	_ = flags.MarkDeprecated("insecure", "a login is always needed") // the flag is there
	return cmd
}

func dashboardStatus(ctx context.Context, home string) (report, error) {
	db, err := settings.OpenStore(ctx, home)
	if err != nil {
		return report{}, err
	}
	defer db.Close()
	address := gateway.DashboardAddress(ctx, db, home)
	if address == "" {
		return report{}, errors.New(`no dashboard is running; run "talaria dashboard", or set API_SERVER_ENABLED=true for the gateway to serve it`)
	}
	path, err := api.NewLink(ctx, db)
	return report{map[string]string{"url": address, "link": address + path}, "It is running. This link works once: " + address + path}, err
}

func openInBrowser(ctx context.Context, page string) {
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if opener == nil {
		opener = []string{"xdg-open"}
	}
	_ = exec.CommandContext(context.WithoutCancel(ctx), opener[0], append(opener[1:], page)...).Start() // the address is on screen anyway
}
