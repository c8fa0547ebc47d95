package sqlbuild

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract"
)

func TestStoredHeadersKeepOrderRepeatsAndNulls(t *testing.T) {
	headers := contract.Headers{{Key: "a", Value: []byte{0, 0xff}}, {Key: "a"}, {Key: "\xff", Value: []byte{}}, {Value: []byte("x")}}
	decoded, err := DecodeHeaders(EncodeHeaders(headers))
	require.NoError(t, err)
	require.Equal(t, headers, decoded)
}

func FuzzDecodeHeaders(f *testing.F) {
	f.Add(EncodeHeaders(contract.Headers{{Key: "a", Value: []byte("b")}, {Key: "null"}}))
	f.Add([]byte{0x7e, 'a'})
	f.Fuzz(func(t *testing.T, data []byte) {
		headers, err := DecodeHeaders(data)
		if err != nil {
			require.ErrorIs(t, err, errCorruptHeaders)
			return
		}
		again, err := DecodeHeaders(EncodeHeaders(headers))
		require.NoError(t, err)
		require.Equal(t, headers, again)
	})
}
