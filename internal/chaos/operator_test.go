//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/journal"
)

const (
	adminToken      = "the-fault-test-operator"
	operatorGap     = 200 * time.Millisecond
	operatorTimeout = 2 * time.Second
	operatorHands   = 8
)

// operator frees held keys over HTTP, through any replica and all of the faults.
// What gets no answer is still listed in the next round, and is done again.
type operator struct {
	*run

	mu sync.Mutex
	// skips holds each message that it tried to skip, and when that was confirmed.
	skips map[int]Instant
	// done counts the confirmed actions by route.
	done map[string]int
}

type hold struct {
	MessageID string
	State     journal.WaitState
	Behind    int
}

func (o *operator) work(ctx context.Context) {
	for every(ctx, operatorGap) {
		replicas := o.fleet.replicas()
		via := replicas[rand.N(len(replicas))]
		var hands errgroup.Group
		hands.SetLimit(operatorHands)
		round, giveUp := context.WithCancel(ctx)
		for _, h := range append(o.holds(round, via, journal.WaitFailed), o.holds(round, via, journal.WaitHandoff)...) {
			hands.Go(func() error {
				if !o.settle(round, via, h) {
					giveUp()
				}
				return nil
			})
		}
		_ = hands.Wait()
		giveUp()
	}
}

func (o *operator) holds(ctx context.Context, via *replica, state journal.WaitState) []hold {
	var page struct{ Holds []hold }
	path := fmt.Sprintf("integrations/%s/holds?limit=1000&state=%s", o.name, state)
	if status, body := ask(ctx, via, http.MethodGet, path); status == http.StatusOK {
		assert.NoError(o.t, json.Unmarshal(body, &page))
	}
	return page.Holds
}

// settle reports whether the replica answered.
func (o *operator) settle(ctx context.Context, via *replica, h hold) bool {
	n, err := messageNumber(h.MessageID)
	if !assert.NoError(o.t, err) {
		return false
	}
	switch fate := o.load.fate(n); {
	case h.State == journal.WaitHandoff && fate == HandedOff:
		return o.act(ctx, via, n, "handoff/complete")
	case h.State == journal.WaitHandoff:
		return o.act(ctx, via, n, "handoff/fail")
	case fate == Mended:
		return o.act(ctx, via, n, "resend")
	case h.Behind > 0 && !o.act(ctx, via, n+keys, "skip"): // its successor, which has never run
		return false
	}
	return o.act(ctx, via, n, "skip")
}

func (o *operator) act(ctx context.Context, via *replica, n int, route string) (answered bool) {
	status, body := ask(ctx, via, http.MethodPost, "messages/"+messageID(n)+"/"+route)
	confirmed := status/100 == 2
	if status/100 == 4 {
		assert.Equal(o.t, http.StatusConflict, status, "%s of message %d: %s", route, n, body)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if confirmed {
		o.done[route]++
	}
	if route == "skip" && o.skips[n] == 0 {
		if o.skips[n] = 0; confirmed {
			o.skips[n] = Now()
		}
	}
	return confirmed || status == http.StatusConflict
}

// ask returns status 0 when no whole answer came.
func ask(ctx context.Context, via *replica, method, path string) (status int, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, operatorTimeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+via.addr+"/admin/"+path, nil) // the URL is valid
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return 0, nil
	}
	return response.StatusCode, body
}
