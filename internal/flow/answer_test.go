package flow_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/adapter/adaptertest"
	"github.com/waybill-go/waybill/contract"
)

func TestWhatAStatusMeans(t *testing.T) {
	erp := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(status)
	})
	f := erp.run(t, `
steps:
  - id: a
    path: /${payload}
    status:
      409: Delivered
      4XX: permanent
      404, 410: discarded
      400: retried
      503: retried
      202: handed off
      207: retried
  - id: b
    path: /200
`)
	failed := []string{"a FAILED", "a FAILED", "a FAILED"}
	for status, want := range map[int]struct {
		outcome adaptertest.Outcome
		trail   []string
	}{
		200: {adaptertest.Completed, []string{"a DELIVERED", "b DELIVERED"}},
		409: {adaptertest.Completed, []string{"a DELIVERED", "b DELIVERED"}},
		202: {adaptertest.HandedOff, []string{"a DELIVERED", "b DELIVERED"}},
		410: {adaptertest.Discarded, failed[:1]},
		403: {adaptertest.DeadLettered, failed[:1]},
		400: {adaptertest.DeadLettered, failed},
		207: {adaptertest.DeadLettered, failed},
		429: {adaptertest.DeadLettered, failed},
		500: {adaptertest.DeadLettered, failed},
	} {
		result := f.send(strconv.Itoa(status))
		assert.Equal(t, want.outcome, result.Outcome, status)
		assert.Equal(t, want.trail, result.Trail(), status)
	}
	assert.Equal(t, []time.Duration{7 * time.Second, 7 * time.Second}, f.send("503").Waits)
}

func TestAHandoffSurvivesTheRetryOfALaterStep(t *testing.T) {
	erp := serve(t, answering(http.StatusAccepted, `{"job":"j-1"}`))
	f := erp.run(t, `steps: [{id: a, status: {202: handed-off}, result: response.body.job, overdueAfter: 1h}, {id: b}]`)
	f.FailStep("b", io.EOF)
	result := f.send("{}")
	requireOutcome(t, adaptertest.HandedOff, result)
	assert.Equal(t, []string{"a DELIVERED", "b FAILED", "a SKIPPED", "b DELIVERED"}, result.Trail())
}

func TestACheckOnTheAnswer(t *testing.T) {
	const text = `steps: [{id: a, check: response.body.ok, keepErrorBody: yes, status: {409: delivered}%s}]`
	run := func(status int, body, more string) adaptertest.Result {
		return serve(t, answering(status, body)).run(t, fmt.Sprintf(text, more)).send("{}")
	}
	requireOutcome(t, adaptertest.Completed, run(200, `{"ok":true}`, ""))
	requireOutcome(t, adaptertest.Completed, run(409, `<html>`, ""))

	const refusal = `{"ok":false,"error":"private"}`
	result := run(200, refusal, "")
	requirePermanent(t, result, "answered 200, but the check is false: response.body.ok")
	assert.Equal(t, []string{"a FAILED"}, result.Trail())
	assert.Equal(t, map[string]string{"a": refusal}, result.ErrorBodies)
	assert.Equal(t, 3, run(200, refusal, ", otherwise: retried").Tries)
	requireOutcome(t, adaptertest.Discarded, run(200, refusal, ", otherwise: discarded"))
	requirePermanent(t, run(200, "private", ", otherwise: discarded"), `the field "ok" is missing`)
	requirePermanent(t, run(200, strings.Repeat(" ", 1<<20)+`{"ok":true}`, ""), "more than 1 MiB")
}

func TestAnErrorBodyIsKeptOnlyIfAskedForAndWithoutSecrets(t *testing.T) {
	erp := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no such customer for "+r.Header.Get("X-Shop"), http.StatusBadRequest)
	})
	const target = oneTarget + "    headers: {X-Shop: {env: SHOP}}"
	env := erp.environment("SHOP=private-0123456789")
	assert.Empty(t, start(t, `steps: [{id: a}]`+target, env).send("{}").ErrorBodies)
	kept := start(t, `steps: [{id: a, keepErrorBody: true}]`+target, env).send("{}").ErrorBodies["a"]
	assert.Equal(t, "no such customer for "+contract.Mask, strings.TrimSpace(kept))
}

func TestALaterStepGetsAResultAlsoAfterARetry(t *testing.T) {
	var ids atomic.Int64
	erp := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/there")
		fmt.Fprintf(w, `{"id":%d}`, 9007199254740992+ids.Add(1))
	})
	f := erp.run(t, `
steps:
  - id: create-order
    result: '{"id": response.body.id, "at": response.headers.location}'
  - id: never
    if: "false"
    result: response.status
  - id: confirm
    path: /${steps["create-order"].id}
    body: {at: '${steps["create-order"].at}', never: "${steps.?never}"}
`)
	f.FailStep("confirm", io.EOF)
	requireOutcome(t, adaptertest.Completed, f.send("{}"))
	assert.Equal(t, []string{"POST / {}", `POST /9007199254740993 {"at":"/there"}`}, erp.lines())
}

func TestAStepWithoutItsResultIsNotSentAgain(t *testing.T) {
	erp := serve(t, answering(http.StatusOK, `{"other":"private"}`))
	f := erp.run(t, `steps: [{id: a, result: response.body.id}]`)
	result := f.send("{}")
	requirePermanent(t, result, `step a was delivered, but has no result: response.body.id: the field "id" is missing`)
	assert.Equal(t, []string{"a DELIVERED"}, result.Trail())
	assert.Contains(t, f.Resend(t.Context(), result.ID).Reason, "redoSteps")
	assert.Len(t, erp.take(), 1)
}
