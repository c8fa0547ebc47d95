package e2e_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
)

func (o *observed) found(query string) (ids []string) {
	for _, m := range ask[api.MessagePage](o, "messages?"+query, "").Messages {
		ids = append(ids, m.MessageID)
	}
	return ids
}

func TestAnOperatorFindsResendsAndErasesByTag(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.Brake = "off"
	var mended atomic.Bool
	r := w.start(func(_ context.Context, m *adapter.Message) error {
		m.Tag(m.Headers.Text("name"), m.Headers.Text("value"))
		switch {
		case m.ID == "parked":
			return adapter.RetryAfter(time.Hour, errors.New("busy"))
		case m.ID == "handoff":
			return adapter.Handoff(adapter.Job{})
		case m.ID == "completed" || mended.Load():
			return nil
		}
		return adapter.Permanent(errors.New("refused"))
	})
	ordered := []string{"completed", "failed", "parked", "handoff"}
	for _, id := range ordered {
		w.produce(record(id, id, "name", "order", "value", "SO-4711"))
	}
	w.produce(record("a", "invoice", "name", "invoice", "value", "SO-4711"), record("b", "other", "name", "order", "value", "SO-47"), record("c", "untagged"))
	w.waitCaughtUp()

	assert.ElementsMatch(t, ordered, r.found("tag=+Order+%3D+SO-4711"))
	assert.ElementsMatch(t, ordered, r.found("q=order%3DSO-4711"))
	assert.ElementsMatch(t, append(ordered, "invoice"), r.found("q=SO-4711"))
	assert.Equal(t, []api.Tag{{Name: "order", Value: "SO-4711"}}, ask[api.MessageDetail](&r.observed, "messages/parked", "").Tags)
	status, text := r.get("/admin/messages?tag=SO-4711")
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, text, "NAME=VALUE")

	mended.Store(true)
	job := ask[api.Job](&r.observed, "I/jobs", `{"action": "resend", "filter": {"tag": "order=SO-4711"}}`)
	assert.Equal(t, api.Progress{Total: 1, Published: 1, Completed: 1}, r.waitJobDone(job.ID))
	w.waitStatus("failed", 2, contract.StatusCompleted)

	assert.ElementsMatch(t, ordered, ask[api.Erasure](&r.observed, "I/erase", `{"tag": "order=SO-4711"}`).MessageIDs)
	assert.Equal(t, []string{"invoice"}, r.found("q=SO-4711"))
	ask[api.Erasure](&r.observed, "I/erase", `{"tag": "invoice=SO-4711"}`)
	w.produce(record("completed", "completed", "name", "order", "value", "SO-4711"))
	w.waitCaughtUp()
	w.requireNotStored("SO-4711")
	assert.Equal(t, 1, scalar[int](w, `SELECT count(*) FROM waybill_tag`))
}

func TestATagIsFoundButNotStoredWherePayloadsAreNot(t *testing.T) {
	t.Parallel()
	key, err := payloadcrypt.NewKey("k1")
	require.NoError(t, err)
	for name, set := range map[string]func(*adapter.Config){
		"capture off": func(c *adapter.Config) { c.PayloadMode = "metadata-only" },
		"encryption":  func(c *adapter.Config) { c.EncryptionKeys, c.EncryptionPlaintext = adapter.Secret(key), "accept" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, layout{})
			set(&w.config)
			w.config.KeepErrorBodies = true
			url := refusingTarget(t, "SO-4711 is unknown")
			r := w.start(func(ctx context.Context, m *adapter.Message) error {
				m.Tag("order", "SO-4711")
				return m.Post(ctx, "erp", url, nil, nil)
			})
			w.produce(record("k", "m"))
			w.waitCaughtUp()
			assert.Equal(t, []string{"m"}, r.found("q=SO-4711"))
			assert.Equal(t, []api.Tag{{Name: "order"}}, ask[api.MessageDetail](&r.observed, "messages/m", "").Tags)
			w.requireNotStored("SO-4711")
		})
	}
}

func TestAMessageThatKeepsSnoozingHasBoundedTags(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.ParkAfter = time.Millisecond
	var tags atomic.Int64
	w.start(func(_ context.Context, m *adapter.Message) error {
		for range contract.MaxTags {
			m.Tag("n", strconv.FormatInt(tags.Add(1), 10))
		}
		if tags.Load() > 4*contract.MaxTags {
			return nil
		}
		return adapter.Snooze(0)
	})
	w.produce(record("k", "m"))
	w.waitStatus("m", 1, contract.StatusCompleted)
	assert.Equal(t, 64, scalar[int](w, `SELECT count(*) FROM waybill_tag`))
}

func TestEachItemOfABatchHasItsOwnTagsAndErrorBody(t *testing.T) {
	w := newWorld(t, layout{})
	w.config.KeepErrorBodies = true
	url := refusingTarget(t, "Ms Meier is blocked")
	var router adapter.Router
	adapter.OnBatch(&router, "*", func(ctx context.Context, b *adapter.Batch[string]) error {
		for _, item := range b.Items {
			item.Tag("order", item.Event)
		}
		return b.Step(ctx, "erp", url, func(ctx context.Context, s adapter.Step, items []adapter.Item[string]) error {
			if !slices.ContainsFunc(items, func(item adapter.Item[string]) bool { return item.ID == "bad" }) {
				return nil
			}
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if err == nil {
				_, err = s.Do(request) //nolint:bodyclose // a failure has no response
			}
			return err
		})
	})
	w.produce(valued("a", "good", `"SO-1"`), valued("b", "bad", `"SO-2"`))
	r := w.launch(&router)
	w.waitStatus("good", 1, contract.StatusCompleted)
	w.waitStatus("bad", 1, contract.StatusDLQ)
	assert.Equal(t, []string{"good"}, r.found("tag=order%3DSO-1"))
	assert.Equal(t, []string{"bad"}, r.found("tag=order%3DSO-2"))
	assert.Equal(t, "bad", scalar[string](w, `SELECT string_agg(message_id, ' ') FROM waybill_error_body`))
}
