package setting

import (
	"crypto/x509"
	"fmt"
	"os"
)

// Certificates reads a PEM file of certificate authorities. The error is worded to follow a variable's
// name.
func Certificates(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path) //nolint:gosec // the operator names the file
	if err != nil {
		return nil, fmt.Errorf("names a CA file that cannot be read: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("names a CA file with no PEM certificate in it (%s); export a JKS or PKCS12 store with `keytool -list -rfc`", path)
	}
	return pool, nil
}
