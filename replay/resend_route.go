package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

// describeTimeout keeps an outage of Kafka from holding up an answer that does not need it.
const describeTimeout = 2 * time.Second

// route is the way that the integration's resends take.
//
// Only its own topic is written to, and only if that is not compacted. In a compacted
// topic a resend would be the newest record of its key, and remove the producer's later one.
type route struct {
	way api.Way
	// unconfirmed means that Kafka has yet to say whether the topic is compacted.
	unconfirmed bool
	// input describes the input topic, unless inputErr is set. A resend through the
	// journal needs it to choose a partition.
	input    broker.Topic
	inputErr error
	// refusal is set when neither way is open.
	refusal error
}

func (s *Service) inputTopic() string { return cmp.Or(s.config.InputTopic, s.config.Topic) }

// ownsInput reports whether the input topic is the integration's by its name.
func (s *Service) ownsInput() bool {
	var named string
	if s.config.TopicNamed {
		named = s.config.Topic
	}
	return topicname.Own(s.config.Integration, s.inputTopic(), named)
}

const patternVariable = "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"

// route asks Kafka each time, since a topic can become compacted at any time.
func (s *Service) route(ctx context.Context) route {
	topic := s.config.Topic
	if topic != s.inputTopic() {
		return route{way: api.ThroughKafka}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), describeTimeout)
	defer cancel()
	problem, remedy, err := s.whyNotOurs(ctx)
	if problem == "" {
		return route{way: api.ThroughKafka, unconfirmed: err != nil}
	}
	r := route{way: api.ThroughJournal}
	switch {
	case !s.db.Features().Parking:
		r.refusal = refuse(CodeNeedsMigration, "%s, and the store has only the contract's tables. "+
			"Run `waybill migrate` and restart, to resend through the journal; or, %s.", problem, remedy)
	case s.config.OtherAdapter:
		r.refusal = refuse(CodeForeignTopic, "%s, and another adapter runs the integration, which cannot take a resend through the journal. "+
			"Run it on this release of Waybill; or, %s.", problem, remedy)
	case !s.config.Inbox:
		r.refusal = refuse(CodeForeignTopic, "%s, and the integration's newest replica cannot take a resend through the journal. "+
			"Run it on this release of Waybill; or, %s.", problem, remedy)
	default:
		r.input, r.inputErr = s.config.Broker.Topic(ctx, topic)
	}
	return r
}

// whyNotOurs says why the input topic must not be written to, and what would change
// that. Both are empty if it may be, or if Kafka does not answer.
func (s *Service) whyNotOurs(ctx context.Context) (problem, remedy string, _ error) {
	why, remedy := "is not the integration's own", "if no one else reads or owns it, name it in "+patternVariable
	if s.ownsInput() {
		switch cleanup, err := s.config.Broker.Cleanup(ctx, s.inputTopic()); {
		case err != nil || !cleanup.Compacted:
			return "", "", err
		case cleanup.Unknown:
			why, remedy = "may be compacted", "give this login the DescribeConfigs right on the topic"
		default:
			why, remedy = "is compacted", "have the integration read a topic of its own that is not compacted"
		}
	}
	return fmt.Sprintf("Topic %s %s, so Waybill does not write to it", s.inputTopic(), why), remedy, nil
}

// confirm returns nil once it is sure that the route's topic may be written to.
func (s *Service) confirm(ctx context.Context, r route) error {
	if !r.unconfirmed {
		return nil
	}
	var cleanup broker.Cleanup
	var failure error
	ended := backoff.Until(ctx, func() (err error) {
		cleanup, err = s.config.Broker.Cleanup(ctx, s.config.Topic)
		if ctx.Err() == nil {
			failure = err
		}
		if broker.Refused(err) {
			return nil
		}
		return err
	})
	if err := cmp.Or(failure, ended); err != nil || !cleanup.Compacted {
		return err
	}
	return fmt.Errorf("topic %s has turned out to be compacted, or closed to us: ask again, to resend through the journal", s.config.Topic)
}
