package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// maxCookieBytes is the most that every browser keeps.
const maxCookieBytes = 4096

// cookies encrypts cookie values with AES-GCM, so that a browser can neither read nor change them.
type cookies struct {
	sessionKey *setting.Source
	// purpose is mixed into the key. It has the OIDC settings: a session holds the roles that
	// they gave, and so must end when they change.
	purpose string
	url     string
}

func newCookies(s Settings, log *slog.Logger) (*cookies, error) {
	var problems setting.Problems
	key := s.sessionKey(log).Open(&problems)
	return &cookies{key, fmt.Sprintf("waybill console %q %q", s.Admin.OIDC, s.ClientID), s.URL}, problems.Err()
}

// aead uses the current session key alone, so a new key ends every session. Whoever has the old
// one could otherwise go on making them.
func (c *cookies) aead() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(c.sessionKey.Current().Reveal()), nil, c.purpose, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// newCookie returns a cookie without a value. It is for HTTPS only, unless the console is on loopback
// or its URL says http.
func (c *cookies) newCookie(r *http.Request, name string) *http.Cookie {
	host := (&url.URL{Host: r.Host}).Hostname()
	addr, _ := netip.ParseAddr(host) // the zero address is not loopback
	local := c.url == "" && (addr.IsLoopback() || host == "localhost")
	cookie := &http.Cookie{Name: name, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	cookie.Secure = !local && !strings.HasPrefix(c.url, "http://")
	if cookie.Secure {
		cookie.Name = "__Host-" + name
	}
	return cookie
}

// encryptedCookie is the name of a cookie that holds an encrypted T.
type encryptedCookie[T any] string

type expiring[T any] struct {
	Value T
	Until time.Time
}

func (name encryptedCookie[T]) set(pr *pageRequest, value T, lifetime time.Duration) error {
	data, err := json.Marshal(expiring[T]{value, time.Now().Add(lifetime)})
	if err != nil {
		return err
	}
	aead, err := pr.cookies.aead()
	if err != nil {
		return err
	}
	cookie := pr.cookies.newCookie(pr.r, string(name))
	cookie.Value = base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, data, []byte(name)))
	cookie.MaxAge = int(lifetime.Seconds())
	if len(cookie.String()) > maxCookieBytes {
		return badInput("The token, its roles or the page's address are too long for a browser's cookie.")
	}
	http.SetCookie(pr.w, cookie)
	return nil
}

func (name encryptedCookie[T]) get(pr *pageRequest) (value T, ok bool) {
	cookie, err := pr.r.Cookie(pr.cookies.newCookie(pr.r, string(name)).Name)
	if err != nil {
		return value, false
	}
	aead, err := pr.cookies.aead()
	if err != nil {
		return value, false
	}
	data, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err == nil {
		data, err = aead.Open(nil, nil, data, []byte(name))
	}
	var content expiring[T]
	if err != nil || json.Unmarshal(data, &content) != nil || time.Now().After(content.Until) {
		return value, false
	}
	return content.Value, true
}

func (name encryptedCookie[T]) clear(pr *pageRequest) {
	cookie := pr.cookies.newCookie(pr.r, string(name))
	cookie.MaxAge = -1
	http.SetCookie(pr.w, cookie)
}
