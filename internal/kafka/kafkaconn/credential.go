package kafkaconn

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// CredentialError means that a connection failed on our side, for want of a usable file, token or key.
type CredentialError struct {
	// Variable is the setting to look at, and Err is worded to follow its name.
	Variable string
	Err      error
}

func (e *CredentialError) Error() string { return e.Variable + " " + e.Err.Error() }

func credentialErrorf(variable, format string, args ...any) error {
	return &CredentialError{variable, fmt.Errorf(format, args...)}
}

// checker opens the credentials that settings name, and collects what is wrong with them.
type checker struct {
	Settings
	proto    protocol
	problems *setting.Problems
	log      *slog.Logger
}

func (c checker) open(variable setting.SecretVariable) *setting.Source {
	variable.Log = c.log
	return variable.Open(c.problems)
}

// refuse reports settings that would be ignored.
func (c checker) refuse(variables []string, format string, args ...any) {
	for _, variable := range variables {
		c.problems.Addf(variable, "is set, but "+format, args...)
	}
}

// reloaded is something parsed from files, which are read again on each use. While they are unusable, as
// a certificate is when only its key has been replaced so far, the last good value serves.
type reloaded[T any] struct {
	read func() (*T, error)
	log  *slog.Logger

	mu    sync.Mutex
	last  *T
	fault string
}

// load reads the files for the first time. read returns a [CredentialError] if it fails.
func load[T any](c checker, read func() (*T, error)) *reloaded[T] {
	first, err := read()
	if failure, ok := errors.AsType[*CredentialError](err); ok {
		c.problems.Merge(setting.Problems{{Variable: failure.Variable, Cause: failure.Err.Error()}})
	}
	return &reloaded[T]{read: read, log: c.log, last: first}
}

func (r *reloaded[T]) current() *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, err := r.read()
	if err == nil {
		r.last = value
		r.fault = ""
	} else if err.Error() != r.fault {
		r.fault = err.Error()
		r.log.Warn("the Kafka login is not renewed from its files", "cause", r.fault)
	}
	return r.last
}

// loadAuthorities gives a nil pool, which means the system's, for an empty path.
func (c checker) loadAuthorities(variable, path string) *reloaded[x509.CertPool] {
	return load(c, func() (*x509.CertPool, error) {
		if path == "" {
			return nil, nil
		}
		roots, err := setting.Certificates(path)
		if err != nil {
			return nil, &CredentialError{variable, err}
		}
		return roots, nil
	})
}

// given says whether a setting has a value.
type given struct {
	name string
	set  bool
}

func givenSecret(variable setting.SecretVariable) given {
	return given{variable.Given(), variable.File != "" || !blank(variable.Value.Reveal())}
}

// setOnly returns the names of the settings that have a value.
func setOnly(settings ...given) (names []string) {
	for _, s := range settings {
		if s.set {
			names = append(names, s.name)
		}
	}
	return names
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
