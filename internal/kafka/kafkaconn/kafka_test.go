//go:build kafka

package kafkaconn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/testkit/apachekafka"
)

func TestLoginOnApacheKafka(t *testing.T) {
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{Users: []apachekafka.User{{Name: "ann", Password: kafkaconn.Password}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	kafkaconn.TryLogins(t, broker.SecureAddr(), broker.CAFile(), "SASL_AUTHENTICATION_FAILED")
}
