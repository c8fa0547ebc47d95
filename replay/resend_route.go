package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/internal/backoff"
	"github.com/waybill-go/waybill/internal/kafka/broker"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
)

// describeTimeout keeps an outage of Kafka from holding up an answer that does not need it.
const describeTimeout = 2 * time.Second

// route is the way that resends take to one topic.
//
// Only the integration's own topic is written to, and only if that is not compacted. In a compacted
// topic a resend would be the newest record of its key, and remove the producer's later one.
type route struct {
	topic string
	way   api.Way
	// unconfirmed means that Kafka has yet to say whether the topic is compacted.
	unconfirmed bool
	// input describes the topic, unless inputErr is set. A resend through the
	// journal needs it to choose a partition.
	input    broker.Topic
	inputErr error
	// refusal is set when neither way is open.
	refusal error
}

// routes holds routes by their topic.
type routes map[string]route

// listedRoutes returns the routes to the topics that the settings name. Those that
// a pattern matches are added when a message needs them.
func (s *Service) listedRoutes(ctx context.Context) routes {
	all := routes{}
	if s.resendsElsewhere() {
		s.addRoutes(ctx, all, s.config.Topic)
	} else {
		s.addRoutes(ctx, all, s.config.Inputs.Names()...)
	}
	return all
}

// refusal is set if there are routes, and none of them is open.
func (all routes) refusal() error {
	var first route
	for _, r := range all {
		if r.refusal == nil {
			return nil
		}
		if first.topic == "" || r.topic < first.topic {
			first = r
		}
	}
	return first.refusal
}

// routesFrom returns the route for the messages of each origin. One that has no
// destination has just a refusal. It adds to known.
func (s *Service) routesFrom(ctx context.Context, known routes, origins ...string) []route {
	found := make([]route, len(origins))
	var topics []string
	for i, origin := range origins {
		found[i].topic, found[i].refusal = s.destination(origin)
		if found[i].refusal == nil {
			topics = append(topics, found[i].topic)
		}
	}
	s.addRoutes(ctx, known, topics...)
	for i, r := range found {
		if r.refusal == nil {
			found[i] = known[r.topic]
		}
	}
	return found
}

// addRoutes adds the routes that all lacks. It asks Kafka each time, since a topic
// can become compacted at any time. Never call it in a transaction.
func (s *Service) addRoutes(ctx context.Context, all routes, topics ...string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), describeTimeout)
	defer cancel()
	var throughJournal []string
	for _, topic := range topics {
		if _, known := all[topic]; known {
			continue
		}
		r := s.chooseWay(ctx, topic)
		all[topic] = r
		if r.way == api.ThroughJournal && r.refusal == nil {
			throughJournal = append(throughJournal, topic)
		}
	}
	if len(throughJournal) == 0 {
		return
	}
	described, err := s.config.Broker.Inputs(ctx, inputs.Of(throughJournal...))
	for _, topic := range throughJournal {
		r := all[topic]
		r.input, r.inputErr = described.Found[topic], cmp.Or(err, described.Failed[topic])
		if errors.Is(r.inputErr, kerr.UnknownTopicOrPartition) {
			r.refusal = refuse(CodeNotReplayable, "Topic %s does not exist, so no replica would run the resend. "+
				"Have the topic created again, or skip the message.", topic)
		}
		all[topic] = r
	}
}

// chooseWay returns the route to a topic, without the topic's description.
func (s *Service) chooseWay(ctx context.Context, topic string) route {
	if !s.config.Inputs.Has(topic) { // the resend pattern names it
		return route{topic: topic, way: api.ThroughKafka}
	}
	problem, remedy, err := s.whyNotOurs(ctx, topic)
	if problem == "" {
		return route{topic: topic, way: api.ThroughKafka, unconfirmed: err != nil}
	}
	r := route{topic: topic, way: api.ThroughJournal}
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
	}
	return r
}

// whyNotOurs says why an input topic must not be written to, and what would change
// that. Both are empty if it may be, or if Kafka does not answer.
func (s *Service) whyNotOurs(ctx context.Context, topic string) (problem, remedy string, _ error) {
	why, remedy := "is not the integration's own", "if no one else reads or owns it, name it in "+patternVariable
	if s.owns(topic) {
		switch cleanup, err := s.config.Broker.Cleanup(ctx, topic); {
		case err != nil || !cleanup.Compacted:
			return "", "", err
		case cleanup.Unknown:
			why, remedy = "may be compacted", "give this login the DescribeConfigs right on the topic"
		default:
			why, remedy = "is compacted", "have the integration read a topic of its own that is not compacted"
		}
	}
	return fmt.Sprintf("Topic %s %s, so Waybill does not write to it", topic, why), remedy, nil
}

// confirm returns nil once it is sure that the route's topic may be written to.
func (s *Service) confirm(ctx context.Context, r route) error {
	if !r.unconfirmed {
		return nil
	}
	var cleanup broker.Cleanup
	var failure error
	ended := backoff.Until(ctx, func() (err error) {
		cleanup, err = s.config.Broker.Cleanup(ctx, r.topic)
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
	return fmt.Errorf("topic %s has turned out to be compacted, or closed to us: ask again, to resend through the journal", r.topic)
}
