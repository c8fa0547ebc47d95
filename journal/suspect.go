package journal

import "github.com/jackc/pgx/v5"

// Suspect notes that the record is about to run alone, and returns how often
// the process has died in such a run before.
func (l *Lease) Suspect(offset int64) (deaths int, err error) {
	// The number is read first, so that a repeated write does not count twice.
	err = l.batch(func(b *pgx.Batch) {
		scanRow(b.Queue(`SELECT runs FROM waybill_suspect WHERE partition_id = $1 AND kafka_offset = $2`, l.id, offset), &deaths)
	})
	if err != nil {
		return 0, err
	}
	return deaths, l.batch(func(b *pgx.Batch) {
		b.Queue(`INSERT INTO waybill_suspect (partition_id, kafka_offset, runs) VALUES ($1, $2, $3)
			ON CONFLICT (partition_id, kafka_offset) DO UPDATE SET runs = EXCLUDED.runs`, l.id, offset, deaths+1)
	})
}

// Acquit notes that the process outlived the record's run.
func (l *Lease) Acquit(offset int64) error {
	return l.batch(func(b *pgx.Batch) {
		b.Queue(`DELETE FROM waybill_suspect WHERE partition_id = $1 AND kafka_offset = $2`, l.id, offset)
	})
}

// SetCrashes lowers the count of crashes. Zero notes that this owner has got
// going, and ends all suspicion.
func (l *Lease) SetCrashes(crashes int) error {
	return l.batch(func(b *pgx.Batch) {
		b.Queue(`UPDATE waybill_partition SET crashes = $3 WHERE partition_id = $1 AND epoch = $2`, l.id, l.epoch, crashes)
		b.Queue(`DELETE FROM waybill_suspect WHERE partition_id = $1 AND $3 = 0 AND `+stillOwned, l.id, l.epoch, crashes)
	})
}
