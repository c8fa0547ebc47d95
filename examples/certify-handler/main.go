// Command certify-handler is Waybill with the test handler of `waybill certify`:
// on every call it asks the suite what to do, and does it. docs/certification.md
// describes the protocol.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/waybill-go/waybill/adapter"
)

type planRequest struct {
	MessageID string `json:"messageId"`
	Payload   []byte `json:"payload"`
}

type plan struct {
	OverwritePayload bool `json:"overwritePayload"`
	Steps            []struct {
		ID            string `json:"id"`
		URL           string `json:"url"`
		IgnoreFailure bool   `json:"ignoreFailure"`
	} `json:"steps"`
	Outcome string `json:"outcome"`
	Error   string `json:"error"`
}

func main() { adapter.Main(adapter.HandlerFunc(handle)) }

func handle(ctx context.Context, m *adapter.Message) error {
	p, err := fetchPlan(ctx, m)
	if err != nil {
		return err
	}
	if p.OverwritePayload {
		clear(m.Payload)
	}
	for _, step := range p.Steps {
		if err := m.Post(ctx, step.ID, step.URL, nil, nil); err != nil && !step.IgnoreFailure {
			return err
		}
	}
	switch p.Outcome {
	case "succeed":
		return nil
	case "permanent":
		return adapter.Permanent(errors.New(p.Error))
	case "panic":
		panic(p.Error)
	}
	return errors.New(p.Error)
}

func fetchPlan(ctx context.Context, m *adapter.Message) (p plan, err error) {
	body, err := json.Marshal(planRequest{MessageID: m.ID, Payload: m.Payload})
	if err != nil {
		return p, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("CERTIFY_PLAN_URL"), bytes.NewReader(body))
	if err != nil {
		return p, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return p, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return p, fmt.Errorf("the suite answered %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&p)
	return p, err
}
