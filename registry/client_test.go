package registry_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/format"
	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/testkit/certs"
	"github.com/waybill-go/waybill/internal/testkit/seeded"
	"github.com/waybill-go/waybill/internal/testkit/shoppb"
	"github.com/waybill-go/waybill/registry"
	"github.com/waybill-go/waybill/registry/registrytest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, settings registry.Settings) *registry.Registry {
	client, err := registry.New(settings)
	require.NoError(t, err)
	return client
}

func written(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestWhoseTroubleAnAnswerIs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		body, want string
		ours       bool
	}{
		{404, `{"error_code": 40403, "message": "Schema 1 not found"}`, "the schema 1, which the registry does not have", false},
		{200, `{"schema": "{"}`, "its schema 1 cannot be used", false},
		{404, `<html>s3cr3t</html>`, "is not that of a schema registry", true},
		{404, `{"error_code": 404, "message": "HTTP 404 Not Found"}`, "is not that of a schema registry", true},
		{302, ``, "is not that of a schema registry", true},
		{200, `{}`, "is not that of a schema registry", true},
		{200, `<html>s3cr3t</html>`, "gives no usable answer", true},
		{200, strings.Repeat(" ", 17<<20), "gives no usable answer", true},
		{401, `{"error_code": 401, "message": "s3cr3t is wrong"}`, "refuses the login (HTTP 401)", true},
		{403, `{"error_code": 40301}`, "refuses the login (HTTP 403)", true},
		{429, ``, "answers HTTP 429", true},
		{500, `{"error_code": 50001, "message": "s3cr3t"}`, "answers HTTP 500", true},
	} {
		elsewhere := registrytest.Start(t)
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := open(t, registry.Settings{URL: address, Token: secret}).JSON(t.Context(), framed(1, long(1)))
		require.ErrorContains(t, err, c.want)
		require.Equal(t, c.ours, format.IsUnavailable(err), "%v", err)
		require.NotContains(t, err.Error(), secret)
		require.Zero(t, elsewhere.Requests())
	}
}

func TestAnOutageIsRiddenOut(t *testing.T) {
	t.Parallel()
	s := newSubject(t, registry.Avro, `"long"`)
	known := s.data(`5`)
	s.json(known)
	fresh := framed(s.fake.Register(t, "other", registry.Schema{Text: `"int"`}), long(6))

	s.fake.SetDown(true)
	require.Equal(t, "5", s.json(known))
	_, err := s.client.JSON(t.Context(), fresh)
	require.True(t, format.IsUnavailable(err), "%v", err)

	s.fake.SetDown(false)
	require.Eventually(t, func() bool {
		document, _ := s.client.JSON(t.Context(), fresh)
		return string(document) == "6"
	}, time.Minute, 20*time.Millisecond)
}

func TestASilentOrFailingServerIsPassedOver(t *testing.T) {
	t.Parallel()
	s := newSubject(t, registry.Avro, `"long"`)
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	failing := registrytest.Start(t)
	failing.SetDown(true)
	client := open(t, registry.Settings{URL: silent + ", " + failing.URL + "," + s.fake.URL + "/", Timeout: 2 * time.Second})
	require.NoError(t, client.Check(t.Context()))
	require.NoError(t, client.Check(t.Context()))
	require.Equal(t, 1, failing.Requests())
}

func TestASchemaThatOneServerLearnsLateIsFound(t *testing.T) {
	t.Parallel()
	s := newSubject(t, registry.Avro, `"long"`)
	var asked atomic.Bool
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if asked.Swap(true) {
			s.fake.ServeHTTP(w, r)
		} else {
			registrytest.New().ServeHTTP(w, r)
		}
	})
	require.NoError(t, open(t, registry.Settings{URL: address}).Decode(t.Context(), s.data(`5`), new(int)))
}

func TestGarbageIDsAreAskedForAtALimitedRate(t *testing.T) {
	t.Parallel()
	s := newSubject(t, registry.Avro, `"long"`)
	const ids, burst, perSecond, rechecks = 260, 200, 50, 3
	began := time.Now()
	errs := make(chan error)
	for id := range ids {
		go func() { errs <- s.client.Decode(t.Context(), framed(1000+id), new(int)) }()
	}
	for range ids {
		requireBadData(t, <-errs, "which the registry does not have")
	}
	require.GreaterOrEqual(t, time.Since(began), (ids-burst-1)*time.Second/perSecond)
	before := s.fake.Requests()
	require.Less(t, before, ids+10*rechecks)
	requireBadData(t, s.client.Decode(t.Context(), framed(1000), new(int)), "which the registry does not have")
	require.Equal(t, before, s.fake.Requests())
}

