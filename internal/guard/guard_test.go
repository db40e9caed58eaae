package guard

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/talaria/talaria/internal/testkit"
)

const public, dead = "93.184.216.34", "93.184.216.35"

// stub is a resolver and a dialer that open no socket. Its one server redirects to the "to"
// of a request's query, and from /loop to itself.
type stub struct {
	allowPrivate bool
	proxy        *url.URL

	mu      sync.Mutex
	rebound bool
	dialled []string
}

func (s *stub) resolve(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := map[string]string{"public.test": public, "inner.test": "10.0.0.5", "mixed.test": public + " ::1", "slow.test": dead + " " + public}[host]
	if host == "rebind.test" {
		if answer = public; s.rebound {
			answer = "127.0.0.1"
		}
		s.rebound = true
	}
	for text := range strings.FieldsSeq(answer) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (s *stub) dial(ctx context.Context, _, address string) (net.Conn, error) {
	s.mu.Lock()
	s.dialled = append(s.dialled, address)
	s.mu.Unlock()
	if address == dead+":80" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		req, err := http.ReadRequest(bufio.NewReader(server))
		if err != nil {
			return
		}
		status, to := http.StatusOK, req.URL.Query().Get("to")
		if req.URL.Path == "/loop" {
			to = "/loop"
		}
		if to != "" {
			status = http.StatusFound
		}
		fmt.Fprintf(server, "HTTP/1.1 %d x\r\nLocation: %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status, to)
	}()
	return client, nil
}

func (s *stub) get(t *testing.T, address string) error {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	testkit.OK(t, err)
	resp, err := network{s.allowPrivate, s.resolve, s.dial, http.ProxyURL(s.proxy)}.client().Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// E11
func TestARedirectToAPrivateAddressIsNeverDialled(t *testing.T) {
	for _, host := range []string{"127.0.0.1:8080", "inner.test", "mixed.test", "[::ffff:192.168.0.1]"} {
		var s stub
		err := s.get(t, "http://public.test/?to=http://"+host)
		testkit.Fails(t, err, "security.allow_private_urls")
		testkit.Equal(t, errors.Is(err, ErrPrivate), true)
		testkit.Equal(t, s.dialled, []string{public + ":80"})
	}
}

func TestRebindingGainsNothing(t *testing.T) {
	var s stub
	testkit.Equal(t, errors.Is(s.get(t, "http://rebind.test/?to=/again"), ErrPrivate), true)
	testkit.Equal(t, s.dialled, []string{public + ":80"})
}

func TestAllowingPrivateAddressesLeavesMetadataRefused(t *testing.T) {
	s := stub{allowPrivate: true}
	testkit.Equal(t, errors.Is(s.get(t, "http://inner.test/?to=http://169.254.169.254/"), ErrMetadata), true)
	testkit.Equal(t, s.dialled, []string{"10.0.0.5:80"})
}

func TestAProxyMayBePrivateButNotItsTargets(t *testing.T) {
	s := stub{proxy: &url.URL{Scheme: "http", Host: "10.0.0.1:3128"}}
	for _, host := range []string{"inner.test", "10.0.0.1:3128"} {
		testkit.Equal(t, errors.Is(s.get(t, "http://public.test/?to=http://"+host), ErrPrivate), true)
	}
	testkit.Fails(t, s.get(t, "http://unknown.test"), "must resolve on this machine")
	testkit.Equal(t, s.dialled, []string{"10.0.0.1:3128", "10.0.0.1:3128"})
}

func TestRedirectsAreBounded(t *testing.T) {
	testkit.Fails(t, new(stub).get(t, "http://public.test/loop"), "10 redirects")
}

func TestADeadAddressGivesWayOrTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		testkit.OK(t, new(stub).get(t, "http://slow.test"))
		testkit.Fails(t, new(stub).get(t, "http://"+dead), "deadline")
	})
}

func TestAddressesAreJudgedInEveryForm(t *testing.T) {
	for want, list := range map[error]string{
		nil: "8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::",
		ErrPrivate: `0.0.0.0 127.9.9.9 10.1.1.1 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 240.0.0.1
			255.255.255.255 :: ::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1 2001::1 2001:db8::1 ::ffff:127.0.0.1 ::8.8.8.8
			64:ff9b::a00:1 64:ff9b:1::808:808 2002:7f00:1::`,
		ErrMetadata: "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: fd00:ec2::254%eth0 100.100.100.200 168.63.129.16",
	} {
		for text := range strings.FieldsSeq(list) {
			addr := netip.MustParseAddr(text)
			if got := judge(addr, false); !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", text, got, want)
			}
			testkit.Equal(t, judge(addr, true) != nil, errors.Is(want, ErrMetadata))
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for addr := netip.MustParseAddr(public); b.Loop(); {
		testkit.OK(b, judge(addr, false))
	}
}
