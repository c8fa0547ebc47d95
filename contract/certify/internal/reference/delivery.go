package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A delivery is one record, kept while it is held back.
type delivery struct {
	*adapter
	record  *kgo.Record
	headers map[string]string

	id                                       string
	correlation, contentType, source, target string
	attempt, version                         int
	unstorable                               []string

	retries     int
	steps       []step
	unrecorded  map[string]bool // Steps that were delivered, by key, while the ledger was failing.
	ledgerError error
}

func (a *adapter) newDelivery(record *kgo.Record) *delivery {
	d := &delivery{adapter: a, record: record, headers: map[string]string{}, unrecorded: map[string]bool{}}
	for _, h := range record.Headers {
		d.headers[strings.ToLower(h.Key)] = string([]rune(string(h.Value)))
	}
	d.id = d.text("x-bip-message-id", uuid.NewString())
	if len(d.unstorable) > 0 {
		sum := sha256.Sum256([]byte(strings.Join([]string{
			"kafka-record", a.app, record.Topic, strconv.Itoa(int(record.Partition)), strconv.Itoa(int(record.Offset)),
		}, "\n")))
		d.id = fmt.Sprintf("%x-%x-5%x%x-%x%x-%x", sum[:4], sum[4:6], sum[6]&15, sum[7:8], 0x80|sum[8]&63, sum[9:10], sum[10:16])
	}
	d.correlation = d.text("x-bip-correlation-id", cmp.Or(string(record.Key), d.id))
	d.contentType = d.text("x-bip-content-type", cmp.Or(d.headers["content-type"], "application/octet-stream"))
	d.source = d.text("x-bip-source-system", "unknown")
	d.target = d.text("x-bip-target-system", a.app)
	d.attempt = max(1, d.number("x-bip-attempt"))
	d.version = d.number("x-bip-schema-version")
	return d
}

func (d *delivery) text(name, fallback string) string {
	value := d.headers[name]
	switch {
	case strings.TrimSpace(value) == "":
		return fallback
	case strings.Contains(value, "\x00"):
		d.unstorable = append(d.unstorable, name+" contains a NUL byte")
	case len(value) > 1024:
		d.unstorable = append(d.unstorable, fmt.Sprintf("%s is %d bytes, over the 1024-byte limit", name, len(value)))
	}
	return value
}

func (d *delivery) number(name string) int {
	n, err := strconv.ParseInt(strings.TrimSpace(d.headers[name]), 10, 32)
	if err != nil {
		return 1
	}
	return int(n)
}

// process returns an error if the record must be held back.
func (d *delivery) process(ctx context.Context) error {
	position := fmt.Sprintf(" (record %s/%d@%d)", d.record.Topic, d.record.Partition, d.record.Offset)
	if len(d.unstorable) > 0 {
		reason := "The Message Store cannot hold the record's envelope: " + strings.Join(d.unstorable, ", ") + "; the handler did not run" + position
		if err := d.deadLetter(ctx, reason); err != nil {
			return err
		}
		return d.journal(ctx, "DLQ", reason, withoutEnvelope)
	}
	failure := d.tryHandler(ctx)
	if d.ledgerError != nil {
		return d.ledgerError
	}
	status, reason := "COMPLETED", ""
	if failure != nil {
		status = "DLQ"
		reason = cmp.Or(strings.ReplaceAll(failure.Error(), "\x00", "\uFFFD"), "Handler returned failure.")
		if broken("journals-before-dead-lettering") {
			if err := d.journal(ctx, status, reason, whole); err != nil {
				return err
			}
		}
		if err := d.deadLetter(ctx, reason); err != nil && !broken("ignores-a-refused-dead-letter") {
			return err
		}
	}
	err := d.journal(ctx, status, reason, whole)
	if err == nil {
		d.rejectedInARow[d.record.Partition] = 0
	}
	if !strings.HasPrefix(sqlstate(err), "22") || d.rejectedInARow[d.record.Partition] >= 3 {
		return err
	}
	d.rejectedInARow[d.record.Partition]++
	reason = "The Message Store refused the record with SQLSTATE " + sqlstate(err) + position
	if d.journal(ctx, status, reason, withoutEnvelope) == nil {
		return nil
	}
	return d.journal(ctx, status, reason, withoutPayload)
}

func (d *delivery) tryHandler(ctx context.Context) error {
	d.steps = []step{}
	d.ledgerError = nil
	for d.retries = 0; ; d.retries++ {
		failure := d.handle(ctx)
		if failure == nil || d.ledgerError != nil || d.retries == maxCalls-1 {
			return failure
		}
	}
}

var credential = regexp.MustCompile(`^(set-)?cookie$|[-_]key$|auth|secret|token|passw(or)?d|credential|session|signature|apikey`)

func (d *delivery) deadLetter(ctx context.Context, reason string) error {
	headers := map[string]string{}
	for name, value := range d.headers {
		if credential.MatchString(name) && name != "idempotency-key" && !broken("dead-letters-credentials") {
			value = "xxxxxx"
		}
		headers[name] = value
	}
	headers["x-bip-message-id"] = d.id
	headers["x-bip-correlation-id"] = d.correlation
	headers["x-bip-content-type"] = d.contentType
	headers["x-bip-source-system"] = d.source
	headers["x-bip-target-system"] = d.target
	headers["x-bip-error"] = reason
	headers["x-bip-dlq-at"] = timestamp()
	return d.publish(ctx, d.dlq, d.id, d.record.Value, headers)
}

func (a *adapter) publish(ctx context.Context, topic, key string, value []byte, headers map[string]string) error {
	record := &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
	for name, text := range headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
	}
	if err := a.kafka.ProduceSync(ctx, record).FirstErr(); err != nil {
		return fmt.Errorf("publish to %s: %w", topic, err)
	}
	return nil
}

func timestamp() string {
	if broken("writes-local-time") {
		return time.Now().UTC().Format("2006-01-02T15:04:05")
	}
	return time.Now().UTC().Format("2006-01-02T15:04:05.0000000+00:00")
}
