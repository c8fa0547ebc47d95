// Package sink is the table that the benchmark's sinks write to, and the statements that they share.
package sink

// Schema creates the table, and that of the hand-written loop's offsets. A row counts
// its writes, so that one that is repeated or lost shows.
const Schema = `
	CREATE TABLE sink (key text PRIMARY KEY, last_id text NOT NULL, writes integer NOT NULL, body bytea NOT NULL);
	CREATE TABLE sink_offset (partition integer PRIMARY KEY, next bigint NOT NULL)`

const onConflict = ` ON CONFLICT (key) DO UPDATE SET last_id = excluded.last_id, writes = sink.writes + excluded.writes, body = excluded.body`

// UpsertOne takes a record's key, id and payload.
const UpsertOne = `INSERT INTO sink VALUES ($1, $2, 1, $3)` + onConflict

// UpsertMany takes [Rows.Arguments].
const UpsertMany = `INSERT INTO sink SELECT * FROM unnest($1::text[], $2::text[], $3::integer[], $4::bytea[])` + onConflict

// Rows folds a batch into one row for each key, since a statement cannot upsert a row twice.
type Rows struct {
	index     map[string]int
	keys, ids []string
	writes    []int32
	bodies    [][]byte
}

// NewRows has room for so many records.
func NewRows(records int) *Rows { return &Rows{index: make(map[string]int, records)} }

// Add takes the batch's next record.
func (r *Rows) Add(key, id string, body []byte) {
	if i, found := r.index[key]; found {
		r.ids[i] = id
		r.writes[i]++
		r.bodies[i] = body
		return
	}
	r.index[key] = len(r.keys)
	r.keys = append(r.keys, key)
	r.ids = append(r.ids, id)
	r.writes = append(r.writes, 1)
	r.bodies = append(r.bodies, body)
}

// Arguments returns those of [UpsertMany].
func (r *Rows) Arguments() []any { return []any{r.keys, r.ids, r.writes, r.bodies} }
