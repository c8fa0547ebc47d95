package publishcmd

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPipeRemembersOnlyItsLatestIDs(t *testing.T) {
	const limit = 100
	seen := newIDs(limit)
	for number := 1; number <= 10*limit; number++ {
		_, err := seen.add(number, strconv.Itoa(number), []byte("first"))
		require.NoError(t, err)
		_, err = seen.add(number+1, strconv.Itoa(max(1, number-limit+1)), []byte("second"))
		require.Error(t, err, number)
	}
	assert.LessOrEqual(t, len(seen.recent)+len(seen.older), 2*limit)
}
