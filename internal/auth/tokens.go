package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/waybill-go/waybill/internal/config/setting"
)

const (
	minTokenLength = 16
	maxNameLength  = 200
	// reloadAfter is how long a token that was taken out of the file still works.
	reloadAfter = time.Second
	// swapGrace is how long the tokens of a file that has gone, or is empty, still work.
	swapGrace = 3 * time.Second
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

// tokenStore holds the tokens, and follows their files. When an edit breaks an entry, only that
// entry stops working: falling back to the old file would keep a revoked token valid.
type tokenStore struct {
	admin, file *setting.Source
	list        setting.Secret
	log         *slog.Logger

	mu     sync.Mutex
	tokens tokens
	// loaded is what admin and file held when tokens was made.
	loaded [2]setting.Secret
}

// openTokens adds what is wrong with the tokens to problems.
func openTokens(s Settings, log *slog.Logger, problems *setting.Problems) *tokenStore {
	open := func(variable setting.SecretVariable) *setting.Source {
		variable.MaxAge = reloadAfter
		variable.Grace = swapGrace
		variable.Log = log
		return variable.Open(problems)
	}
	k := &tokenStore{
		admin: open(setting.SecretVariable{Name: "WAYBILL_ADMIN_TOKEN", Value: s.Token, File: s.TokenFile, Check: s.checkAdminToken}),
		// The file adds to the list in the variable, so both may be set.
		file: open(setting.SecretVariable{Name: "WAYBILL_ADMIN_TOKENS", File: s.TokensFile, Verbatim: true, MayBeEmpty: true}),
		list: s.Tokens,
		log:  log,
	}
	problems.Merge(k.load())
	return k
}

// checkAdminToken takes a token of any length from the variable, where somebody chose it. A short one
// in a file is more likely what a failed script left there, such as "null", and anybody could guess that.
func (s *Settings) checkAdminToken(token setting.Secret) error {
	if s.TokenFile != "" && len(token) < minTokenLength {
		return fmt.Errorf("must give a token of %d or more characters; `openssl rand -hex 24` makes one", minTokenLength)
	}
	return setting.CheckHeader(token)
}

// load keeps every good token, and returns what is wrong with the rest if anything has changed.
func (k *tokenStore) load() error {
	admin, file := k.admin.Current(), k.file.Current()
	if k.tokens != nil && k.loaded == [2]setting.Secret{admin, file} {
		return nil
	}
	k.loaded = [2]setting.Secret{admin, file}
	k.tokens = tokens{}
	if admin != "" {
		k.tokens[sha256.Sum256([]byte(admin.Reveal()))] = Principal{
			Identity: "admin-token", Grants: []Grant{{Owner, Everywhere}, {PayloadReader, Everywhere}},
		}
	}
	var problems setting.Problems
	problems.Merge(k.tokens.add("WAYBILL_ADMIN_TOKENS", k.list.Reveal()))
	problems.Merge(k.tokens.add("WAYBILL_ADMIN_TOKENS_FILE", file.Reveal()))
	return problems.Err()
}

func (k *tokenStore) find(token string) (Principal, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		k.log.Error("some admin tokens are out of use until their file is mended", "error", err.Error())
	}
	p, ok := k.tokens[sha256.Sum256([]byte(token))]
	return p, ok
}
