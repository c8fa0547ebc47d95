package engine

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	// leastStreak is how long nothing has succeeded before a streak counts. In heavy
	// traffic, two bad messages in a row are chance.
	leastStreak = time.Second
	// baseGrace is what the messages of a streak multiply.
	baseGrace = 15 * time.Second
)

// streak is the messages whose first tries have failed since any try did not. It
// is the sign of an outage where traffic is too thin to fail on many keys.
//
// A few bad messages in a row look the same. So a streak needs two keys, and
// spares tries only for a grace period, which each further message starts anew
// and lengthens: fourfold if it is in another lane, and twofold if it came to run
// only because the one before it was given up.
type streak struct {
	messages     []streakMessage
	began, grown time.Time
	grace        time.Duration
}

type streakMessage struct {
	id   string
	key  uuid.UUID
	lane laneKey
}

// add notes a failed first try. A resend is left out: it has failed before.
func (s *streak) add(j *job) {
	m := streakMessage{j.ID, failingKey(j, true), j.task.Lane}
	switch {
	case j.Envelope.Replay, len(s.messages) == brakeKeys, len(s.messages) == 1 && s.messages[0].key == m.key,
		slices.ContainsFunc(s.messages, func(other streakMessage) bool { return other.id == m.id }):
		return
	case len(s.messages) == 0:
		s.began, s.grace = time.Now(), baseGrace
	case slices.ContainsFunc(s.messages, func(other streakMessage) bool { return other.lane == m.lane }):
		s.grace *= 2
	default:
		s.grace *= 4
	}
	s.messages, s.grown = append(s.messages, m), time.Now()
}

func (s *streak) end() { s.messages = s.messages[:0] }

// suggestsOutage reports whether tries are to be spared.
func (s *streak) suggestsOutage() bool {
	return len(s.messages) > 1 && time.Since(s.began) >= leastStreak && time.Since(s.grown) < s.grace
}
