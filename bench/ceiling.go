package main

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/bench/bigjournal"
	"github.com/waybill-go/waybill/contract"
)

// A COPY transaction takes this many records, or this many bytes of payload.
const copyRecords, copyBytes = 1000, 4 << 20

// startCeiling copies the topic's contract rows from memory, on every
// connection of the budget. It reads no Kafka and upserts nothing.
func startCeiling(ctx context.Context, l load) (*running, error) {
	batches := slices.Collect(slices.Chunk(l.topic.records, min(copyRecords, copyBytes/l.topic.bytes)))
	var taken atomic.Int64
	copying, stop := context.WithCancel(ctx)
	var writers errgroup.Group
	for range l.connections {
		writers.Go(func() error {
			conn, err := pgx.Connect(ctx, l.store.server.URL(l.store.database))
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			for err == nil && copying.Err() == nil {
				next := int(taken.Add(1)) - 1
				if next >= len(batches) {
					break
				}
				err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return copyBatch(ctx, tx, l.topic.source, batches[next]) })
			}
			<-copying.Done() // the backend stays, to be metered
			return err
		})
	}
	return &running{pid: os.Getpid(), stop: func() error {
		stop()
		return writers.Wait()
	}}, nil
}

func copyBatch(ctx context.Context, tx pgx.Tx, source string, batch []record) error {
	now := time.Now()
	for _, table := range []struct {
		name    string
		columns []string
		values  []any
	}{
		{"bip_message_attempt", []string{"attempt", "route_id"}, []any{1, "copy"}},
		{"bip_message_log", []string{"last_attempt"}, []any{1}},
	} {
		columns := slices.Concat([]string{
			"message_id", "correlation_id", "payload_bytes", "payload_size_bytes", "content_type", "source_system", "target_system",
			"payload_storage", "payload_expires_at", "replayable", "integration", "schema_version", "status", "auto_redelivery_max", "occurred_at",
		}, table.columns)
		values := slices.Concat([]any{
			nil, nil, nil, len(batch[0].payload), contentType, source, targetSystem,
			"postgres_inline", now.AddDate(0, 0, 30), true, bigjournal.Integration, 1, string(contract.StatusCompleted), 2, now,
		}, table.values)
		_, err := tx.CopyFrom(ctx, pgx.Identifier{table.name}, columns, pgx.CopyFromSlice(len(batch), func(i int) ([]any, error) {
			values[0], values[1], values[2] = batch[i].id, batch[i].key, batch[i].payload
			return values, nil
		}))
		if err != nil {
			return err
		}
	}
	return nil
}
