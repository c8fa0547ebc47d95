package journal

import "context"

// FirstStop returns the cursor of a search whose time is up after one candidate.
func (db *DB) FirstStop(ctx context.Context, s Selection) (*SearchCursor, error) {
	ids, err := db.lookUp(ctx, s)
	if err != nil {
		return nil, err
	}
	return db.searchChunk(ctx, s, ids, SearchCursor{}, 1, 1, &Found{})
}

// Write is Submit that waits for the outcome to be durable.
func (l *Lease) Write(o *Outcome) error {
	done := make(chan error, 1)
	o.Done = func(err error) { done <- err }
	l.Submit(o)
	return <-done
}
