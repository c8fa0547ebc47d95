package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/adapter/adaptertest"
)

func TestDigitsReachTheTarget(t *testing.T) {
	const payload = `{"amount":1.123456789012345678,"id":1223372036854775811,"lines":[{"n":2,"ref":-9007199254740993}]}`
	var bodies []string
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
	})
	var router adapter.Router
	adapter.On(&router, "*", func(ctx context.Context, m *adapter.Message, event map[string]any) error {
		recorded, err := adapter.StepResult(ctx, m, "lookup", url, func(context.Context, adapter.Step) (any, error) {
			return json.RawMessage(payload), nil
		})
		return errors.Join(err, m.PostJSON(ctx, "event", url, event), m.PostJSON(ctx, "result", url, recorded))
	})
	require.NoError(t, adaptertest.New(adapter.Config{}, &router).Deliver(t.Context(), adaptertest.Message{Payload: []byte(payload)}).Err)
	assert.Equal(t, []string{payload, payload}, bodies)
}

func TestOnlyANumberThatWouldLoseDigitsIsNoFloat(t *testing.T) {
	for _, number := range []string{
		"0", "-0.0", "7", "10.50", "0.1", "1E3", "1.5e-7", "1e+21", "0.30000000000000004", "9007199254740991", "2.500000000000000000",
	} {
		var want float64
		require.NoError(t, json.Unmarshal([]byte(number), &want))
		got, _ := decode[any](t, number)
		assert.Equal(t, want, got, number)
	}
	for _, number := range []string{
		"9007199254740993", "1223372036854775800", "123456789012345678901234567890", "99999999999999.999", "1e400", "1e-400",
	} {
		got, _ := decode[any](t, number)
		assert.Equal(t, json.Number(number), got)
	}
}

type extras struct{ Extra any }

type attributes map[string]any

type tree struct {
	extras
	Exact    json.Number
	Named    attributes
	ByID     map[int]extras
	Pair     [2]any
	Children []*tree
}

func TestNumbersAreAlikeInEveryAny(t *testing.T) {
	const both = `[1, 9007199254740993]`
	want := []any{1.0, json.Number("9007199254740993")}
	got, result := decode[*tree](t, `{"extra": `+both+`, "exact": 1, "named": {"a": `+both+`, "b": null},
		"byId": {"1": {"extra": 1}, "2": {}}, "pair": `+both+`, "children": [null, {"extra": {"a": `+both+`}}]}`)
	require.NoError(t, result.Err)
	assert.Equal(t, &tree{
		extras: extras{want}, Exact: "1", Named: attributes{"a": want, "b": nil}, ByID: map[int]extras{1: {1.0}, 2: {}},
		Pair: [2]any(want), Children: []*tree{nil, {extras: extras{map[string]any{"a": want}}}},
	}, got)
}

func TestFaultsAreNamedAlikeWhereTheTypeHasAnAny(t *testing.T) {
	assert.Equal(t, "it is not valid JSON at byte 4", cause[tree](t, `{} {}`))
	assert.Equal(t, "it is not valid JSON at byte 9", cause[tree](t, `{"extra":`))
	assert.Equal(t, `the field "children" has a JSON number that does not fit []*adapter_test.tree`, cause[tree](t, `{"extra": 1e400, "children": 1}`))
}
