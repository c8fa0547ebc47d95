package setting

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
)

// FileSuffix turns the name of a secret's variable into that of the variable that names its file.
const FileSuffix = "_FILE"

// trailingLines are the line end after a text, and any blank lines.
var trailingLines = regexp.MustCompile(`[\r\n]\s*$`)

// ErrEmptyFile is the error for a file with nothing but white space.
var ErrEmptyFile = errors.New("names an empty file")

// SecretVariable is a secret setting in its two forms: NAME holds the secret, and NAME_FILE names a
// file that does. A settings struct has a field for each:
//
//	Password     setting.Secret `env:"PASSWORD"`
//	PasswordFile string         `env:"PASSWORD_FILE"`
type SecretVariable struct {
	Name  string
	Value Secret
	File  string

	// Verbatim keeps the spaces and quotes around a file's text, as befits a password. Line ends
	// after it are dropped all the same.
	Verbatim bool
	// MayBeEmpty lets the file hold nothing, as a list may. One that becomes empty still has the Grace.
	MayBeEmpty bool
	// Check, if set, judges the secret in either form, and again whenever the file changes. Its
	// error is worded to follow the variable's name, and must not quote the secret.
	Check func(Secret) error
	// MaxAge is how long a reading of the file serves. With 0, each use reads it.
	MaxAge time.Duration
	// Grace is how long the last good secret outlives a file that is no longer usable. With 0 it
	// does so for good, which suits a secret that we present, and not one that lets others in.
	Grace time.Duration
	// Log is told when the file goes bad, and when a new secret is read. The default is slog's.
	Log *slog.Logger
}

// IsSet reports whether either form is given.
func (v SecretVariable) IsSet() bool { return v.Value != "" || v.File != "" }

// Given returns the name of the form that is in use, for messages.
func (v SecretVariable) Given() string {
	if v.File != "" {
		return v.Name + FileSuffix
	}
	return v.Name
}

// Open reads the secret for the first time, and adds what is wrong to problems. The source is never
// nil: it gives "" if the variable is unset or has a problem.
func (v SecretVariable) Open(problems *Problems) *Source {
	secret, err := v.reread()
	if err != nil && !v.acceptsEmpty(err) {
		problems.Add(v.Given(), err.Error())
		return &Source{}
	}
	v.Log = cmp.Or(v.Log, slog.Default())
	return &Source{variable: v, current: secret, readAt: time.Now()}
}

func (v SecretVariable) acceptsEmpty(err error) bool {
	return v.MayBeEmpty && errors.Is(err, ErrEmptyFile)
}

// reread is Read for a file that is read more than once. A pipe would be found empty the second
// time, or never be opened.
func (v SecretVariable) reread() (Secret, error) {
	if info, err := os.Stat(v.File); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return "", errors.New("names a pipe, but is read more than once: name a plain file")
	}
	return v.Read()
}

// Read returns the secret as it is now. The error is worded to follow the variable's name.
func (v SecretVariable) Read() (secret Secret, err error) {
	switch {
	case v.File == "":
		secret = v.Value
	case v.Value != "":
		err = errors.New("and " + v.Name + " are both set: keep one")
	default:
		secret, err = v.readFile()
	}
	if err == nil && secret != "" && v.Check != nil {
		err = v.Check(secret)
	}
	return secret, err
}

func (v SecretVariable) readFile() (Secret, error) {
	text, err := ReadText(v.File)
	_, quoted := Unquote(text)
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(text) == "":
		return "", ErrEmptyFile
	case strings.Contains(text, "\x00"):
		return "", errors.New("names a file that is not text: save it as UTF-8")
	case v.Verbatim:
		return Secret(trailingLines.ReplaceAllString(text, "")), nil
	case quoted:
		return "", errors.New("names a file with quotes around its text, which would be part of the value: remove them")
	}
	return Secret(strings.TrimSpace(text)), nil
}

// Source gives the current value of a secret. It is safe for concurrent use, and runs nothing in
// the background.
type Source struct {
	variable SecretVariable

	mu      sync.Mutex
	current Secret
	readAt  time.Time
	// fault is why the file has been unusable since faultAt, or "".
	fault   string
	faultAt time.Time
}

// Current returns the secret, and reads its file again if it has one. While that file is missing,
// empty or refused by Check, as it may be in the middle of a swap, the last good secret stays in use.
func (s *Source) Current() Secret {
	if s.variable.File == "" {
		return s.current
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.readAt) >= s.variable.MaxAge {
		s.refresh()
	}
	if s.fault != "" && s.variable.Grace > 0 && time.Since(s.faultAt) > s.variable.Grace {
		s.current = ""
	}
	return s.current
}

func (s *Source) refresh() {
	v := s.variable
	secret, err := v.reread()
	if s.current == "" && v.acceptsEmpty(err) {
		err = nil
	}
	if s.fault == "" {
		// The file may have gone bad at any time since it was last seen to be good.
		s.faultAt = s.readAt
	}
	s.readAt = time.Now()
	if err != nil {
		if err.Error() != s.fault {
			v.Log.Warn("a secret's file is unusable", "variable", v.Given(), "cause", err.Error())
		}
		s.fault = err.Error()
		return
	}
	if secret != s.current || s.fault != "" {
		v.Log.Info("a secret was read anew from its file", "variable", v.Given())
	}
	s.current = secret
	s.fault = ""
}

// String returns the mask. Without it, fmt would print the unexported secret.
func (s *Source) String() string { return hidden }

// GoString returns the mask.
func (s *Source) GoString() string { return hidden }
