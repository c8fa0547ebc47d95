package registry_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

// secret is put into bad data, to see that no error quotes it.
const secret = "s3cr3t"

// subject is a registry with one schema for the values of the topic "orders".
type subject struct {
	*testing.T
	fake   *registrytest.Fake
	client *registry.Registry
	id     int
}

func newSubject(t *testing.T, language registry.Type, text string) subject {
	t.Helper()
	fake := registrytest.Start(t)
	return subject{t, fake, fake.Client(t), fake.Register(t, "orders-value", registry.Schema{Type: language, Text: text})}
}

func framed(id int, body ...[]byte) format.Data {
	return format.Data{Topic: "orders", Bytes: append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), slices.Concat(body...)...)}
}

func (s subject) data(document string) format.Data {
	s.Helper()
	return format.Data{Topic: "orders", Bytes: s.fake.Encode(s, s.id, document)}
}

func (s subject) json(data format.Data) string {
	s.Helper()
	document, err := s.client.JSON(s.Context(), data)
	require.NoError(s, err)
	return string(document)
}

func (s subject) encode(value any) (format.Data, error) {
	return s.client.Encode(s.Context(), format.Data{Topic: "orders"}, value)
}

func decoded[T any](s subject, data format.Data) (value T) {
	s.Helper()
	require.NoError(s, s.client.Decode(s.Context(), data, &value))
	return value
}

func requireBadData(t testing.TB, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.False(t, format.IsUnavailable(err), "%v", err)
	require.NotContains(t, err.Error(), secret)
}
