package registryconf

import (
	"errors"
	"net/http"
	"strings"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// login adds the current basic login or bearer token to each request.
type login struct {
	username, password, token *setting.Source
	next                      http.RoundTripper
}

func (s Settings) login(problems *setting.Problems, next http.RoundTripper) http.RoundTripper {
	username := setting.SecretVariable{Name: varUsername, Value: setting.Secret(s.Username), File: s.UsernameFile, Check: checkUsername}
	password := setting.SecretVariable{Name: varPassword, Value: s.Password, File: s.PasswordFile, Verbatim: true}
	token := setting.SecretVariable{Name: varToken, Value: s.Token, File: s.TokenFile, Check: checkToken}
	switch {
	case token.IsSet() && (username.IsSet() || password.IsSet()):
		problems.Add(token.Given(), "and a basic login are both set: keep one")
	case username.IsSet() && !password.IsSet():
		problems.Addf(varPassword, "is required with %s", username.Given())
	case password.IsSet() && !username.IsSet():
		problems.Addf(varUsername, "is required with %s", password.Given())
	}
	return login{username.Open(problems), password.Open(problems), token.Open(problems), next}
}

func checkUsername(username setting.Secret) error {
	if strings.Contains(username.Reveal(), ":") {
		return errors.New("has a colon: give what follows it as " + varPassword)
	}
	return nil
}

func checkToken(token setting.Secret) error {
	if strings.Contains(token.Reveal(), " ") {
		return errors.New("must give the token alone, without Bearer")
	}
	return setting.CheckHeader(token)
}

func (l login) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if token := l.token.Current(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token.Reveal())
	}
	if username := l.username.Current(); username != "" {
		request.SetBasicAuth(username.Reveal(), l.password.Current().Reveal())
	}
	return l.next.RoundTrip(request)
}
