package replay_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/payloadcrypt"
	"github.com/waybill-go/waybill/internal/testkit/replaytest"
	"github.com/waybill-go/waybill/journal/model"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
	"github.com/waybill-go/waybill/replay"
)

func avro(fields string) registry.Schema {
	return registry.Schema{Type: registry.Avro, Text: `{"type": "record", "name": "Row", "fields": [` + fields + `]}`}
}

// sameShape has one schema in each format.
var sameShape = map[string]registry.Schema{
	"Avro":     avro(`{"name": "id", "type": "int"}`),
	"Protobuf": {Type: registry.Protobuf, Text: `syntax = "proto3"; message Row { int32 id = 1; }`},
	"JSON Schema": {Type: registry.JSONSchema,
		Text: `{"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"], "additionalProperties": false}`},
}

// registered is a world whose Service has a registry. bare is the same integration without one.
type registered struct {
	*replaytest.World
	t    *testing.T
	fake *registrytest.Fake
	bare *replay.Service
}

func newRegistered(t *testing.T) registered {
	t.Parallel()
	w := registered{World: replaytest.New(t, replaytest.Options{}), t: t, fake: registrytest.Start(t)}
	w.bare = w.Service
	w.Config.Format = w.fake.Client(t)
	w.Service = replay.New(w.Config)
	return w
}

func (w registered) encode(schema registry.Schema, document string) []byte {
	return w.fake.Encode(w.t, w.fake.Register(w.t, "rows", schema), document)
}

func framedRecord(id string, key, value []byte) *kgo.Record {
	r := replaytest.Record(id, string(key))
	r.Value = value
	return r
}

// withIDsInHeaders moves the prefixes of the key and the value into headers.
func withIDsInHeaders(r *kgo.Record) *kgo.Record {
	r.Headers = append(r.Headers,
		kgo.RecordHeader{Key: format.HeaderKeySchemaID, Value: r.Key[:5]}, kgo.RecordHeader{Key: format.HeaderValueSchemaID, Value: r.Value[:5]})
	r.Key = r.Key[5:]
	r.Value = r.Value[5:]
	return r
}

func (w registered) search(s *replay.Service, f api.Filter) (api.MessagePage, []string) {
	page, err := replay.DirectoryOf(s).Search(w.t.Context(), nil, f, api.Page{})
	require.NoError(w.t, err)
	var ids []string
	for _, m := range page.Messages {
		ids = append(ids, m.MessageID)
	}
	return page, slices.Sorted(slices.Values(ids))
}

func (w registered) correct(s *replay.Service, id, text string) error {
	_, err := s.Resend(w.t.Context(), operator, replay.Request{MessageID: id, Payload: []byte(text), PayloadIsText: true})
	return err
}

func TestEachFormatIsReadAndCorrectedAsJSON(t *testing.T) {
	w := newRegistered(t)
	for name, schema := range sameShape {
		original := w.encode(schema, `{"id": 7}`)
		w.Fail(framedRecord(name, w.encode(schema, `{"id": 1001}`), original))

		detail, err := w.Service.Message(t.Context(), name)
		require.NoError(t, err)
		assert.JSONEq(t, `{"id": 1001}`, string(detail.DecodedKey), name)
		payload, err := w.Service.Payload(t.Context(), name, 0)
		require.NoError(t, err)
		assert.JSONEq(t, `{"id": 7}`, string(payload.Decoded), name)
		assert.Equal(t, original, payload.Bytes, name)

		for typed, cause := range map[string]string{`{"id": "seven"}`: "id", `{"id": 7, "colour": 1}`: "colour", "{\n\"id\": 7,}": "line 2"} {
			err := w.correct(w.Service, name, typed)
			assert.Equal(t, replay.CodeBadRequest, replay.CodeOf(err), "%s: %s", name, typed)
			assert.ErrorContains(t, err, cause, name)
		}
		w.fake.Register(t, "rows", avro(`{"name": "newer", "type": "string"}`))
		require.NoError(t, w.correct(w.Service, name, "{\n  \"id\": 8\n}\n"), name)
		assert.Equal(t, w.encode(schema, `{"id":8}`), w.Published(name, 2).Value, name)

		w.Fail(framedRecord("plain "+name, nil, original))
		_, err = w.Service.Resend(t.Context(), operator, replay.Request{MessageID: "plain " + name})
		require.NoError(t, err)
		assert.Equal(t, original, w.Published("plain "+name, 2).Value, name)
	}
}

