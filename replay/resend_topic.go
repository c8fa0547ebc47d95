package replay

import (
	"github.com/waybill-go/waybill/internal/kafka/topicname"
	"github.com/waybill-go/waybill/journal/recovery"
)

const patternVariable = "BASIS_MESSAGE_STORE_REPLAY_INPUT_TOPIC_PATTERN"

// owns reports whether a topic is the integration's by its name.
func (s *Service) owns(topic string) bool {
	return topicname.Own(s.config.Integration, topic, s.config.Topic)
}

// ownInput returns the input that the resend pattern names, or else the default topic if that is an input, or else "".
func (s *Service) ownInput() string {
	for _, topic := range []string{s.config.Topic, topicname.Input(s.config.Integration)} {
		if topic != "" && s.config.Inputs.Has(topic) {
			return topic
		}
	}
	return ""
}

// resendsElsewhere reports whether the resend pattern names a topic that the integration does not read.
func (s *Service) resendsElsewhere() bool {
	return s.config.Topic != "" && !s.config.Inputs.Has(s.config.Topic)
}

// originOf returns the topic that a message came from, or "" where the journal does not know.
// If it waits in a key's queue, that is the queue's topic, where a resend takes its place.
func originOf(m *recovery.Message) string {
	switch {
	case len(m.Waiting) > 0:
		return m.Waiting[0].Record.Topic
	case m.Origin != nil:
		return m.Origin.Topic
	}
	return ""
}

// destination returns the topic that gets the resend of a message from origin.
//
// A handler can tell topics apart, and keys are ordered in each topic by itself. So a message
// goes to another topic than its own only if the resend pattern says so.
func (s *Service) destination(origin string) (string, error) {
	c := &s.config
	switch {
	case s.resendsElsewhere():
		return c.Topic, nil
	case origin != "" && c.Inputs.Has(origin):
		return origin, nil
	case c.Topic != "":
		return c.Topic, nil
	case origin != "":
		return "", refuse(CodeNotReplayable, "The message came from topic %s, which the integration no longer reads. "+
			"Make it an input again, name a topic for such resends in %s, or skip the message.", origin, patternVariable)
	case c.Inputs.Only() != "":
		return c.Inputs.Only(), nil
	case !s.db.Features().Origins:
		return "", refuse(CodeNeedsMigration, "The integration reads several topics, and the contract's tables do not say which one a message "+
			"came from. Name a topic for all resends in %s; or run `waybill migrate` and restart, for later messages.", patternVariable)
	case s.ownInput() != "": // where the adapter that journalled it would send it
		return s.ownInput(), nil
	}
	return "", refuse(CodeNotReplayable, "The journal does not say which topic the message came from, and none of the integration's inputs is its own. "+
		"Name a topic for such resends in %s, or skip the message.", patternVariable)
}
