package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"syscall"
)

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// connectionFix says how to fix a failure to connect, or returns "" if the fault lies elsewhere.
// address and ca name the settings to look at.
func connectionFix(err error, address, ca string) string {
	switch {
	case is[x509.UnknownAuthorityError](err):
		return "Set " + ca + " to the PEM file of the authority that signed the server's certificate."
	case is[x509.HostnameError](err):
		return "In " + address + ", use a name that the server's certificate lists."
	case is[x509.CertificateInvalidError](err):
		return "Renew the server's certificate, or correct this machine's clock."
	case is[*net.DNSError](err):
		return "Correct the host name in " + address + "."
	case errors.Is(err, syscall.ECONNREFUSED):
		return "Nothing listens there: start the server, or correct the port in " + address + "."
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "No answer came: check " + address + ", and that firewalls and network policies let this machine through."
	}
	return ""
}