func TestASchemaIDInAHeaderStaysThere(t *testing.T) {
	w := newRegistered(t)
	row := sameShape["Avro"]
	w.Park(withIDsInHeaders(framedRecord("m", w.encode(row, `{"id": 1001}`), w.encode(row, `{"id": 7}`))), model.WaitFailed)
	page, ids := w.search(w.Service, api.Filter{Key: "1001"})
	require.Equal(t, []string{"m"}, ids)
	assert.JSONEq(t, `{"id": 1001}`, string(page.Messages[0].DecodedKey))
	diagnosis, err := w.Service.Diagnose(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": 1001}`, diagnosis.Stalls[0].Key)

	require.NoError(t, w.correct(w.Service, "m", `{"id": 8}`))
	sent := w.Published("m", 2)
	assert.Equal(t, w.encode(row, `{"id": 8}`)[5:], sent.Value)
	assert.True(t, slices.ContainsFunc(sent.Headers, func(h kgo.RecordHeader) bool { return h.Key == format.HeaderValueSchemaID }))

	w.Fail(withIDsInHeaders(framedRecord("unstored", w.encode(row, `{"id": 1}`), w.encode(row, `{"id": 7}`))))
	w.Exec(`UPDATE bip_message_log SET payload_expires_at = now() WHERE message_id = 'unstored'`)
	w.Exec(`UPDATE bip_message_attempt SET payload_expires_at = now() WHERE message_id = 'unstored'`)
	require.NoError(t, w.correct(w.Service, "unstored", `{"id": 8}`))
	assert.Equal(t, sent.Value, w.Published("unstored", 2).Value, "JSON must not go out under an Avro schema's id")
}

func TestAKeyIsFoundAndErasedAsItIsTyped(t *testing.T) {
	w := newRegistered(t)
	fail := func(id string, key []byte) { w.Fail(framedRecord(id, key, []byte("{}"))) }
	first := w.encode(sameShape["Avro"], `{"id": 1001}`)
	for _, id := range []string{"cut-1", "cut-2"} {
		fail(id, first[:5])
	}
	fail("avro", first)
	fail("widened", w.encode(avro(`{"name": "id", "type": "long"}, {"name": "shop", "type": "string", "default": "eu"}`), `{"id": 1001}`))
	fail("protobuf", w.encode(sameShape["Protobuf"], `{"id": 1001}`))
	fail("spaced", append(w.encode(sameShape["JSON Schema"], `{"id":1}`)[:5], `{"id": 1001}`...))
	fail("string", w.encode(registry.Schema{Type: registry.Avro, Text: `"string"`}, `"1001"`))
	fail("text", []byte("1001"))
	fail("other", w.encode(sameShape["Avro"], `{"id": 1002}`))
	fail("unknown schema", []byte("\x00\x00\x00\x7f\x01\xd2\x0f"))

	records := []string{"avro", "protobuf", "spaced", "widened"}
	all := []string{"avro", "protobuf", "spaced", "string", "text", "widened"}
	for typed, want := range map[string][]string{
		"1001": all, `{"id":1001}`: records, ` { "id" : 1001 }`: records, `{"id":1001,"shop":"eu"}`: {"widened"}, `{"id":1001,"shop":"us"}`: nil, "100": nil,
	} {
		for _, f := range []api.Filter{{Key: typed}, {Any: typed}} {
			_, ids := w.search(w.Service, f)
			assert.Equal(t, want, ids, "%+v", f)
		}
	}

	job, err := w.Service.StartJob(t.Context(), operator, api.BulkRequest{Action: api.BulkSkip, Filter: api.Filter{Key: `{"id":1001}`}})
	require.NoError(t, err)
	job, err = w.bare.Job(t.Context(), job.ID)
	require.NoError(t, err)
	selection, err := w.bare.CheckJob(t.Context(), &job.Request)
	require.NoError(t, err)
	assert.Contains(t, selection.EncodedKey, first, "a process without a registry can run the job")

	erased, err := w.Service.Erase(t.Context(), operator, api.EraseRequest{Key: "1001"})
	require.NoError(t, err)
	assert.Equal(t, all, erased.MessageIDs)
	assert.Contains(t, erased.KeyError, "not all searched", "one key has an unknown schema")
	job, err = w.Service.Job(t.Context(), job.ID)
	require.NoError(t, err)
	assert.Equal(t, api.Filter{Group: "erased"}, job.Request.Filter)
	assert.Empty(t, job.Request.EncodedKey)
}

func TestWithoutSchemasTheBytesAreShownWithTheCause(t *testing.T) {
	w := newRegistered(t)
	row := w.encode(sameShape["Avro"], `{"id": 1001}`)
	w.Fail(framedRecord("m", row, row))
	w.fake.SetDown(true)
	for _, c := range []struct {
		service *replay.Service
		cause   string
		code    replay.Code
	}{{w.bare, "WAYBILL_SCHEMA_REGISTRY_URL", replay.CodeNeedsRegistry}, {w.Service, "503", replay.CodeRegistryUnavailable}} {
		payload, err := c.service.Payload(t.Context(), "m", 0)
		require.NoError(t, err)
		assert.Equal(t, row, payload.Bytes)
		assert.Nil(t, payload.Decoded)
		assert.Contains(t, payload.DecodeError, c.cause)
		page, _ := w.search(c.service, api.Filter{})
		assert.Equal(t, row, page.Messages[0].Bytes())
		assert.Contains(t, page.KeyError, c.cause)
		page, _ = w.search(c.service, api.Filter{Key: "1001"})
		assert.Contains(t, page.KeyError, c.cause, "nothing found is not the same as nothing there")
		assert.Equal(t, c.code, replay.CodeOf(w.correct(c.service, "m", `{"id": 8}`)))
	}
	_, err := w.Service.Erase(t.Context(), operator, api.EraseRequest{Key: "1001"})
	assert.Equal(t, replay.CodeRegistryUnavailable, replay.CodeOf(err))
	_, err = w.Service.Resend(t.Context(), operator, replay.Request{MessageID: "m"})
	assert.NoError(t, err, "a plain resend needs no schema")
}

func TestAPageDoesNotWaitForASilentRegistry(t *testing.T) {
	w := newRegistered(t)
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(silent.Close)
	var err error
	w.Config.Format, err = registry.New(registry.Settings{URL: silent.URL, Timeout: time.Minute})
	require.NoError(t, err)
	for schema := range byte(30) {
		w.Fail(framedRecord(string('A'+schema), []byte{0, 0, 0, 0, 1 + schema, 2}, nil))
	}
	start := time.Now()
	page, ids := w.search(replay.New(w.Config), api.Filter{})
	assert.Less(t, time.Since(start), 20*time.Second, "it waits once, and not for each schema")
	assert.Len(t, ids, 30)
	assert.Contains(t, page.KeyError, "registry")
}

func TestAnEncryptedPayloadIsNotDecodedButItsIntegrationCorrectsIt(t *testing.T) {
	w := newRegistered(t)
	keys, err := payloadcrypt.Load("one:AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=", "")
	require.NoError(t, err)
	w.Fail(framedRecord("m", nil, keys.Seal("m", w.encode(sameShape["Avro"], `{"id": 7}`))))
	w.Config.Encrypted = true
	assert.Equal(t, replay.CodeNeedsKey, replay.CodeOf(w.correct(replay.New(w.Config), "m", `{"id": 8}`)))

	w.Config.Keys = keys
	own := replay.New(w.Config)
	payload, err := own.Payload(t.Context(), "m", 0)
	require.NoError(t, err)
	assert.True(t, contract.IsSealed(payload.Bytes))
	assert.Nil(t, payload.Decoded)
	require.NoError(t, w.correct(own, "m", `{"id": 8}`))
	plain, err := keys.Open("m", w.Published("m", 2).Value)
	require.NoError(t, err)
	assert.Equal(t, w.encode(sameShape["Avro"], `{"id": 8}`), plain)
}

func TestPublishEncodesWithASubject(t *testing.T) {
	w := newRegistered(t)
	want := w.encode(sameShape["Avro"], `{"id": 7}`)
	request := api.PublishRequest{Subject: " rows ", Payload: json.RawMessage(`{"id": 7}`), KeySubject: "rows", Key: `{"id": 7}`}
	_, err := w.bare.Publish(t.Context(), operator, request, nil)
	assert.ErrorContains(t, err, "WAYBILL_SCHEMA_REGISTRY_URL")
	_, err = w.Service.Publish(t.Context(), operator, request, nil)
	require.NoError(t, err)
	sent := w.Kafka.Read(w.Config.Topic, 1)[0]
	assert.Equal(t, [][]byte{want, want}, [][]byte{sent.Key, sent.Value})

	request.Subject = "misspelt"
	_, err = w.Service.Publish(t.Context(), operator, request, nil)
	assert.Equal(t, replay.CodeBadRequest, replay.CodeOf(err))
	assert.ErrorContains(t, err, "misspelt")
}
