package flow_test

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/internal/flow"
	"github.com/waybill-go/waybill/internal/testkit/seeded"
)

func TestARequestIsMadeFromTheRecord(t *testing.T) {
	erp := serve(t, nil)
	result := erp.run(t, `
steps:
  - id: order
    method: put
    path: /größe/${payload.id}?from=${topic}
    query:
      sku: ${payload.lines.map(l, l.sku)}
      note: ${payload.?note}
    headers:
      x-region: in ${headers.Region}
      x-note: ${payload.?note}
    body:
      id: ${payload.id}
      price: ${payload.price}
      big: ${payload.big}
      note: ${payload.?note}
      label: ${key} of ${type}
      fixed: [1.50, true, null, 0470, no, "7"]
      lines: '${payload.lines.map(l, {"sku": l.sku, "cents": l.price * 100})}'
`).deliver(adaptertest.Message{
		Key: "k-1", Type: "order.placed", Headers: contract.Headers{}.With("region", "eu"),
		Payload: []byte(`{"id":9007199254740993,"price":19.90,"big":12345678901234567890.123,"lines":[{"sku":"a","price":19.99},{"sku":"b","price":2}]}`),
	})

	requireOutcome(t, adaptertest.Completed, result)
	got := erp.only(t)
	assert.Equal(t, "PUT /gr%C3%B6%C3%9Fe/9007199254740993?from=test&sku=a&sku=b", got.Method+" "+got.URI)
	assert.Equal(t, `{"id":9007199254740993,"price":19.90,"big":12345678901234567890.123,"label":"k-1 of order.placed",`+
		`"fixed":[1.50,true,null,"0470","no","7"],"lines":[{"cents":1999,"sku":"a"},{"cents":200,"sku":"b"}]}`, got.Body)
	assert.Equal(t, "in eu", got.Header.Get("X-Region"))
	assert.NotContains(t, got.Header, "X-Note")
	assert.Equal(t, "application/json", got.Header.Get("Content-Type"))
	assert.Equal(t, result.ID+":order", got.Header.Get("Idempotency-Key"))
	assert.Equal(t, erp.URL+"/gr%C3%B6%C3%9Fe/{payload.id}", result.Steps[0].EndpointURI)
}

