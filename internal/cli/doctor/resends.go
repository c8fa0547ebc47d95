package doctor

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/kafkaconn"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

const resendPattern = "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"

// resendRoute is where resends go. It is zero if Kafka could not tell.
type resendRoute struct {
	// topic is empty if they go through the journal.
	topic string
	// reason says why they go through the journal, and remedy what would send them to a topic.
	reason, remedy string
}

func findResendRoute(ctx context.Context, options []kgo.Opt, env Environment) resendRoute {
	if env.Resend != "" && env.Resend != env.Input {
		return resendRoute{topic: env.Resend}
	}
	client, err := broker.New(kafkaconn.Connection{Options: options}, nil)
	if err != nil {
		return resendRoute{}
	}
	defer client.Close()
	cleanup, err := client.Cleanup(ctx, env.Input)
	switch {
	case err != nil:
		return resendRoute{} // the input topic's check says why
	case cleanup.Compacted && !cleanup.Unknown:
		return resendRoute{reason: env.Input + " is compacted", remedy: "consume a topic of the integration's own that is not compacted"}
	case !topicname.Own(env.Name, env.Input, env.Resend):
		return resendRoute{reason: env.Input + " is not the integration's own", remedy: "name it in " + resendPattern + " if nothing else reads it"}
	case cleanup.Unknown:
		return resendRoute{reason: "the login cannot see whether " + env.Input + " is compacted", remedy: "allow the login DescribeConfigs on it"}
	}
	return resendRoute{topic: env.Input}
}

func (r *report) resends(route resendRoute, contractOnly bool) {
	const check = "resends"
	switch {
	case route == resendRoute{}:
	case route.topic != "":
		r.ok(check, "they are published to %s", route.topic)
	case contractOnly:
		r.add(check, Warning, "they are refused: "+route.reason+", and the store has only the contract's tables",
			"Run `waybill migrate`, so that they go through the journal, or "+route.remedy+".")
	default:
		r.ok(check, "they go through the journal and write to no topic, since %s", route.reason)
	}
}
