package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABatchKeepsALanesOrderWhateverItsRanks(t *testing.T) {
	ranked := func(lane int, rank uint64) try {
		m := &message{}
		m.scheduled.Rank = rank
		return try{message: m, lane: lane}
	}
	resend, record, later := ranked(0, 3), ranked(0, 1), ranked(0, 5)
	assert.Equal(t, []int{3, 0, 1, 4, 2}, arrivalOrder([]try{resend, record, later, ranked(1, 2), ranked(1, 4)}))
}
