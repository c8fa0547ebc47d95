// Command dbos is the benchmark's sink on DBOS Transact. It is a module of its own, so
// that Waybill does not depend on DBOS.
//
// Each record is a workflow of one transaction, under the record's id, which makes it take
// effect exactly once. DBOS connects to its Conductor, and checks entitlements, only when it
// is given a key or its cloud's variables. The benchmark passes it neither.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"hash/crc32"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// workers is Waybill's concurrency. A key always goes to the same one, which keeps its order.
	workers = 64
	// queued is long enough that a fetch of one partition leaves no worker idle.
	queued = 1024
)

var (
	broker   = flag.String("broker", "", "Kafka's address")
	topic    = flag.String("topic", "", "the topic")
	poolSize = flag.Int("pool", 1, "connections for workflows")
	upsert   = flag.String("upsert", "", "the statement, which takes a key, an id and a payload")
)

// order is a workflow's input. Its body is stored as the JSON that it is.
type order struct {
	Key, ID string
	Body    json.RawMessage
}

type sink struct{ source *dbos.DataSource }

func (s *sink) save(ctx dbos.Context, o order) (bool, error) {
	return dbos.RunAsTransaction(ctx, s.source, func(ctx context.Context, tx dbos.Tx) (bool, error) {
		_, err := tx.Exec(ctx, *upsert, o.Key, o.ID, []byte(o.Body))
		return true, err
	})
}

func main() {
	flag.Parse()
	config, err := pgxpool.ParseConfig(os.Getenv("SINK_DATABASE_URL"))
	check(err)
	config.MaxConns = int32(*poolSize) + 1 // DBOS keeps one to listen on
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	check(err)
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "sink", ApplicationVersion: "1", SystemDBPool: pool, Logger: quiet})
	check(err)
	// On the system database's own pool, the upsert and its checkpoint are one transaction.
	source, err := dbos.NewDataSource(ctx, pool)
	check(err)
	s := &sink{source}
	dbos.RegisterWorkflow(ctx, s.save)
	check(dbos.Launch(ctx))

	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var running sync.WaitGroup
	queues := make([]chan order, workers)
	for i := range queues {
		queues[i] = make(chan order, queued)
		running.Go(func() { s.work(stopping, ctx, queues[i]) })
	}
	consume(stopping, queues)
	running.Wait()
	dbos.Shutdown(ctx, 5*time.Second)
}

func (s *sink) work(stopping context.Context, ctx dbos.Context, queue <-chan order) {
	for stopping.Err() == nil {
		select {
		case <-stopping.Done():
		case o := <-queue:
			handle, err := dbos.RunWorkflow(ctx, s.save, o, dbos.WithWorkflowID(o.ID))
			check(err)
			_, err = handle.GetResult()
			check(err)
		}
	}
}

// consume commits no offsets, since a workflow that has run does not run again.
func consume(stopping context.Context, queues []chan order) {
	client, err := kgo.NewClient(kgo.SeedBrokers(*broker), kgo.ConsumeTopics(*topic), kgo.DisableClientMetrics(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check(err)
	defer client.Close()
	for {
		fetches := client.PollFetches(stopping)
		if stopping.Err() != nil {
			return
		}
		check(fetches.Err())
		for record := range fetches.RecordsAll() {
			select {
			case <-stopping.Done():
				return
			case queues[crc32.ChecksumIEEE(record.Key)%workers] <- order{string(record.Key), messageID(record), record.Value}:
			}
		}
	}
}

func messageID(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == "x-bip-message-id" {
			return string(header.Value)
		}
	}
	return ""
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
