// Package tokensecret creates a Kubernetes Secret with a random admin token, unless it exists.
//
// A chart cannot do that itself: tools that only render it see no cluster, so a random value in a
// template would change at each sync, and any other value could be guessed.
package tokensecret

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// tokenKey is where the Secret holds the token.
const tokenKey = "token"

// secret has no owner and none of a release's labels, so nothing prunes it.
type secret struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	StringData map[string]string `json:"stringData"`
}

// Create makes the named Secret in the pod's namespace, and returns false if it was there already.
// server is the API server's host:port, and account the folder of the pod's service account, which
// needs the right to create Secrets and no other.
func Create(ctx context.Context, server, account, name string) (created bool, err error) {
	namespace, namespaceErr := os.ReadFile(filepath.Join(account, "namespace"))
	login, loginErr := os.ReadFile(filepath.Join(account, "token"))
	authority, authorityErr := setting.Certificates(filepath.Join(account, "ca.crt"))
	if err := errors.Join(namespaceErr, loginErr, authorityErr); err != nil {
		return false, fmt.Errorf("read the service account: %w", err)
	}
	s := secret{StringData: map[string]string{tokenKey: rand.Text() + rand.Text()}}
	s.Metadata.Name = name
	body, err := json.Marshal(s)
	if err != nil {
		return false, err
	}
	secrets := url.URL{Scheme: "https", Host: server, Path: "/api/v1/namespaces/" + string(namespace) + "/secrets"}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, secrets.String(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+string(login))
	request.Header.Set("Content-Type", "application/json")
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false, fmt.Errorf("create the Secret %s: %w", name, err)
	}
	defer response.Body.Close()

	// The server also answers 409 when it fails to update a quota, so the reason decides.
	var refusal struct{ Reason, Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal) // without one, the status must do
	created = response.StatusCode == http.StatusCreated
	if created || refusal.Reason == "AlreadyExists" {
		return created, nil
	}
	return false, fmt.Errorf("create the Secret %s: %s: %s; or create one yourself and set admin.token", name, response.Status, refusal.Message)
}
