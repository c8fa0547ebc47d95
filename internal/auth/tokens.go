package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	minTokenLength = 16
	maxNameLength  = 200
	// reloadAfter is how long a token that was taken out of the file still works.
	reloadAfter = time.Second
)

type digest = [sha256.Size]byte

// tokens are found by digest, so the time of a look-up tells nothing about a token.
type tokens map[digest]Principal

var (
	// The name's length is checked separately: compiling a counted repeat of these classes would add
	// 20 ms to every start of the command.
	tokenName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+/-]*$`)
	// bearerText is what a header carries unchanged.
	bearerText = regexp.MustCompile(`^[!-~]+$`)
)

// add reads entries of the form NAME TOKEN GRANT..., and keeps the good ones.
// A name may have several tokens, which is how one is rotated.
func (t tokens) add(variable, list string) error {
	return eachEntry(variable, list, func(words []string) error {
		if len(words) < 3 || !tokenName.MatchString(words[0]) {
			return errors.New("write NAME TOKEN ROLE:INTEGRATION with spaces between, and only letters, digits and ._@+/- in the name")
		}
		if utf8.RuneCountInString(words[0]) > maxNameLength {
			return fmt.Errorf("a name has at most %d characters", maxNameLength)
		}
		sum, err := digestOf(words[1])
		if err != nil {
			return err
		}
		grants, err := parseGrants(words[2:])
		if err != nil {
			return err
		}
		if _, taken := t[sum]; taken {
			return errors.New("the same token is given twice")
		}
		t[sum] = Principal{Identity: "token:" + words[0], Grants: grants}
		return nil
	})
}

func digestOf(word string) (digest, error) {
	if digits, hashed := strings.CutPrefix(strings.ToLower(word), "sha256:"); hashed {
		sum, err := hex.DecodeString(digits)
		if err != nil || len(sum) != sha256.Size {
			return digest{}, errors.New("sha256: must be followed by 64 hex digits")
		}
		return digest(sum), nil
	}
	if _, err := parseGrants([]string{word}); err == nil {
		return digest{}, errors.New("the second word is a grant, where the token should be")
	}
	if len(word) < minTokenLength || !bearerText.MatchString(word) {
		return digest{}, fmt.Errorf("a token is %d or more ASCII characters without spaces; `openssl rand -hex 24` makes one", minTokenLength)
	}
	return sha256.Sum256([]byte(word)), nil
}

// ReadFile reads a file of tokens as an editor saved it. It stops just past the
// size that a list may have.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err) // without the path, which may be a misplaced token
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxListBytes+1))
	return string(text), err
}

// loadTokens returns every good token of the settings, and what is wrong with the rest.
func (s *Settings) loadTokens() (tokens, error) {
	var problems setting.Problems
	all := tokens{}
	if s.Token != "" {
		all[sha256.Sum256([]byte(s.Token.Reveal()))] = Principal{
			Identity: "admin-token", Grants: []Grant{{Owner, Everywhere}, {PayloadReader, Everywhere}},
		}
	}
	problems.Merge(all.add("WAYBILL_ADMIN_TOKENS", s.Tokens.Reveal()))
	if s.TokensFile != "" {
		if list, err := ReadFile(s.TokensFile); err != nil {
			problems.Addf("WAYBILL_ADMIN_TOKENS_FILE", "cannot be read: %v", err)
		} else {
			problems.Merge(all.add("WAYBILL_ADMIN_TOKENS_FILE", list))
		}
	}
	return all, problems.Err()
}

// tokenStore holds the named tokens, and reloads their file at most every reloadAfter. When an edit
// breaks an entry, only that entry stops working: falling back to the old file would keep a revoked
// token valid.
type tokenStore struct {
	settings Settings
	log      *slog.Logger

	mu        sync.Mutex
	tokens    tokens
	readAt    time.Time
	lastError string
}

func (k *tokenStore) find(token string) (Principal, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.tokens == nil || k.settings.TokensFile != "" && time.Since(k.readAt) > reloadAfter {
		k.reload()
	}
	p, ok := k.tokens[sha256.Sum256([]byte(token))]
	return p, ok
}

func (k *tokenStore) reload() {
	all, err := k.settings.loadTokens()
	lastError := fmt.Sprint(err)
	if err != nil && lastError != k.lastError {
		k.log.Error("some admin tokens are out of use until their file is mended", "error", lastError)
	}
	k.tokens = all
	k.readAt = time.Now()
	k.lastError = lastError
}
