package doctor

import (
	"context"

	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

const resendPattern = "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"

// resendRoute is where the resends of one input topic go. It is zero if Kafka could not tell.
type resendRoute struct {
	// topic is empty if they go through the journal.
	topic string
	// reason says why they go through the journal, and remedy what would send them to a topic.
	reason, remedy string
}

func (env Environment) resendsElsewhere() bool {
	return env.Resend != "" && !env.Inputs.Has(env.Resend)
}

func findResendRoute(ctx context.Context, client *broker.Client, env Environment, input string) resendRoute {
	if env.resendsElsewhere() {
		return resendRoute{topic: env.Resend}
	}
	cleanup, err := client.Cleanup(ctx, input)
	switch {
	case err != nil:
		return resendRoute{} // the input topic's check says why
	case cleanup.Compacted && !cleanup.Unknown:
		return resendRoute{reason: input + " is compacted", remedy: "consume a topic of the integration's own that is not compacted"}
	case !topicname.Own(env.Name, input, env.Resend):
		return resendRoute{reason: input + " is not the integration's own", remedy: "name it in " + resendPattern + " if nothing else reads it"}
	case cleanup.Unknown:
		return resendRoute{reason: "the login cannot see whether " + input + " is compacted", remedy: "allow the login DescribeConfigs on it"}
	}
	return resendRoute{topic: input}
}

// readers checks that somebody reads a resend topic which is no input.
func (r *report) readers(ctx context.Context, client *broker.Client, topic string) {
	const check = "resend readers"
	switch read, err := client.IsRead(ctx, topic); {
	case err != nil:
		r.add(check, Warning, err.Error(), "Check yourself that something reads "+topic+", which is no input.")
	case read:
		r.ok(check, "a consumer group reads %s", topic)
	default:
		r.add(check, Warning, "resends go to "+topic+", which the integration does not read, and nor does any consumer group that the login can see",
			"Correct or remove "+resendPattern+", or start the topic's consumer.")
	}
}

func (r *report) resends(env Environment, routes []resendRoute, contractOnly bool) {
	if contractOnly && env.Inputs.Only() == "" && len(routes) > 0 {
		// These tables do not say which topic a message came from.
		if env.Resend == "" {
			r.add("resends", Warning, "they are refused: there are several inputs, and the store has only the contract's tables",
				"Run `waybill migrate`, or name a topic for all resends in "+resendPattern+".")
			return
		}
		routes = []resendRoute{{topic: env.Resend}}
	}
	for _, route := range routes {
		r.resend(route, contractOnly)
	}
}

func (r *report) resend(route resendRoute, contractOnly bool) {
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
