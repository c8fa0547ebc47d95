package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/waybill-go/waybill/internal/httpconn"
)

const (
	providerTimeout = 5 * time.Second
	// rediscoverAfter is how long a key that the provider has withdrawn is still trusted.
	rediscoverAfter = 15 * time.Minute
)

type provider struct {
	settings  OIDCSettings
	rules     []rule
	transport http.RoundTripper
	client    *http.Client
	discovery singleflight.Group
	known     atomic.Pointer[discovered]
}

type discovered struct {
	verifier *oidc.IDTokenVerifier
	found    *oidc.Provider
	at       time.Time
}

// rateLimited limits requests to the provider. A token with an unknown key id triggers a fetch of the
// keys, so without a limit any caller could make us flood the provider. It is used only for discovery
// and keys, where concurrent callers share one request.
type rateLimited struct {
	limiter *rate.Limiter
	next    http.RoundTripper
}

func (p rateLimited) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}

func newProvider(settings OIDCSettings, rules []rule) *provider {
	transport := httpconn.New(http.DefaultMaxIdleConnsPerHost)
	client := &http.Client{Timeout: providerTimeout, Transport: rateLimited{rate.NewLimiter(1, 10), transport}}
	return &provider{settings: settings, rules: rules, transport: transport, client: client}
}

// discover returns the provider's endpoints and keys, cached for rediscoverAfter. While the provider
// is down, the cached ones stay in use.
func (p *provider) discover(ctx context.Context) (*discovered, error) {
	known := p.known.Load()
	if known != nil && time.Since(known.at) < rediscoverAfter {
		return known, nil
	}
	_, err, _ := p.discovery.Do("", func() (any, error) {
		found, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), p.client), p.settings.Issuer)
		if err == nil {
			// The audience is checked by verify, to say so when it is wrong.
			p.known.Store(&discovered{found.Verifier(&oidc.Config{SkipClientIDCheck: true}), found, time.Now()})
		} else if known != nil {
			p.known.Store(&discovered{known.verifier, known.found, time.Now()})
		}
		return nil, err
	})
	known = p.known.Load()
	if known == nil {
		return nil, fmt.Errorf("%w: %w", ErrProviderDown, err)
	}
	return known, nil
}

// verify checks an OIDC token. If nonce is not empty, the token must carry it.
func (p *provider) verify(ctx context.Context, raw, nonce string) (*holder, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	token, err := known.verifier.Verify(ctx, raw)
	if err != nil {
		return nil, explain(err)
	}
	if !slices.Contains(token.Audience, p.settings.Audience) {
		return nil, fmt.Errorf("the token is for another audience than %q", p.settings.Audience)
	}
	if nonce != "" && token.Nonce != nonce {
		return nil, errors.New("the token is from another sign-in")
	}
	var c claims
	if token.Claims(&c) != nil || token.Subject == "" {
		return nil, errors.New("the token has no subject")
	}
	return &holder{subject: token.Subject, sources: []source{{"token", c}}}, nil
}

// explain rewords go-oidc's errors, because they can quote the token. Only expiry has an error type,
// so the others are recognised by their text.
func explain(err error) error {
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return fmt.Errorf("the token expired at %s", expired.Expiry.UTC().Format(time.RFC3339))
	}
	switch text := err.Error(); {
	case strings.HasPrefix(text, "failed to verify signature: fetching keys"):
		return fmt.Errorf("%w: %w", ErrProviderDown, err)
	case strings.HasPrefix(text, "failed to verify signature"):
		return errors.New("the token does not have the provider's signature")
	case strings.HasPrefix(text, "oidc: id token issued by a different provider"):
		return errors.New("the token is from another issuer")
	case strings.HasPrefix(text, "oidc: current time"):
		return errors.New("the token is not valid yet")
	}
	return errUnknownToken
}
