package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// detail says how much of a message is journalled.
type detail int

const (
	whole detail = iota
	withoutEnvelope
	withoutPayload
)

const (
	sharedColumns = `message_id, integration, correlation_id, content_type, source_system, target_system, occurred_at, ` + replacedColumns
	sharedValues  = `@id, @app, @correlation, @contentType, @source, @target, now(), ` + replacedValues

	replacedColumns = `status, error, schema_version, auto_redelivered, auto_redelivery_count, auto_redelivery_max,
		payload_storage, payload_size_bytes, payload_bytes, payload_expires_at, replayable, replay_disabled_reason`
	replacedValues = `@status, nullif(@error, ''), @version, @retries::int > 0, nullif(@retries::int, 0), 2,
		@storage, @size, @payload, @expiry, @reason::text = '', nullif(@reason::text, '')`

	upsertAttempt = `INSERT INTO bip_message_attempt (attempt, route_id, steps_json, ` + sharedColumns + `)
		VALUES (@attempt, 'dotnet-handler', @steps, ` + sharedValues + `)
		ON CONFLICT (message_id, attempt) DO UPDATE SET (steps_json, correlation_id, content_type, occurred_at, ` + replacedColumns + `)
		= (@steps, @correlation, @contentType, now(), ` + replacedValues + `)`
	upsertLog = `INSERT INTO bip_message_log AS l (last_attempt, ` + sharedColumns + `) VALUES (@attempt, ` + sharedValues + `)
		ON CONFLICT (message_id) DO UPDATE SET (last_attempt, updated_at, ` + replacedColumns + `) = (@attempt, now(), ` + replacedValues + `)
		WHERE l.last_attempt <= @attempt OR @overwrite`
)

func (d *delivery) journal(ctx context.Context, status, failure string, keep detail) error {
	args := pgx.NamedArgs{
		"id": d.id, "app": d.app, "attempt": d.attempt, "version": d.version, "status": status, "error": failure, "retries": d.retries,
		"steps": "[]", "storage": "metadata_only", "size": len(d.record.Value), "reason": d.reasonNotToCapture(keep),
		"overwrite": broken("older-attempt-overwrites-the-log"),
	}
	if keep == whole {
		args["correlation"] = d.correlation
		args["contentType"] = d.contentType
		args["source"] = d.source
		args["target"] = d.target
		args["steps"] = d.steps
	}
	if args["reason"] == "" || broken("stores-bytes-with-capture-off") {
		args["payload"] = append([]byte{}, d.record.Value...)
	}
	if args["reason"] == "" {
		var first *time.Time
		err := d.db.QueryRow(ctx, "SELECT min(occurred_at) FROM bip_message_attempt WHERE message_id = $1 AND integration = $2", d.id, d.app).Scan(&first)
		if err != nil {
			return err
		}
		now := time.Now()
		retention := time.Duration(d.retentionDays) * 24 * time.Hour
		args["storage"] = "postgres_inline"
		args["expiry"] = slices.MinFunc([]time.Time{now.Add(retention), cmp.Or(first, &now).Add(2 * retention)}, time.Time.Compare)
	}
	if broken("writes-the-log-row-first") {
		return d.transact(ctx, args, upsertLog, upsertAttempt)
	}
	return d.transact(ctx, args, upsertAttempt, upsertLog)
}

func (d *delivery) reasonNotToCapture(keep detail) string {
	switch {
	case keep == withoutPayload:
		return "the record's envelope values could not be stored"
	case !d.capture:
		return "payload storage mode is metadata-only"
	case len(d.record.Value) > d.maxBytes, len(d.record.Value) == d.maxBytes && broken("size-limit-off-by-one"):
		return "payload exceeds max inline size"
	}
	return ""
}
