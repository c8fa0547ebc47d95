// Command handler plays the fate of each order. The upgrade test builds it with every
// version of Waybill, so it uses only what the oldest has.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/waybill-go/waybill/adapter"
	"github.com/waybill-go/waybill/test/upgrade/script"
)

var (
	target  = os.Getenv(script.TargetVariable)
	version = os.Getenv(script.VersionVariable)
	lenient = os.Getenv(script.LenientVariable) != ""
)

func main() { adapter.Main(adapter.HandlerFunc(handle)) }

func handle(ctx context.Context, m *adapter.Message) error {
	call := script.Call{Step: script.Start, Version: version, MessageID: m.ID, Attempt: m.Attempt}
	if err := json.Unmarshal(m.Payload, &call.Order); err != nil {
		return adapter.Permanent(err)
	}
	if _, err := post(ctx, http.DefaultClient.Do, call); err != nil {
		return err
	}
	if call.StallsIn == version {
		<-ctx.Done()
		return ctx.Err()
	}
	receipt, err := step(ctx, m, script.Create, call)
	if err != nil {
		return err
	}
	if err := verdict(m, call.Fate); err != nil && !lenient {
		return err
	}
	if slices.Contains(call.Fate.Steps(), script.Confirm) {
		call.Receipt = receipt
		_, err = step(ctx, m, script.Confirm, call)
	}
	return err
}

func verdict(m *adapter.Message, fate script.Fate) error {
	failure := errors.New(string(fate))
	switch {
	case fate == script.Poison, m.Attempt == 1 && (fate == script.Mended || fate == script.MendedInBulk):
		return adapter.Permanent(failure)
	case fate == script.Parked && m.Try == 1:
		return adapter.RetryAfter(time.Second, failure)
	case fate == script.ParkedLong && m.Try == 1:
		return adapter.RetryAfter(time.Hour, failure)
	case fate == script.HandedOff:
		return adapter.Handoff(adapter.Job{ID: "job-1", Within: time.Hour})
	}
	return nil
}

func step(ctx context.Context, m *adapter.Message, id script.Step, call script.Call) (receipt string, _ error) {
	call.Step = id
	if call.KeepsResult {
		return adapter.StepResult(ctx, m, string(id), target, func(ctx context.Context, s adapter.Step) (string, error) {
			return post(ctx, s.Do, call)
		})
	}
	return "", m.PostJSON(ctx, string(id), target, call)
}

func post(ctx context.Context, do func(*http.Request) (*http.Response, error), call script.Call) (receipt string, _ error) {
	body, err := json.Marshal(call)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}
