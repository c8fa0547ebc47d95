//go:build memory

package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/kafka/fetch"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

const (
	// memoryCap is the chart's limit, and memoryGoal what a replica has to stay under.
	memoryCap, memoryGoal = 512 << 20, 350 << 20
	// captureOff spares Postgres the payloads, where the case is about fetching.
	captureOff = "BASIS_MESSAGE_STORE_PAYLOAD_MODE=metadata-only"
)

// cappedWorld runs the waybill binary under the cap, with a target that counts what it accepts.
type cappedWorld struct {
	*world
	binary, targetURL string
	calls, bytes      atomic.Int64
	// refusing has the target refuse every body that begins with "bad".
	refusing atomic.Bool
	// answering is locked while the target keeps its callers waiting.
	answering sync.RWMutex
}

func (w *cappedWorld) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	w.answering.RLock()
	defer w.answering.RUnlock()
	var start bytes.Buffer
	_, _ = io.CopyN(&start, r.Body, int64(len("bad"))) // a body may be shorter
	rest, err := io.Copy(io.Discard, r.Body)
	if err != nil || start.String() == "bad" && w.refusing.Load() {
		response.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	w.bytes.Add(int64(start.Len()) + rest)
	w.calls.Add(1)
}

// run starts a replica that Linux refuses more writable memory than the cap (RLIMIT_DATA), of which
// a Go program dies. That is stricter than a container's limit, which counts only resident memory.
func (w *cappedWorld) run(env ...string) *process {
	w.t.Helper()
	cmd := exec.Command("/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$0" run`, memoryCap>>10), w.binary)
	cmd.Env = slices.Concat(w.platformEnv(), env, []string{
		"WAYBILL_TARGET_URL=" + w.targetURL, "WAYBILL_ADMIN_TOKEN=" + adminToken,
		"GOMEMLIMIT=" + strconv.Itoa(memoryCap*8/10), // as the chart sets it
	})
	p := w.runCommand(cmd)
	p.connect()
	return p
}

// waitAccepted waits for that many calls, for as long as they keep coming and the replica lives.
func (w *cappedWorld) waitAccepted(p *process, count int) {
	w.t.Helper()
	for before := w.calls.Load(); before < int64(count); before = w.calls.Load() {
		w.eventually("more calls", func() bool {
			select {
			case <-p.done:
				_, crash, _ := strings.Cut(p.log(), "fatal error: ")
				require.FailNow(w.t, "the replica has died", "after %d calls: %.60s", w.calls.Load(), crash)
			default:
			}
			return w.calls.Load() > before
		})
	}
}

func (p *process) requirePeakUnder(limit uint64) {
	t := p.w.t
	t.Helper()
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	require.NoError(t, err)
	status, err := proc.NewStatus()
	require.NoError(t, err)
	t.Logf("peak resident memory: %d MiB", status.VmHWM>>20)
	require.NotZero(t, status.VmHWM)
	require.Less(t, status.VmHWM, limit)
}

// backlog is records that are produced before the replica starts.
type backlog struct {
	count int
	value []byte
	codec kgo.CompressionCodec
	// batchBytes limits a batch before it is compressed.
	batchBytes int32
	// edit, if set, changes a record.
	edit func(i int, r *kgo.Record)
}

func (w *cappedWorld) fill(b backlog) {
	w.t.Helper()
	client := w.kafka.Client(kgo.DefaultProduceTopic(w.input), kgo.ManualFlushing(), kgo.MaxBufferedRecords(b.count),
		kgo.ProducerBatchCompression(b.codec), kgo.ProducerBatchMaxBytes(b.batchBytes), kgo.BrokerMaxWriteBytes(1<<30))
	for i := range b.count {
		r := &kgo.Record{Key: []byte(strconv.Itoa(i % 500)), Value: b.value}
		if b.edit != nil {
			b.edit(i, r)
		}
		client.Produce(w.t.Context(), r, func(_ *kgo.Record, err error) { assert.NoError(w.t, err) })
	}
	require.NoError(w.t, client.Flush(w.t.Context()))
	require.EqualValues(w.t, b.count, w.kafka.Count(w.input))
}

// complete has a replica deliver the whole backlog.
func (w *cappedWorld) complete(b backlog, env ...string) {
	w.t.Helper()
	w.fill(b)
	p := w.run(env...)
	w.waitAccepted(p, b.count)
	w.waitCaughtUp()
	require.Equal(w.t, b.count, w.count(contract.StatusCompleted))
	require.EqualValues(w.t, b.count*len(b.value), w.bytes.Load())
	p.requirePeakUnder(memoryGoal)
}

// document returns JSON of about that size, which compresses by about that ratio.
func document(size, ratio int) []byte {
	const line = `{"sku":"A-1000","quantity":1,"warehouse":"north"},`
	return fmt.Appendf(nil, `{"signature":"%s","lines":[%s{}]}`, hex.EncodeToString(noise(size/ratio)), strings.Repeat(line, size/len(line)))
}

func TestMemory(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "waybill")
	build := exec.Command("go", "build", "-o", binary, "../../cmd/waybill")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is released
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	capped := func(t *testing.T, l layout) *cappedWorld {
		w := &cappedWorld{world: buildWorld(t, l), binary: binary}
		server := httptest.NewServer(w)
		t.Cleanup(server.Close)
		w.targetURL = server.URL
		return w
	}
	zstd := kgo.ZstdCompression()

	t.Run("large records with defaults", func(t *testing.T) {
		capped(t, layout{partitions: 6}).complete(backlog{count: 2500, value: document(390_000, 100), codec: zstd, batchBytes: 1e6})
	})
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "lz4": kgo.Lz4Compression(), "snappy": kgo.SnappyCompression(),
	} {
		t.Run(name+" on 64 partitions", func(t *testing.T) {
			capped(t, layout{partitions: 64}).complete(backlog{count: 1500, value: document(390_000, 5000), codec: codec, batchBytes: 12e6}, captureOff)
		})
	}
	t.Run("24 embedded brokers", func(t *testing.T) {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(24))
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		w := capped(t, layout{partitions: 96, kafka: testenv.KafkaAt(t, cluster.ListenAddrs()...)})
		w.complete(backlog{count: 1500, value: document(390_000, 100), codec: zstd, batchBytes: 1e6}, captureOff)
	})
	t.Run("a target that hangs until the buffer is full", func(t *testing.T) {
		const count = 1500
		w := capped(t, layout{partitions: 64})
		w.fill(backlog{count: count, value: document(390_000, 100), codec: zstd, batchBytes: 12e6})
		w.answering.Lock()
		answer := sync.OnceFunc(w.answering.Unlock)
		defer answer()
		p := w.run(captureOff)
		w.eventually("the buffer to fill", func() bool { return p.metric("waybill_buffer_used_ratio") > 0.7 })
		answer()
		w.waitAccepted(p, count)
		w.waitCaughtUp()
		require.Equal(t, count, w.count(contract.StatusCompleted))
		p.requirePeakUnder(memoryGoal)
	})
	t.Run("eight large resend requests at once", func(t *testing.T) {
		w := capped(t, layout{})
		w.produce(record("k", "order"))
		p := w.run()
		w.waitCaughtUp()
		body := `{"redoSteps":[` + strings.Repeat(`"",`, 2_600_000) + `""]}`
		var requests sync.WaitGroup
		for range 8 {
			requests.Go(func() {
				status, answer := p.act("order", "resend", body)
				assert.Equal(t, http.StatusBadRequest, status, answer)
			})
		}
		requests.Wait()
		p.requirePeakUnder(memoryGoal)
	})
	t.Run("millions of empty records", func(t *testing.T) {
		w := capped(t, layout{partitions: 8})
		w.fill(backlog{count: 2e6, value: []byte{}, codec: zstd, batchBytes: 3e6})
		p := w.run()
		w.waitAccepted(p, 15_000)
		p.requirePeakUnder(memoryGoal)
	})
	t.Run("a record at the size limit, and one of 600 MB", func(t *testing.T) {
		w := capped(t, layout{})
		largest := make([]byte, fetch.MaxRecordBytes-1000)
		records := []*kgo.Record{record("k", "too large"), record("k", "largest"), record("k", "small")}
		records[0].Value, records[1].Value = make([]byte, 600e6), largest
		w.fill(backlog{count: len(records), codec: zstd, batchBytes: 800e6, edit: func(i int, r *kgo.Record) { *r = *records[i] }})
		p := w.run()
		w.waitAccepted(p, 2)
		w.waitCaughtUp()
		require.EqualValues(t, len(largest)+len("small"), w.bytes.Load())
		require.Contains(t, w.waitStatus("too large", 1, contract.StatusDLQ).Error, "more than 96 MiB")
		require.Contains(t, headersOf(w.deadLetters(1)[0]).Text(contract.HeaderDLQValueOmitted), w.input+"/0@0")
		status, answer := p.act("too large", "resend", "")
		require.Equal(t, http.StatusConflict, status)
		require.Contains(t, answer, "too large to be read")
		p.requirePeakUnder(memoryGoal)
	})
	t.Run("one batch of 600 MB, read again by position", func(t *testing.T) {
		const count, behind = 1500, 100
		w := capped(t, layout{foreign: true})
		w.refusing.Store(true)
		value := document(400_000, 5000)
		// The first of a key is too large for the journal, and holds the rest of that key.
		w.fill(backlog{count: count, value: value, codec: zstd, batchBytes: 700e6, edit: func(i int, r *kgo.Record) {
			if i >= count-behind-1 {
				r.Key = []byte("held")
			}
			if i == count-behind-1 {
				*r = *valued("held", "first", "bad"+string(value))
			}
		}})
		p := w.run("WAYBILL_ON_FAILURE=hold-key", "BASIS_MESSAGE_STORE_PAYLOAD_MAX_BYTES=1000")
		w.waitAccepted(p, count-behind-1)
		w.waitCaughtUp()
		w.refusing.Store(false)
		p.resend("first", "")
		w.waitAccepted(p, count)
		require.EqualValues(t, count*len(value)+len("bad"), w.bytes.Load())
		p.requirePeakUnder(memoryGoal)
	})
}
