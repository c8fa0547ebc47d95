// These take ten times as long under the race detector, so `make test-unit` runs them.
//go:build !race

package brake_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill-go/waybill/internal/runtime/brake"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// The figures of "Worst cases" in docs/brake.md are the limits of the tests in this file.
func TestAnOutageCostsFewMessages(t *testing.T) {
	var worst struct {
		dead     map[error]int
		recovery time.Duration
	}
	worst.dead = map[error]int{}
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		keys := pick(r, 1, 2, 4, 8, 9, 30, 1000)
		gap := pick(r, 5*time.Millisecond, 250*time.Millisecond, 2*time.Second, 30*time.Second)
		length := pick(r, 5*time.Second, 150*time.Second, 30*time.Minute)
		failure := pick(r, errPlain, err503, errRefused, errHangs)
		call := pick(r, erp, noStep)
		tenants := pick(r, 0, 0, 3, 200)
		first := pick(r, noStep, crm, brake.Call{Step: "look-up", Endpoint: erp.Endpoint})
		name := fmt.Sprintf("seed %d: %d keys, %d tenants, one in %s, down for %s with %q, step %q", seed, keys, tenants, gap, length, failure, call.Step)
		simulate(t, func(t *testing.T, w *world) {
			back := time.Now().Add(length)
			answer := outage(length, failure)
			sent := w.stream(min(max(1, int(length/gap)), 600), min(gap, length), func(i int) *message {
				m := &message{key: r.IntN(keys), kind: strconv.Itoa(i % 3), first: first, call: call, answer: answer}
				if tenants > 0 {
					m.tenant = strconv.Itoa(m.key % tenants)
				}
				return m
			})
			time.Sleep(time.Until(back))
			for w.sum(sent).completed == 0 && w.sum(sent).waiting > 0 && time.Since(back) < time.Minute {
				time.Sleep(100 * time.Millisecond)
			}
			recovery := time.Since(back)
			time.Sleep(2 * time.Minute)

			got := w.sum(sent)
			assert.Zero(t, got.waiting, name)
			assert.LessOrEqual(t, got.dead, map[bool]int{true: 9, false: 4}[failure == errPlain], name) //nolint:errorlint // it is one of the choices
			if failure != errHangs {                                                                    //nolint:errorlint // as above
				assert.LessOrEqual(t, recovery, 2*time.Second, name)
				worst.recovery = max(worst.recovery, recovery)
			}
			assert.LessOrEqual(t, recovery, handlerTimeout+2*time.Second, name)
			assert.Empty(t, w.brake.Outages(), name)
			worst.dead[failure] = max(worst.dead[failure], got.dead)
		})
	}
	t.Logf("most dead letters: %v; slowest recovery: %s", worst.dead, worst.recovery)
}

func TestBadMessagesHoldUpNoGoodOnes(t *testing.T) {
	var slowest time.Duration
	var mostCalls float64
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 2))
		badShare := pick(r, 0.01, 0.1, 0.5, 0.9, 1)
		gap := pick(r, 0, 20*time.Millisecond, 500*time.Millisecond)
		failure := pick(r, errPlain, err404, err503)
		call := pick(r, erp, noStep)
		name := fmt.Sprintf("seed %d: %.0f%% bad with %q, one in %s, step %q", seed, 100*badShare, failure, gap, call.Step)
		simulate(t, func(t *testing.T, w *world) {
			var bad, good []*message
			w.stream(600, gap, func(i int) *message {
				m := &message{key: i, call: call}
				if r.Float64() < badShare {
					m.answer = always(failure)
					bad = append(bad, m)
				} else {
					good = append(good, m)
				}
				return m
			})
			later := w.stream(120, 500*time.Millisecond, func(i int) *message { return &message{key: -1 - i, call: call} })

			ofGood, ofLater, ofBad := w.sum(good), w.sum(later), w.sum(bad)
			assert.Len(t, good, ofGood.completed, name)
			assert.Len(t, later, ofLater.completed, name)
			assert.Less(t, ofLater.slowest, 5*time.Second, name)
			assert.Less(t, ofGood.slowest, 10*time.Second, name)
			assert.Len(t, bad, ofBad.dead, name)
			calls := float64(ofBad.calls) / float64(max(1, len(bad)))
			assert.LessOrEqual(t, calls, maxTries+2.0, name)
			slowest = max(slowest, ofGood.slowest, ofLater.slowest)
			mostCalls = max(mostCalls, calls)
		})
	}
	t.Logf("slowest good message: %s; most calls for the average bad one: %.1f", slowest, mostCalls)
}

func TestALongRunOfBadMessages(t *testing.T) {
	for _, failure := range []error{errPlain, err404, err503} {
		simulate(t, func(t *testing.T, w *world) {
			bad := w.stream(2000, 0, func(i int) *message { return &message{key: i, call: erp, answer: always(failure)} })
			time.Sleep(3 * time.Second)
			good := w.stream(120, 500*time.Millisecond, func(i int) *message { return &message{key: -1 - i, call: erp} })

			ofGood, ofBad := w.sum(good), w.sum(bad)
			t.Logf("%v: good %+v, bad %+v", failure, ofGood, ofBad)
			assert.Len(t, good, ofGood.completed, failure)
			assert.Less(t, ofGood.slowest, 3*time.Second, failure)
			assert.Len(t, bad, ofBad.dead, failure)
			assert.LessOrEqual(t, float64(ofBad.calls)/2000, maxTries+1.1, failure)
		})
	}
}
