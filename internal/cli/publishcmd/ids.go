package publishcmd

import (
	"fmt"
	"hash/maphash"
)

// pipeIDs is how many of its latest ids a pipe is sure to remember. A pipe may never end.
const pipeIDs = 1_000_000

// ids remembers which line had each message id first. It keeps hashes, so an id
// costs some 60 bytes however long it and its line are.
type ids struct {
	seeds [2]maphash.Seed
	// When recent has limit ids, it takes the place of older. A limit of 0 is none.
	recent, older map[[2]uint64]firstUse
	limit         int
}

type firstUse struct {
	line    int
	payload uint64
}

func newIDs(limit int) *ids {
	return &ids{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, recent: map[[2]uint64]firstUse{}, limit: limit}
}

// add returns the earlier line that this one repeats exactly, or 0. An earlier
// line with the same id and another payload is an error.
func (s *ids) add(number int, id string, payload []byte) (repeats int, _ error) {
	key := [2]uint64{maphash.String(s.seeds[0], id), maphash.String(s.seeds[1], id)}
	use := firstUse{number, maphash.Bytes(s.seeds[0], payload)}
	first, known := s.recent[key]
	if !known {
		first, known = s.older[key]
	}
	switch {
	case !known:
		s.remember(key, use)
		return 0, nil
	case first.line == number: // the same line: a file is read once to validate and once to send
		return 0, nil
	case first.payload == use.payload:
		return first.line, nil
	}
	return 0, fmt.Errorf("line %d has the id %.200q, as line %d does, but another payload. "+
		"An id names one message; if the field names a customer, a row or the like, use it with --key-field", number, id, first.line)
}

func (s *ids) remember(key [2]uint64, use firstUse) {
	if s.limit > 0 && len(s.recent) == s.limit {
		s.older = s.recent
		s.recent = map[[2]uint64]firstUse{}
	}
	s.recent[key] = use
}