func TestTheIDInAHeader(t *testing.T) {
	s := newSubject(t, registry.Avro, `"long"`)
	s.fake.Register(t, "orders-key", registry.Schema{Type: registry.Protobuf, Text: shoppb.Source})
	refund := &shoppb.Refund{Cents: 5}
	key, err := s.client.Encoder(registry.EncoderOptions{InHeader: true}).Encode(t.Context(), format.Data{Topic: "orders", IsKey: true}, refund)
	require.NoError(t, err)
	require.Equal(t, marshalled(t, refund), key.Bytes)
	require.Len(t, key.Headers.Get("__key_schema_id"), 1+16+2)
	require.True(t, s.client.Recognizes(key))
	require.EqualValues(t, 5, decoded[*shoppb.Refund](s, key).Cents)

	emptied, err := s.client.Reencode(t.Context(), key, []byte(`{"cents": 0}`))
	require.NoError(t, err)
	require.Equal(t, []byte{}, emptied, "nil would be a tombstone")

	value := format.Data{Bytes: long(7), Headers: append(key.Headers, contract.Header{Key: "__value_schema_id", Value: framed(s.id).Bytes})}
	require.Equal(t, "7", s.json(value))
	value.Headers[1].Value = []byte(secret)
	requireBadData(t, s.client.Decode(t.Context(), value, new(int)), "its header __value_schema_id is not the id of a schema")
}

func TestPublishingRegistersNothing(t *testing.T) {
	s := newSubject(t, registry.Avro, `"long"`)
	_, err := s.client.Encode(t.Context(), format.Data{Topic: "invoices"}, 5)
	require.ErrorContains(t, err, `has no subject "invoices-value": register a schema for it`)
	require.True(t, format.IsUnavailable(err))

	data, err := s.client.Encode(t.Context(), format.Data{Topic: "invoices", Subject: "orders-value"}, json.RawMessage(`5`))
	require.NoError(t, err)
	require.Equal(t, framed(s.id, long(5)).Bytes, data.Bytes)

	id, err := s.client.Register(t.Context(), "orders-value", registry.Schema{Text: `"string"`})
	require.NoError(t, err)
	data, err = s.encode("a")
	require.NoError(t, err)
	require.Equal(t, framed(id, long(1), []byte("a")).Bytes, data.Bytes)
}

func TestWithoutAURLTheErrorNamesTheSetting(t *testing.T) {
	client := open(t, registry.Settings{})
	require.ErrorIs(t, client.Decode(t.Context(), framed(1), new(any)), format.ErrNoRegistry)
	_, err := client.Encode(t.Context(), format.Data{Topic: "orders"}, 1)
	requireBadData(t, err, "WAYBILL_SCHEMA_REGISTRY_URL")
}

func TestAReplacedPasswordOrTokenIsUsed(t *testing.T) {
	var accepted atomic.Value
	fake := registrytest.New()
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", accepted.Load()) && (username != "orders" || password != accepted.Load()) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		fake.ServeHTTP(w, r)
	})
	file := filepath.Join(t.TempDir(), "secret")
	for _, settings := range []registry.Settings{{URL: address, Username: "orders", PasswordFile: file}, {URL: address, TokenFile: file}} {
		written(t, file, secret+"\n")
		accepted.Store(secret)
		client := open(t, settings)
		require.NoError(t, client.Check(t.Context()))

		accepted.Store("next")
		err := client.Check(t.Context())
		require.ErrorIs(t, err, registry.ErrLoginRefused)
		require.EqualError(t, err, "the schema registry refuses the login (HTTP 401)")

		written(t, file, "next")
		require.NoError(t, client.Check(t.Context()))
	}
}

