package setting

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// HostPort splits "host", "host:port" or "[ipv6]:port". The error does not quote the address,
// which may be a piece of a misplaced password.
func HostPort(address, defaultPort string) (host, port string, err error) {
	address = strings.TrimSpace(address)
	host, port, err = net.SplitHostPort(address)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), defaultPort
	}
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return "", "", errors.New("has a host that is neither a name nor an IP address")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", "", errors.New("has a port that is not a number from 1 to 65535")
	}
	return host, port, nil
}

// CheckHTTPURL is the [SecretVariable.Check] of a URL that may hold a credential.
func CheckHTTPURL(secret Secret) error {
	u, err := url.Parse(secret.Reveal())
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	return nil
}

// CheckHeader is the [SecretVariable.Check] of a secret that is sent in an HTTP header.
func CheckHeader(secret Secret) error {
	if strings.ContainsFunc(secret.Reveal(), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return errors.New("must be one line: no HTTP header can carry a line break or control character")
	}
	return nil
}
