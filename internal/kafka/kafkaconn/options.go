package kafkaconn

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/waybill-go/waybill/internal/config/setting"
)

// franz-go's options are opaque, so this file learns what they do from a client that never connects.

// checkClientOptions refuses the program's options on which a guarantee depends, and returns how the
// others dial.
func (s Settings) checkClientOptions(problems *setting.Problems) (dial dialFunc, timeout time.Duration) {
	dial, timeout = (&net.Dialer{Timeout: dialTimeout}).DialContext, dialTimeout
	refused := false
	for i, option := range s.ClientOptions {
		if why := whyRefused(option); why != "" {
			problems.Addf(fieldOptions, "has an option, at index %d, that %s", i, why)
			refused = true
		}
	}
	if refused || len(s.ClientOptions) == 0 {
		return dial, timeout
	}
	probe, err := kgo.NewClient(s.ClientOptions...)
	if err != nil {
		problems.Addf(fieldOptions, "cannot be used: %v", err)
		return dial, timeout
	}
	defer probe.Close()
	return probe.OptValue(kgo.Dialer).(dialFunc), probe.OptValue(kgo.DialTimeout).(time.Duration)
}

// whyRefused returns "" for an option that is safe on all our clients.
func whyRefused(option kgo.Opt) string {
	const noSeed = "unset.invalid:1"
	switch option.(type) {
	case nil:
		return "is nil"
	case kgo.ProducerOpt:
		return "is for producers: Waybill sets those itself, so that nothing is lost or reordered; see Compression and Partitioner"
	case kgo.GroupOpt:
		return "is for consumer groups: Waybill sets those itself, so that it commits only what is journalled"
	}
	options := []kgo.Opt{kgo.SeedBrokers(noSeed), option}
	_, forConsumers := option.(kgo.ConsumerOpt)
	if forConsumers { // it may start to consume
		options = append(options, kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }))
	}
	probe, err := kgo.NewClient(options...)
	if err == nil {
		defer probe.Close()
	}
	switch {
	case forConsumers && (err != nil || probe.OptValue(kgo.Rack) == ""):
		return "is for consumers: Waybill sets those itself, except for a Rack, so that it skips nothing and bounds its memory"
	case err != nil:
		return "franz-go refuses: " + err.Error()
	case !slices.Equal(probe.OptValue(kgo.SeedBrokers).([]string), []string{noSeed}):
		return "names brokers: use BootstrapServers"
	case probe.OptValue(kgo.DialTLS) == true:
		return "configures TLS: use " + fieldTLS
	case len(probe.OptValue(kgo.SASL).([]sasl.Mechanism)) > 0:
		return "configures SASL: use " + fieldSASL
	case probe.OptValue(kgo.WithContext) != nil:
		return "gives a context, whose end would cut the drain short"
	case probe.OptValue(kgo.AllowAutoTopicCreation) == true:
		return "creates topics, which may be somebody else's"
	case len(probe.OptValue(kgo.WithPools).([]kgo.Pool)) > 0:
		return "pools memory, which Waybill goes on using after a fetch"
	case probe.OptValue(kgo.BrokerMaxReadBytes).(int32) < defaultMaxBytes, probe.OptValue(kgo.BrokerMaxWriteBytes).(int32) < defaultMaxBytes:
		return "lowers the size of a request or an answer, so that a large record would block its partition"
	case predatesTransactions(probe.OptValue(kgo.MaxVersions).(*kversion.Versions)):
		return "limits requests to those before Kafka 0.11, which lose headers and read aborted records"
	}
	return ""
}

// defaultMaxBytes is franz-go's.
const defaultMaxBytes = 100 << 20

func predatesTransactions(limit *kversion.Versions) bool {
	if limit == nil {
		return false
	}
	produce, _ := limit.LookupMaxKeyVersion(kmsg.Produce.Int16())
	fetch, _ := limit.LookupMaxKeyVersion(kmsg.Fetch.Int16())
	return produce < 3 || fetch < 4
}
