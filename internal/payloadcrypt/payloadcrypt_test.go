package payloadcrypt_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
)

func key(label string, fill byte) string {
	return label + ":" + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, 32))
}

func ring(t *testing.T, text string) *payloadcrypt.Ring {
	r, err := payloadcrypt.Parse(setting.Secret(text))
	require.NoError(t, err)
	return r
}

func TestFormatIsAsDocumented(t *testing.T) {
	const header = "\xffwaybill-sealed:1:a:"
	r := ring(t, key("a", 1))
	sealed := r.Seal("id", []byte("secret"))
	body, found := bytes.CutPrefix(sealed, []byte(header))
	require.True(t, found)
	aead, err := chacha20poly1305.NewX(bytes.Repeat([]byte{1}, 32))
	require.NoError(t, err)
	payload, err := aead.Open(nil, body[:24], body[24:], []byte(header+"id"))
	require.NoError(t, err)
	assert.Equal(t, "secret", string(payload))
	assert.NotEqual(t, sealed, r.Seal("id", payload))
}

func TestOnlyTheUnchangedPayloadOpensUnderItsIdAndKey(t *testing.T) {
	rotated := ring(t, key("b", 2)+","+key("a", 1))
	sealed := ring(t, key("a", 1)).Seal("id", []byte("secret"))
	payload, err := rotated.Open("id", sealed)
	require.NoError(t, err)
	assert.Equal(t, "secret", string(payload))

	refused := func(r *payloadcrypt.Ring, id string, sealed []byte, cause string) {
		payload, err := r.Open(id, sealed)
		assert.ErrorContains(t, err, cause)
		assert.Nil(t, payload)
	}
	refused(rotated, "other", sealed, "does not open")
	refused(ring(t, key("a", 3)), "id", sealed, "does not open")
	refused(nil, "id", sealed, `the key "a", which WAYBILL_ENCRYPTION_KEYS does not have`)
	refused(ring(t, key("a", 1)), "id", rotated.Seal("id", nil), `the key "b"`)
	refused(rotated, "id", bytes.Replace(sealed, []byte(":1:"), []byte(":2:"), 1), "upgrade")
	refused(rotated, "id", rotated.Seal("id", sealed), "twice")
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i]++
		refused(rotated, "id", changed, "")
		refused(rotated, "id", sealed[:i], "")
	}
}

func TestKeysAsPeopleWriteThem(t *testing.T) {
	made, err := payloadcrypt.NewKey("new")
	require.NoError(t, err)
	sealed := ring(t, made).Seal("id", nil)
	for _, text := range []string{
		key("a", 1) + ", " + made + ",", "\uFEFF" + key("a", 1) + "\r\n\r\n" + made + "\r\n",
		strings.TrimRight(made, "="), strings.Replace(made, ":", ": ", 1),
	} {
		_, err := ring(t, text).Open("id", sealed)
		assert.NoError(t, err)
	}
	assert.Nil(t, ring(t, " \n"))

	secret := strings.TrimPrefix(made, "new:")
	for text, cause := range map[string]string{
		secret: "LABEL:KEY", secret + ":new": "LABEL:KEY", made[:30]: "32 bytes", made + "," + made: "twice", ",": "no key",
	} {
		_, err := payloadcrypt.Parse(setting.Secret(text))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), secret[:12])
	}
}
