package publish_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/localstack"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
	"github.com/waybill-go/waybill/publish"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(t *testing.T, brokers []string, catalog string) *publish.Publisher {
	config := publish.Config{Source: "shop", Kafka: publish.KafkaConfig{BootstrapServers: brokers}}
	if catalog != "" {
		config.Catalog = filepath.Join(t.TempDir(), "catalog.yaml")
		require.NoError(t, os.WriteFile(config.Catalog, []byte(catalog), 0o600))
	}
	p, err := publish.New(config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestEachConsumerGetsItsOwnCopyAndAMissingOneIsNamed(t *testing.T) {
	t.Parallel()
	k, billing, mail := testenv.Kafka(t), testenv.Name("billing"), testenv.Name("mail")
	k.CreateTopic("bip."+mail+".in", 1)
	p := open(t, k.Addrs, fmt.Sprintf("types: {placed: event}\nintegrations:\n  shop: {produces: [placed]}\n"+
		"  %s: {consumes: [placed]}\n  %s: {consumes: [placed]}\n", billing, mail))
	event := publish.Event{ID: "order-1", Type: "placed", Payload: []byte("{}")}

	first, err := p.Publish(t.Context(), event)
	require.ErrorContains(t, err, "1 of 2 messages were not acknowledged: publish to bip."+billing+".in")
	assert.ErrorIs(t, first[0].Err, kerr.UnknownTopicOrPartition)
	assert.NoError(t, first[1].Err)
	assert.NotEqual(t, first[0].ID, first[1].ID)

	k.CreateTopic("bip."+billing+".in", 1)
	again, err := p.Publish(t.Context(), event)
	require.NoError(t, err)
	for i, to := range []string{billing, mail} {
		record := fetch.Copy(k.Read(again[i].Topic, 1)[0])
		envelope, err := contract.ReadEnvelope("", &record)
		require.NoError(t, err)
		assert.Equal(t, contract.Envelope{
			MessageID: first[i].ID, CorrelationID: "order-1", ContentType: "application/json", SourceSystem: "shop", TargetSystem: to,
			Attempt: 1, SchemaVersion: 1,
		}, envelope)
		assert.Equal(t, "placed", record.Headers.EventType())
	}
	assert.ErrorContains(t, p.Check(publish.Event{Type: "paid"}), "no such type")
}

func TestOneBadEventStopsTheCallUpFront(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t)
	p, topic := open(t, k.Addrs, ""), k.Topic(1)
	for cause, event := range map[string]publish.Event{
		"message id is 1025 bytes":         {Topic: topic, ID: strings.Repeat("x", 1025)},
		"message id is only white space":   {Topic: topic, ID: " "},
		"correlation id contains a NUL":    {Topic: topic, CorrelationID: "\x00"},
		"content type is not UTF-8":        {Topic: topic, ContentType: "\xff"},
		"event type is 513 bytes":          {Topic: topic, Type: strings.Repeat("x", 513)},
		"belongs to the envelope":          {Topic: topic, Headers: contract.Headers{{Key: "X-BIP-Attempt"}}},
		"encrypted already":                {Topic: topic, Payload: []byte(contract.SealedPrefix)},
		`"bip.my orders.in" cannot be a t`: {To: "my orders"},
		"nowhere to go":                    {Type: "placed"},
	} {
		receipts, err := p.Publish(t.Context(), publish.Event{Topic: topic}, event)
		assert.ErrorContains(t, err, "events[1]: ")
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, receipts)
	}
	assert.Zero(t, k.Count(topic))
	_, err := p.Publish(t.Context(), publish.Event{Topic: topic, Key: "\x00\xff"})
	assert.NoError(t, err, "a key is bytes")
}

// Each case puts one large payload into a series, on a topic with a limit.
func TestAKeyKeepsItsOrderAndTheReceiptsAreExact(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		count, large, limit int
		fits                bool
	}{
		"several windows, and a record that goes alone": {40_000, 600 << 10, 1 << 20, true},
		"a topic that takes records but no batch":       {200, 100, 1000, true},
		"a record that the broker refuses":              {30_000, 100 << 10, 90 << 10, false},
	} {
		t.Run(name, func(t *testing.T) {
			k := testenv.Kafka(t)
			p, topic := open(t, k.Addrs, ""), k.Topic(3, fmt.Sprint("max.message.bytes=", c.limit))
			events, large := make([]publish.Event, c.count), c.count/4
			for i := range events {
				events[i] = publish.Event{Topic: topic, Key: strconv.Itoa(i % 7), ID: strconv.Itoa(i)}
			}
			events[large].Payload = noise(c.large)
			receipts, err := p.Publish(t.Context(), events...)
			if c.fits {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, publish.ErrTooLarge)
				assert.ErrorIs(t, receipts[large].Err, publish.ErrTooLarge)
				lastOfItsKey := large + (c.count-1-large)/7*7
				assert.ErrorIs(t, receipts[lastOfItsKey].Err, publish.ErrNotSent)
			}
			acknowledged, written, stopped := map[string][]string{}, map[string][]string{}, map[string]bool{}
			for i, r := range receipts {
				if key := events[i].Key; r.Err != nil {
					stopped[key] = true
				} else {
					require.False(t, stopped[key], "message %d overtook one that failed", i)
					acknowledged[key] = append(acknowledged[key], r.ID)
				}
			}
			for _, r := range k.Read(topic, int(k.Count(topic))) {
				written[string(r.Key)] = append(written[string(r.Key)], string(r.Headers[0].Value))
			}
			assert.Equal(t, acknowledged, written)
		})
	}
}

func TestWithoutABrokerNothingIsAcknowledged(t *testing.T) {
	t.Parallel()
	port, err := localstack.FreePort()
	require.NoError(t, err)
	p := open(t, []string{localstack.Addr(port)}, "")
	for _, events := range [][]publish.Event{{{To: "a"}}, {{To: "a"}, {To: "a"}}} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		receipts, err := p.Publish(ctx, events...)
		cancel()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.Len(t, receipts, len(events))
		assert.Error(t, receipts[len(events)-1].Err)
	}
}

func TestAProducerLinksNeitherPostgresNorTheAdmin(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "/kgo\n")
	assert.Empty(t, regexp.MustCompile(`.*(jackc|/huma/|prometheus|cobra|waybill/(admin|journal|replay|adapter)).*`).FindAllString(string(linked), -1))
}
