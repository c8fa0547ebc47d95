package setting

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes is several times the largest bundle of certificate authorities.
const maxTextBytes = 4 << 20

// ReadText reads a small text file as an editor or a shell saved it: in UTF-8, or in UTF-16 with a
// byte order mark. The error is worded to follow a variable's name. It leaves out the path, which
// may be a secret that was set in the wrong variable.
func ReadText(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // the operator names the file
	if err != nil {
		return "", unreadable(err)
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextBytes+1))
	if err != nil {
		return "", unreadable(err)
	}
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("cannot be read: it has more than %d MiB", maxTextBytes>>20)
	}
	return string(text), nil
}

func unreadable(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}