func TestACertificateLoginWithAPrivateAuthority(t *testing.T) {
	authority, err := certs.New()
	require.NoError(t, err)
	stranger, err := certs.New()
	require.NoError(t, err)
	var user atomic.Value
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user.Store(r.TLS.PeerCertificates[0].Subject.CommonName)
		_, _ = io.WriteString(w, "[]")
	}))
	server.TLS = authority.MutualTLS()
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	files := certs.NewClientFiles(t)
	authority.IssueClient(t, files, "first", time.Hour)
	ca := written(t, filepath.Join(t.TempDir(), "ca.crt"), string(stranger.CAPEM))
	client := open(t, registry.Settings{URL: server.URL, CAFile: ca, CertificateFile: files.Certificate, KeyFile: files.Key})
	err = client.Check(t.Context())
	require.ErrorContains(t, err, "unknown authority")
	require.True(t, format.IsUnavailable(err))

	written(t, ca, string(authority.CAPEM))
	require.NoError(t, client.Check(t.Context()))
	written(t, files.Key, "half replaced")
	require.NoError(t, client.Check(t.Context()))
	require.Equal(t, "first", user.Load())

	authority.IssueClient(t, files, "second", time.Hour)
	require.NoError(t, client.Check(t.Context()))
	require.Equal(t, "second", user.Load())

	require.True(t, format.IsUnavailable(open(t, registry.Settings{URL: server.URL, CAFile: ca}).Check(t.Context())))
}

func TestBadSettingsAreNamed(t *testing.T) {
	const url = "URL=https://127.0.0.1 "
	for variables, want := range map[string]string{
		"URL=127.0.0.1:8081":                       "URL must be a URL that starts with https://",
		"URL=https://key:s3cr3t/x,y@127.0.0.1":     "URL has a login in it",
		"URL=https://127.0.0.1?token=s3cr3t":       "URL must have nothing after its path",
		"URL=,":                                    "URL is required",
		"TOKEN=s3cr3t":                             "URL is required",
		"URL=http://127.0.0.1 CA_FILE=ca.crt":      "URL must start with https://",
		url + "USERNAME=key":                       "PASSWORD is required",
		url + "USERNAME=key:s3cr3t":                "USERNAME has a colon",
		url + "PASSWORD=s3cr3t":                    "USERNAME is required",
		url + "USERNAME=a PASSWORD=b TOKEN=s3cr3t": "TOKEN and a basic login are both set",
		url + "TOKEN_FILE=s3cr3t":                  "TOKEN_FILE cannot be read",
		url + "KEY_FILE=user.key":                  "KEY_FILE is set, but",
		url + "CERTIFICATE_FILE=missing.crt":       "CERTIFICATE_FILE names a file that cannot be read",
		url + "TIMEOUT=10":                         "TIMEOUT must be a duration",
	} {
		var environ []string
		for variable := range strings.FieldsSeq(variables) {
			environ = append(environ, "WAYBILL_SCHEMA_REGISTRY_"+variable)
		}
		err := setting.Parse(new(registry.Settings), environ)
		require.ErrorContains(t, err, "WAYBILL_SCHEMA_REGISTRY_"+want)
		require.NotContains(t, err.Error(), secret)
	}
}

// Damaged data is either refused as bad, or has JSON that is valid.
func TestDamagedDataIsNeverOurTrouble(t *testing.T) {
	for document, s := range map[string]subject{
		orderJSON: newSubject(t, registry.Avro, orderAvro), paymentJSON: newPayments(t), orderDocument: newJSONOrders(t),
	} {
		const prefix = 5
		whole := s.data(document).Bytes[prefix:]
		seeded.Check(t, func(t *rapid.T) {
			body := slices.Clone(whole)
			for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(body)-1), 1, 3).Draw(t, "places") {
				body[at] = rapid.Byte().Draw(t, "byte")
			}
			data := framed(s.id, body)
			require.False(t, format.IsUnavailable(s.client.Decode(s.Context(), data, new(order))))
			shown, err := s.client.JSON(s.Context(), data)
			require.False(t, format.IsUnavailable(err))
			require.True(t, err != nil || json.Valid(shown), "%s", shown)
		})
	}
}

func TestARouteWaitsInAnOutageAndDeadLettersAnUnknownID(t *testing.T) {
	t.Parallel()
	s := newSubject(t, registry.Avro, orderAvro)
	h := adaptertest.New(adapter.Config{SchemaRegistry: registry.Settings{URL: s.fake.URL}}, routes())
	deliver := func(data format.Data) adaptertest.Outcome {
		return h.Deliver(t.Context(), adaptertest.Message{Type: "shop.OrderPlaced", Payload: data.Bytes}).Outcome
	}
	require.Equal(t, adaptertest.DeadLettered, deliver(framed(99)))
	good := s.data(orderJSON)
	s.fake.SetDown(true)
	require.Equal(t, adaptertest.Stalled, deliver(good))
}
