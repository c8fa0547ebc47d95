package setting

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
)

var (
	pemBoundary = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	// lineBreak includes the indentation around it, and the \n that is left of one in a JSON string.
	lineBreak = regexp.MustCompile(`[ \t]*(\r\n|[\r\n]|(\\r)?\\n)[ \t]*`)
)

// ReadPEM reads a file for encoding/pem, which passes over a block without a word if it follows a byte
// order mark, is indented, or shares a line with the block before it. The error is worded to follow
// "a file that".
func ReadPEM(path string) ([]byte, error) {
	if pemBoundary.MatchString(path) {
		return nil, errors.New("cannot be read: the value is PEM text, and must be the path of a file")
	}
	content, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	text, err := TidyPEM([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, path)
	}
	return text, nil
}

// TidyPEM is [ReadPEM] for text that has been read.
func TidyPEM(text []byte) ([]byte, error) {
	if !pemBoundary.Match(text) {
		return nil, errors.New(whyNotPEM(text))
	}
	text = pemBoundary.ReplaceAll(text, []byte("\n$0\n"))
	return lineBreak.ReplaceAll(text, []byte("\n")), nil
}

func whyNotPEM(data []byte) string {
	_, notDER := x509.ParseCertificate(data)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return "is empty"
	case notDER == nil:
		return "is in DER form, not PEM: convert it with `openssl x509 -inform der`"
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		return "is a JKS store, not PEM: export its certificates with `keytool -list -rfc`"
	case bytes.HasPrefix(data, []byte("\x30\x82")):
		return "is binary, as a PKCS12 store is, not PEM: export it with `openssl pkcs12`"
	case bytes.HasPrefix(data, []byte("LS0tLS1CRUdJTi")):
		return "is PEM in base64, as kubectl prints a Secret: decode it with `base64 -d`"
	}
	return "is not PEM: it has no -----BEGIN line"
}

// Certificates reads a PEM file of certificate authorities. The error is worded to follow a variable's
// name.
func Certificates(path string) (*x509.CertPool, error) {
	text, err := ReadPEM(path)
	if err != nil {
		return nil, fmt.Errorf("names a CA file that %w", err)
	}
	pool := x509.NewCertPool()
	switch {
	case pool.AppendCertsFromPEM(text):
		return pool, nil
	case bytes.Contains(text, []byte("-----BEGIN CERTIFICATE-----")):
		return nil, fmt.Errorf("names a CA file whose certificate is damaged or cut short (%s)", path)
	}
	return nil, fmt.Errorf("names a CA file with no certificate in it: %s starts with %s", path, pemBoundary.Find(text))
}
