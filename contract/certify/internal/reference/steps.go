package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
)

type step struct {
	Step           string  `json:"step"`
	Status         string  `json:"status"`
	IdempotencyKey string  `json:"idempotencyKey"`
	EndpointURI    string  `json:"endpointUri"`
	TargetRef      *string `json:"targetRef"`
	Error          *string `json:"error"`
	OccurredAt     string  `json:"occurredAt"`
}

// handle is the test handler of docs/certification.md.
func (d *delivery) handle(ctx context.Context) error {
	if broken("calls-outside-a-step") {
		return post(ctx, os.Getenv("CERTIFY_TARGET_URL"), "", d.record.Value, nil)
	}
	var plan struct {
		OverwritePayload bool
		Outcome, Error   string
		Steps            []struct {
			ID, URL       string
			IgnoreFailure bool
		}
	}
	request, err := json.Marshal(map[string]any{"messageId": d.id, "payload": d.record.Value})
	if err != nil {
		return err
	}
	if err := post(ctx, os.Getenv("CERTIFY_PLAN_URL"), "", request, &plan); err != nil {
		return err
	}
	if plan.OverwritePayload && broken("shares-the-payload-buffer") {
		clear(d.record.Value)
	}
	for _, s := range plan.Steps {
		if err := d.step(ctx, s.ID, s.URL); err != nil && !s.IgnoreFailure {
			return err
		}
	}
	if plan.Outcome != "succeed" {
		return errors.New(plan.Error)
	}
	return nil
}

func post(ctx context.Context, url, key string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header["Idempotency-Key"] = []string{key}
	request.Header["X-Bip-Idempotency-Key"] = []string{key}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		return errors.New(response.Status)
	case answer != nil:
		return json.NewDecoder(response.Body).Decode(answer)
	}
	return nil
}

var secretInURL = regexp.MustCompile(`(://)[^/]*(@)|([?&](?:code|userId|%70wd|secret)=)(?:RAW\(.*\)|[^&]*)`)

func (d *delivery) step(ctx context.Context, id, url string) error {
	s := step{Step: id, Status: "SKIPPED", IdempotencyKey: d.id + ":" + id, EndpointURI: url, OccurredAt: timestamp()}
	if !broken("stores-endpoint-credentials") {
		s.EndpointURI = secretInURL.ReplaceAllString(url, "${1}${3}xxxxxx${2}")
	}
	if d.delivered(ctx, s) || d.ledgerError != nil {
		d.steps = append(d.steps, s)
		return d.ledgerError
	}
	var failure error
	if key := s.IdempotencyKey; !d.unrecorded[key] {
		if broken("new-idempotency-key-per-try") {
			key = fmt.Sprint(key, "/", d.retries)
		}
		failure = post(ctx, url, key, nil, nil)
	}
	s.Status = "DELIVERED"
	if failure != nil {
		s.Status = "FAILED"
		s.Error = new(failure.Error())
	}
	d.steps = append(d.steps, s)
	if d.useLedger {
		d.ledgerError = d.transact(ctx, pgx.NamedArgs{
			"key": s.IdempotencyKey, "id": d.id, "step": id, "status": s.Status, "uri": s.EndpointURI, "error": s.Error,
			"overwrite": broken("failure-replaces-delivered"),
		}, upsertStep)
		if broken("swallows-ledger-failures") {
			d.ledgerError = nil
		}
		d.unrecorded[s.IdempotencyKey] = failure == nil && d.ledgerError != nil
	}
	return errors.Join(failure, d.ledgerError)
}

const upsertStep = `INSERT INTO bip_step_outcome AS o (idempotency_key, message_id, step_id, status, endpoint_uri, error, occurred_at)
	VALUES (@key, @id, @step, @status, @uri, @error, now())
	ON CONFLICT (idempotency_key) DO UPDATE SET (status, endpoint_uri, error, occurred_at, updated_at) = (@status, @uri, @error, now(), now())
	WHERE o.status <> 'DELIVERED' OR @status = 'DELIVERED' OR @overwrite`

// delivered reports whether a step is to be skipped.
func (d *delivery) delivered(ctx context.Context, s step) (skip bool) {
	var redo []string
	_ = json.Unmarshal([]byte(d.headers["x-bip-redo-steps"]), &redo) // A malformed list means no redo.
	if d.ledgerError != nil || !d.useLedger || slices.Contains(redo, s.Step) || slices.Contains(redo, s.IdempotencyKey) || broken("reruns-delivered-steps") {
		return false
	}
	d.ledgerError = d.db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM bip_step_outcome WHERE idempotency_key = $1 AND status = 'DELIVERED')",
		s.IdempotencyKey).Scan(&skip)
	return skip
}
