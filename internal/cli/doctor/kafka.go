package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/kafka/topics"
)

const kafkaVariable = "BASIS_MESSAGE_STORE_KAFKA_"

func (r *report) kafka(ctx context.Context, env Environment) []resendRoute {
	connection, err := env.Kafka.Connection("waybill-doctor", nil)
	if err != nil || hasInvalidSetting[kafkaconn.Settings](env) {
		return nil // the settings' check has said why
	}
	// The first failure says more than the timeout that retries would end in.
	options := append(connection.Options, kgo.RequestRetries(0))
	client, err := kgo.NewClient(options...)
	if err != nil {
		r.fail("broker", err, "Correct KAFKA_BOOTSTRAP_SERVERS.")
		return nil
	}
	defer client.Close()
	r.certificate(kafkaconn.ClientCertificate(env.Kafka))
	admin := kadm.NewClient(client)
	metadata, err := admin.BrokerMetadata(ctx)
	if err != nil {
		r.fail("broker", err, brokerFix(err, env.Kafka))
		return nil
	}
	if !r.brokers(ctx, client, metadata.Brokers) || env.Group == "" {
		return nil
	}
	routes := r.topics(ctx, options, env, len(metadata.Brokers))
	r.compression(ctx, admin, env.DLQ, connection.Compression)
	r.group(ctx, admin, env.Group)
	return routes
}

// brokers reports whether every broker answers at the address that it advertises.
func (r *report) brokers(ctx context.Context, client *kgo.Client, brokers kadm.BrokerDetails) bool {
	failures := make([]error, len(brokers))
	var asking errgroup.Group
	for i, broker := range brokers {
		asking.Go(func() error {
			_, failures[i] = client.Broker(int(broker.NodeID)).Request(ctx, kmsg.NewPtrApiVersionsRequest())
			return failures[i]
		})
	}
	if asking.Wait() == nil {
		r.ok("broker", "connected to %s", count(len(brokers), "broker"))
		return true
	}
	for i, err := range failures {
		if broker := brokers[i]; err != nil {
			r.fail("broker", fmt.Errorf("broker %d advertises %s:%d: %w", broker.NodeID, broker.Host, broker.Port, err),
				"Clients go to that address after the first contact. Make it reachable from here, or correct the broker's advertised.listeners.")
		}
	}
	return false
}

// compression warns of a broker that is not Apache Kafka. Only a write would show which codecs it takes.
func (r *report) compression(ctx context.Context, admin *kadm.Client, topic string, chosen kafkaconn.Compression) {
	if chosen != "" {
		return
	}
	if _, err := topics.Configs(ctx, admin, topic); errors.Is(err, topics.ErrNoConfigs) {
		r.add("compression", Warning, "a broker without DescribeConfigs may refuse snappy too, and then takes no dead letter",
			"Set "+kafkaconn.VarCompression+" to a codec that it takes, or to none.")
	}
}

func (r *report) group(ctx context.Context, admin *kadm.Client, group string) {
	described, err := admin.DescribeGroups(ctx, group)
	details := described[group]
	switch err = cmp.Or(err, details.Err); {
	case errors.Is(err, kerr.GroupAuthorizationFailed), err == nil && lacks(details.AuthorizedOperations, kadm.OpRead):
		r.add("group", Problem, "the login may not consume as group "+group, "Allow it Read on the group "+group+".")
	case errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.CoordinatorLoadInProgress), errors.Is(err, kerr.NotCoordinator):
		r.add("group", Warning, "group "+group+" has no coordinator yet",
			"On a new cluster this passes in seconds. If not, check the brokers' offsets.topic.replication.factor.")
	case err != nil && !errors.Is(err, kerr.GroupIDNotFound):
		r.fail("group", err, "Check the brokers' health, and try again.")
	default:
		r.ok("group", "%s has %s", group, count(len(details.Members), "member"))
	}
}

// lacks reports whether right is missing from rights. A broker that lists no rights at all gets the
// benefit of the doubt.
func lacks(rights []kadm.ACLOperation, right kadm.ACLOperation) bool {
	return len(rights) > 0 && !slices.Contains(rights, right)
}
