package journal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

func TestStoredHeadersKeepOrderRepeatsAndNulls(t *testing.T) {
	headers := contract.Headers{{Key: "a", Value: []byte{0, 0xff}}, {Key: "a"}, {Key: "\xff", Value: []byte{}}, {Value: []byte("x")}}
	decoded, err := decodeHeaders(encodeHeaders(headers))
	require.NoError(t, err)
	require.Equal(t, headers, decoded)
}

func FuzzDecodeHeaders(f *testing.F) {
	f.Add(encodeHeaders(contract.Headers{{Key: "a", Value: []byte("b")}, {Key: "null"}}))
	f.Add([]byte{0x7e, 'a'})
	f.Fuzz(func(t *testing.T, data []byte) {
		headers, err := decodeHeaders(data)
		if err != nil {
			require.ErrorIs(t, err, errCorruptHeaders)
			return
		}
		again, err := decodeHeaders(encodeHeaders(headers))
		require.NoError(t, err)
		require.Equal(t, headers, again)
	})
}
