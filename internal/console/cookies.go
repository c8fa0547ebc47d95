package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// maxCookieBytes is the most that every browser keeps.
const maxCookieBytes = 4096

// cookies encrypts cookie values with AES-GCM, so that a browser can neither read nor change them.
type cookies struct {
	aead cipher.AEAD
	url  string
}

// newCookies mixes the OIDC settings into the key: a session holds the roles that
// they gave, and so must end when they change.
func newCookies(s Settings) (*cookies, error) {
	key, err := hkdf.Key(sha256.New, []byte(s.SessionKey.Reveal()), nil, fmt.Sprintf("waybill console %q %q", s.Admin.OIDC, s.ClientID), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &cookies{aead, s.URL}, err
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
	cookie := pr.cookies.newCookie(pr.r, string(name))
	cookie.Value = base64.RawURLEncoding.EncodeToString(pr.cookies.aead.Seal(nil, nil, data, []byte(name)))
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
	data, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err == nil {
		data, err = pr.cookies.aead.Open(nil, nil, data, []byte(name))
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
