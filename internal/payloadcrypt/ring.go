package payloadcrypt

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// Variable is the setting that holds the keys.
const Variable = "WAYBILL_ENCRYPTION_KEYS"

// Ring is a list of keys. The first one seals, and all of them open. It is safe
// for concurrent use.
type Ring struct{ keys []*key }

type key struct {
	label, header string
	aead          cipher.AEAD
	digestKey     []byte
}

// A label is shorter than a key, so a key typed in its place is refused, not published.
var labelForm = regexp.MustCompile(`^[A-Za-z0-9._-]{1,32}$`)

const labelRule = "up to 32 letters, digits, dots, _ and -"

// NewKey returns a random key in the form that [Parse] reads.
func NewKey(label string) (string, error) {
	if !labelForm.MatchString(label) {
		return "", errors.New("a key's label has " + labelRule)
	}
	secret := make([]byte, chacha20poly1305.KeySize)
	rand.Read(secret)
	return label + ":" + base64.StdEncoding.EncodeToString(secret), nil
}

var aroundColon = regexp.MustCompile(`[ \t]*:[ \t]*`)

// Load parses the keys, or those of the file if one is named. A Ring never changes: a rotation needs
// every replica to have a key before any uses it, and only a restart shows that they all do.
func Load(keys setting.Secret, file string) (*Ring, error) {
	var problems setting.Problems
	variable := setting.SecretVariable{Name: Variable, Value: keys, File: file}
	ring, err := Parse(variable.Open(&problems).Current())
	faults, _ := errors.AsType[setting.Problems](err)
	for _, fault := range faults {
		problems.Add(variable.Given(), fault.Cause)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return ring, err
}

// Parse reads LABEL:BASE64 entries, separated by commas or white space. A blank
// text gives a nil Ring. The error is a [setting.Problems] that quotes no key.
func Parse(keys setting.Secret) (*Ring, error) {
	text := strings.TrimSpace(strings.TrimPrefix(keys.Reveal(), "\uFEFF"))
	if text == "" {
		return nil, nil
	}
	var problems setting.Problems
	entries := strings.FieldsFunc(aroundColon.ReplaceAllString(text, ":"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(entries) == 0 {
		problems.Add(Variable, "is set, but has no key")
	}
	ring := &Ring{}
	for i, entry := range entries {
		label, encoded, labelled := strings.Cut(entry, ":")
		secret, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		switch {
		case !labelled || !labelForm.MatchString(label):
			problems.Addf(Variable, "entry %d must be LABEL:KEY as `waybill keygen` prints it, with a label of %s", i+1, labelRule)
		case err != nil || len(secret) != chacha20poly1305.KeySize:
			problems.Addf(Variable, "entry %d must have a key of 32 bytes in base64, as `waybill keygen` prints it", i+1)
		case ring.find(label) != nil:
			problems.Addf(Variable, "has the label %q twice", label)
		default:
			k, err := newKey(label, secret)
			if err != nil {
				return nil, err
			}
			ring.keys = append(ring.keys, k)
		}
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return ring, nil
}