func TestPayloadTextStaysText(t *testing.T) {
	erp := serve(t, nil)
	f := erp.run(t, `
steps:
  - id: json
    path: /a b/${payload.v}/z?q=${payload.v}&end=1
    query: {r: "${payload.v}"}
    headers: {x-v: "${payload.v}", x-w: "<${payload.v}>"}
    body: {v: "${payload.v}", w: "<${payload.v}>"}
  - id: form
    headers: {content-type: application/x-www-form-urlencoded}
    body: {v: "${payload.v}"}
  - id: xml
    headers: {content-type: application/xml}
    body: <a v="${payload.v}"><w>${payload.v}</w></a>
`)
	pieces := []string{"/", "..", "../", "%2F", "%", "?", "#", "&", "=", "+", " ", "@", "//", ":", `"`, `\`, "\r\n", "\t", "<", "]]>", "${key}", "ü", "😀", "a", ";"}
	seeded.Check(t, func(r *rapid.T) {
		v := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(r, "pieces"), "")
		if strings.Contains(v, "..") || strings.ContainsAny(v[:1], `/\;`) { // the path may refuse it
			v = "a" + strings.ReplaceAll(v, "..", "..a")
		}
		payload, _ := json.Marshal(map[string]string{"v": v})
		result := f.send(string(payload))
		require.Equal(r, adaptertest.Completed, result.Outcome, result.Reason)
		got := erp.take()
		unescaped := func(text string) string {
			plain, err := url.PathUnescape(text)
			require.NoError(r, err)
			return plain
		}

		path, query, _ := strings.Cut(got[0].URI, "?")
		segments := strings.Split(path, "/")
		require.Len(r, segments, 4)
		require.Equal(r, v, unescaped(segments[2]))
		parameters, err := url.ParseQuery(query)
		require.NoError(r, err)
		require.Equal(r, url.Values{"q": {v}, "r": {v}, "end": {"1"}}, parameters)
		require.Equal(r, v, unescaped(got[0].Header.Get("X-V")))
		require.Equal(r, "<"+v+">", unescaped(got[0].Header.Get("X-W")))
		var members map[string]string
		require.NoError(r, json.Unmarshal([]byte(got[0].Body), &members))
		require.Equal(r, map[string]string{"v": v, "w": "<" + v + ">"}, members)

		form, err := url.ParseQuery(got[1].Body)
		require.NoError(r, err)
		require.Equal(r, url.Values{"v": {v}}, form)

		var element struct {
			V string `xml:"v,attr"`
			W string `xml:"w"`
		}
		require.NoError(r, xml.Unmarshal([]byte(got[2].Body), &element))
		require.Equal(r, []string{v, v}, []string{element.V, element.W})
	})
}

func TestAValueCannotReachAnotherResource(t *testing.T) {
	erp := serve(t, nil)
	f := erp.run(t, `steps: [{id: drop, method: DELETE, path: "/orders/${payload.a}${payload.b}/lines"}]`)
	for _, payload := range []string{`{"a":"","b":""}`, `{"a":"..","b":""}`, `{"a":".","b":"."}`, `{"a":"","b":"."}`} {
		requirePermanent(t, f.send(payload), "path: payload.a: it makes a part of the path empty")
	}
	requirePermanent(t, f.send(`{"a":null,"b":"private"}`), "payload.a: it is null")
	requirePermanent(t, f.send(`{"a":{"private":1},"b":""}`), "payload.a: it is a map")
	requirePermanent(t, f.send(`{"a":"`+strings.Repeat("private", 2000)+`","b":""}`), "more than 8 KiB")
	require.Empty(t, erp.take())

	requireOutcome(t, adaptertest.Completed, erp.run(t, `steps: [{id: a, path: "${payload.a}"}]`).send(`{"a":"@127.0.0.1:1/x"}`))
	require.Equal(t, "/%40127.0.0.1%3A1%2Fx", erp.only(t).URI)
}

// A proxy such as nginx decodes %2F before it resolves the dots in a path, and so does http.FileServer.
func TestAValueCannotClimbAPathThatTheServerDecodes(t *testing.T) {
	erp := serve(t, http.FileServerFS(fstest.MapFS{"admin": {}, "orders/2027/a..b": {}}).ServeHTTP)
	f := erp.run(t, `steps: [{id: a, method: GET, path: "/orders/${payload.v}"}]`)
	for _, v := range []string{"../admin", "x/../../admin", "2027/..", `..\admin`, "..;/admin", "/", "./", "//."} {
		payload, _ := json.Marshal(map[string]string{"v": v})
		requirePermanent(t, f.send(string(payload)), "path: payload.v: it makes a part of the path empty")
	}
	require.Empty(t, erp.take())

	requireOutcome(t, adaptertest.Completed, f.send(`{"v":"2027/a..b"}`))
	require.Equal(t, "/orders/2027%2Fa..b", erp.only(t).URI)
}

func TestAMalformedRedirectDoesNotBringTheURLIntoTheJournal(t *testing.T) {
	erp := serve(t, func(w http.ResponseWriter, r *http.Request) {
		connection, _, _ := http.NewResponseController(w).Hijack()
		defer connection.Close()
		// As nginx's `return 301 $uri/` does, it repeats the path without its escapes.
		_, _ = io.WriteString(connection, "HTTP/1.1 301 Moved\r\nLocation: "+r.URL.Path+"/\r\nConnection: close\r\n\r\n")
	})
	f := start(t, `steps: [{id: a, path: "/${payload.v}"}]`+oneTarget, flow.Environment{Variables: []string{"ERP_URL=" + erp.URL + "/hooks/private"}})
	for payload, want := range map[string]string{
		`{"v":"100%"}`:         "failed to parse Location header",
		`{"v":"a\r\nprivate"}`: "malformed MIME header",
		`{"v":"a\u0001"}`:      "malformed MIME header",
	} {
		result := f.send(payload)
		assert.Contains(t, result.Reason, want)
		assert.NotContains(t, result.Reason, "private")
	}
}

func TestTheJournalGetsNeitherValuesNorASecretURL(t *testing.T) {
	erp := serve(t, answering(http.StatusBadRequest, "private"))
	const text = `steps: [{id: a, path: "/people/${payload.mail}?q=${payload.mail}"}]` + oneTarget
	f := start(t, text, flow.Environment{Variables: []string{"ERP_URL=" + erp.URL + "/hooks/private/?code=private"}})
	requirePermanent(t, f.send(`{"mail":"private"}`), "POST "+erp.URL+"/…/people/{payload.mail} answered 400")
	require.Equal(t, "/hooks/private/people/private?code=private&q=private", erp.only(t).URI)

	erp.Close()
	result := f.send(`{"mail":"private"}`)
	require.Equal(t, 3, result.Tries)
	require.NotContains(t, result.Reason, "private")
}

func TestBodies(t *testing.T) {
	erp := serve(t, nil)
	for step, want := range map[string][2]string{
		``:                                 {`{"a": {"n": 1.50}, "t": "x<y"}`, "application/json"},
		`body: "${payload.a}"`:             {`{"n": 1.50}`, "application/json"},
		`body: "${payload.t}\n"`:           {`"x<y"`, "application/json"},
		`body: '{"fixed": 1}'`:             {`{"fixed": 1}`, "application/json"},
		`body: []`:                         {`[]`, "application/json"},
		`body: "t is ${payload.t}, $${x}"`: {"t is x<y, ${x}", "text/plain; charset=utf-8"},
		`method: get`:                      {"", ""},
		`method: delete, body: {a: 1}`:     {`{"a":1}`, "application/json"},
		`headers: {Content-Type: text/csv}, body: "${payload.t}"`:         {"x<y", "text/csv"},
		`headers: {Content-Type: application/merge-patch+json}, body: {}`: {"{}", "application/merge-patch+json"},
	} {
		requireOutcome(t, adaptertest.Completed, erp.run(t, "steps: [{id: a, "+step+"}]").send(`{"a": {"n": 1.50}, "t": "x<y"}`))
		got := erp.only(t)
		assert.Equal(t, want, [2]string{got.Body, got.Header.Get("Content-Type")}, step)
	}
}

func TestARequestThatCannotBeMadeIsPermanent(t *testing.T) {
	erp := serve(t, nil)
	for step, want := range map[string]string{
		`body: {a: "${payload.customer.id}"}`:     `step a: body: payload.customer.id: the field "customer" is missing`,
		`method: "${payload.text}"`:               "method: it is none of GET",
		`headers: {x-a: "${payload.long}"}`:       "the header X-A: a value is too long",
		`query: {a: "${[payload]}"}`:              "query: [payload]: it is a map",
		`if: payload.text`:                        "if: payload.text: it is of type string, not true or false",
		`body: "${payload.many.map(n, payload)}"`: "more than 16 MiB",
	} {
		payload := `{"text":"private","long":"` + strings.Repeat("private", 10_000) + `","many":[0` + strings.Repeat(",0", 999) + `]}`
		requirePermanent(t, erp.run(t, "steps: [{id: a, "+step+"}]").send(payload), want)
	}
	requirePermanent(t, erp.run(t, `steps: [{id: a, body: "${payload}"}]`).send("private"), "the payload cannot be read")
	require.Empty(t, erp.take())
}

func TestYAMLsOwnNullAndListsMeanWhatAnExpressionsDo(t *testing.T) {
	erp := serve(t, nil)
	erp.run(t, `
steps:
  - id: a
    query: {none: null, field: [a, "${payload.n}"], empty: ""}
    headers: {Content-Type: application/x-www-form-urlencoded, X-None: ~}
    body: {none: null, to: [b, c]}`).send(`{"n":1}`)
	got := erp.only(t)
	assert.Equal(t, "/?field=a&field=1&empty=", got.URI)
	assert.Equal(t, "to=b&to=c", got.Body)
	assert.NotContains(t, got.Header, "X-None")
}

func TestABodyThatComesOutAsNullIsNotSent(t *testing.T) {
	erp := serve(t, nil)
	f := erp.run(t, `steps: [{id: a, method: PUT, body: "${payload.?after}"}]`)
	for _, payload := range []string{`{}`, `{"after":null}`} {
		requirePermanent(t, f.send(payload), "payload.?after: it is null or missing")
	}
	assert.Empty(t, erp.lines())
}
