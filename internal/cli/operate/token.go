package operate

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/httpconn"
)

// openToken returns the caller's token, and a transport that follows its file for as long as the
// command runs.
func (s *session) openToken(given settings) (setting.Secret, http.RoundTripper, error) {
	variable := setting.SecretVariable{Name: "WAYBILL_TOKEN", Value: given.Token, File: given.TokenFile}
	if !variable.IsSet() {
		variable = setting.SecretVariable{Name: "WAYBILL_ADMIN_TOKEN", Value: given.AdminToken, File: given.AdminTokenFile}
	}
	name := variable.Given()
	if s.tokenFile != "" {
		variable = setting.SecretVariable{File: s.tokenFile}
		name = "--token-file"
	}
	variable.Check = setting.CheckHeader
	variable.Log = slog.New(slog.DiscardHandler)
	token, err := variable.Read()
	switch {
	case errors.Is(err, setting.ErrEmptyFile):
		return "", nil, &exit{ExitDenied, "no token: the token file is empty"}
	case err != nil:
		return "", nil, Usage("%s %v", name, err)
	case token == "":
		return "", nil, &exit{ExitDenied, "no token: set WAYBILL_TOKEN, or name a file with --token-file"}
	}
	// A pipe cannot be opened again. Its source gives "", and the first token stays in use.
	return token, renewingToken{variable.Open(new(setting.Problems)), httpconn.Adopt(nil)}, nil
}

type renewingToken struct {
	source *setting.Source
	next   http.RoundTripper
}

func (t renewingToken) RoundTrip(r *http.Request) (*http.Response, error) {
	if token := t.source.Current().Reveal(); token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	}
	return t.next.RoundTrip(r)
}
