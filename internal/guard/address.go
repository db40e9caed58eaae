package guard

import (
	"errors"
	"net/netip"
	"slices"
)

var (
	// ErrPrivate is wrapped by the refusal of an address that is not on the public internet.
	ErrPrivate = errors.New("a private or reserved address is refused; set security.allow_private_urls to true to allow it")
	// ErrMetadata is wrapped by the refusal of an address that hands out a cloud machine's credentials.
	ErrMetadata = errors.New("a cloud metadata address is refused, even with security.allow_private_urls")
)

// The tables are text so that nothing is parsed until a connection is made.
var (
	metadata = []string{
		"169.254.169.254/32", "fd00:ec2::254/128", "fd20:ce::254/128", "fd00:c1::a9fe:a9fe/128", "fe80::a9fe:a9fe/128", // most clouds
		"169.254.170.2/32", "169.254.170.23/32", "fd00:ec2::23/128", // AWS containers
		"168.63.129.16/32",                    // Azure
		"100.100.100.200/32",                  // Alibaba
		"169.254.0.23/32",                     // Tencent
		"192.0.0.192/32",                      // Oracle
		"169.254.42.42/32", "fd00:42::42/128", // Scaleway
	}
	private = []string{
		"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", // this host and its link
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", // private, and carriers' NAT
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "2001::/23", // protocols, Teredo among them
		"224.0.0.0/3",                  // multicast, reserved and broadcast
		"::/3", "4000::/2", "8000::/1", // all of IPv6 but global unicast
	}
)

func within(addr netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
}

// judge returns why an address may not be dialled, or nil.
func judge(addr netip.Addr, allowPrivate bool) error {
	addr = addr.WithZone("").Unmap() // no prefix contains an address with a zone
	reached := destination(addr)
	switch {
	case within(reached, metadata...):
		return ErrMetadata
	case allowPrivate:
		return nil
	case within(reached, private...), within(addr, "::/96", "64:ff9b:1::/48"):
		return ErrPrivate
	}
	return nil
}

// destination returns the IPv4 address that an IPv6 one is translated to, if any.
func destination(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case within(addr, "64:ff9b::/96", "64:ff9b:1::/48", "::/96"): // NAT64, and IPv4-compatible
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(addr, "2002::/16"): // 6to4
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}
