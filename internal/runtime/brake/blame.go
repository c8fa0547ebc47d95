package brake

import (
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// Blame is what a failure says about its cause.
type Blame int

const (
	// Either is for a failure such as a 500, or an error of no known kind.
	Either Blame = iota
	// Message is for an answer about one message, such as a 404. The brake ignores it.
	Message
	// Target is for a failure such as a 503 or a timeout, which a message can provoke, but seldom does.
	Target
	// TargetOnly is for a failure that no message can provoke, such as a refused connection or a 429.
	TargetOnly
)

// A circuit engages when the weights of the messages that have failed in a row reach
// this: ten for which either may be to blame, or five that point at the target.
const weightToEngage = 10

func (b Blame) weight() int {
	if b == Either {
		return 1
	}
	return 2
}

// BlamedError is a failure whose maker knows its kind.
type BlamedError struct {
	Err   error
	Blame Blame
	// RetryAfter is how long the target has asked to be left alone, or 0.
	RetryAfter time.Duration
}

func (e *BlamedError) Error() string { return e.Err.Error() }
func (e *BlamedError) Unwrap() error { return e.Err }

// Classify reads the kind of a failure. It gives an error of no known kind the fallback.
func Classify(err error, fallback Blame) BlamedError {
	if blamed, ok := errors.AsType[*BlamedError](err); ok {
		return *blamed
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	_, isLookUp := errors.AsType[*net.DNSError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	timeout, mayTimeOut := errors.AsType[net.Error](err)
	switch {
	case isLookUp, isCertificate, isNetwork && (network.Op == "dial" || network.Op == "proxyconnect"):
		return BlamedError{Err: err, Blame: TargetOnly}
	case isNetwork, mayTimeOut && timeout.Timeout():
		return BlamedError{Err: err, Blame: Target}
	}
	return BlamedError{Err: err, Blame: fallback}
}
