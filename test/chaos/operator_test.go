//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/journal/model"
)

const (
	adminToken      = "the-fault-test-operator"
	operatorGap     = 200 * time.Millisecond
	operatorTimeout = 2 * time.Second
	operatorHands   = 8
)

// operator deals with failures and handoffs over HTTP, through any replica and all
// of the faults. What gets no answer is done again, if it is still to be done.
type operator struct {
	*run

	mu sync.Mutex
	// skips holds each message that it tried to skip, and when that was confirmed.
	skips map[int]Instant
	// done counts the confirmed actions by route.
	done map[string]int
	// ways counts the confirmed resends by the way that their receipt names.
	ways map[api.Way]int

	// followed counts the dead letters that it has seen to the end of their resends.
	followed atomic.Int64
	// wantsJob means that a dead letter waits for a bulk job.
	wantsJob atomic.Bool
}

type hold struct {
	MessageID string
	State     model.WaitState
	Behind    int
}

func (o *operator) anyReplica() *replica {
	replicas := o.fleet.replicas()
	return replicas[rand.N(len(replicas))]
}

// freeKeys settles handoffs, and skips the dead letters that no resend will mend.
func (o *operator) freeKeys(ctx context.Context) {
	for every(ctx, operatorGap) {
		via := o.anyReplica()
		var hands errgroup.Group
		hands.SetLimit(operatorHands)
		round, giveUp := context.WithCancel(ctx)
		for _, h := range append(o.holds(round, via, model.WaitFailed), o.holds(round, via, model.WaitHandoff)...) {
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

func (o *operator) holds(ctx context.Context, via *replica, state model.WaitState) []hold {
	var page struct{ Holds []hold }
	path := fmt.Sprintf("integrations/%s/holds?limit=1000&state=%s", o.name, state)
	if status, body := ask(ctx, via, http.MethodGet, path, nil); status == http.StatusOK {
		assert.NoError(o.t, json.Unmarshal(body, &page))
	}
	return page.Holds
}

// settle reports whether the replica answered.
func (o *operator) settle(ctx context.Context, via *replica, h hold) bool {
	if strings.Contains(h.MessageID, conflictMark) {
		return true
	}
	n, err := messageNumber(h.MessageID)
	if !assert.NoError(o.t, err) {
		return false
	}
	switch fate := o.load.fate(n); {
	case h.State == model.WaitHandoff && fate == HandedOff:
		return o.act(ctx, via, n, "handoff/complete")
	case h.State == model.WaitHandoff:
		return o.act(ctx, via, n, "handoff/fail")
	case fate.resent():
		return true
	case n+keys >= o.load.count(): // what waits behind it, if anything, is not its successor
	case h.Behind > 0 && !o.load.fate(n+keys).resent() && !o.act(ctx, via, n+keys, "skip"): // its successor, which has never run
		return false
	}
	return o.act(ctx, via, n, "skip")
}

func (o *operator) act(ctx context.Context, via *replica, n int, route string) (answered bool) {
	folder := "messages/" + messageID(n) + "/"
	status, body := ask(ctx, via, http.MethodPost, folder+route, nil)
	confirmed := o.tally(folder, route, status, body)
	o.mu.Lock()
	defer o.mu.Unlock()
	if route == "skip" && o.skips[n] == 0 {
		if o.skips[n] = 0; confirmed {
			o.skips[n] = Now()
		}
	}
	return confirmed || status == http.StatusConflict
}

// tally counts an answer that confirms an action. The only refusal to expect is 409.
func (o *operator) tally(folder, route string, status int, body []byte) (confirmed bool) {
	if status/100 == 4 {
		assert.Equal(o.t, http.StatusConflict, status, "%s%s: %s", folder, route, body)
	}
	if status/100 != 2 {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.done[route]++
	return true
}

// ask returns status 0 when no whole answer came.
func ask(ctx context.Context, via *replica, method, path string, sent []byte) (status int, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, operatorTimeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+via.addr+"/admin/"+path, bytes.NewReader(sent)) // the URL is valid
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
