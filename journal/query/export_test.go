package query

import (
	"context"

	"github.com/waybill-go/waybill/journal"
)

// FirstStop returns the cursor of a search whose time is up after one candidate.
func FirstStop(ctx context.Context, db *journal.DB, s Selection) (*SearchCursor, error) {
	ids, err := lookUp(ctx, db, s)
	if err != nil {
		return nil, err
	}
	return searchChunk(ctx, db, s, ids, SearchCursor{}, 1, 1, &Found{})
}
