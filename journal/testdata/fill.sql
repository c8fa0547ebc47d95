-- Gives an integration a history of messages, named INTEGRATION-1 and so on, in 4 partitions.
-- Ten messages share a key. Every second key has failed messages, each with a resend in the
-- inbox, a place in the key's queue and an item in a bulk job. Of the completed ones, some are
-- erased or have a scoped id. Each has a tag of its own, order=N, and one that all share, region=eu.
--
--   psql -v integration=orders -v messages=20000 -f fill.sql

CREATE TEMPORARY TABLE message AS
SELECT n, :'integration'::text AS integration, :'integration' || '-' || n AS id, key, n / 10 / 2 % 4 AS part,
    n / 10 % 2 = 0 AS failed, now() - (:messages - n + 60) * interval '1 second' AS at,
    md5(:'integration' || n)::uuid AS replay_id, encode(substr(sha256(key::bytea), 1, 16), 'hex') AS lane
FROM generate_series(1, :messages) n, concat(:'integration', '-key-', n / 10) key;

INSERT INTO bip_message_log (message_id, integration, correlation_id, schema_version, status, error,
    payload_storage, payload_bytes, replayable, occurred_at, updated_at, last_attempt)
SELECT id, integration, key, 1, CASE WHEN failed THEN 'DLQ' ELSE 'COMPLETED' END, CASE WHEN failed THEN 'refused' END,
    'postgres_inline', '{}', true, at, at, 1
FROM message;

INSERT INTO bip_message_attempt (message_id, integration, correlation_id, schema_version, status,
    payload_storage, payload_bytes, occurred_at, attempt, route_id)
SELECT id, integration, key, 1, CASE WHEN failed THEN 'DLQ' ELSE 'COMPLETED' END, 'postgres_inline', '{}', at, 1, 'route'
FROM message;

INSERT INTO waybill_message (message_id, integration, event_type, topic, kafka_partition, kafka_offset,
    record_key, key_hash, value_is_null, received_at, erased_at, original_id)
SELECT id, integration, 'order.placed', 'in', part, n, key::bytea, ('x' || left(lane, 16))::bit(64)::bigint, false, at,
    CASE WHEN n % 20 = 19 THEN at END, CASE WHEN n % 20 = 18 THEN 'original-' || id END
FROM message;

INSERT INTO bip_step_outcome (idempotency_key, message_id, step_id, status, occurred_at)
SELECT id || ':post', id, 'post', 'DELIVERED', at FROM message WHERE failed;

INSERT INTO waybill_step_result (idempotency_key, message_id, result)
SELECT id || ':post', id, '{}' FROM message WHERE failed;

INSERT INTO waybill_tag (message_id, name, digest, integration, value)
SELECT id, name, encode(substr(sha256(value::bytea), 1, 16), 'hex')::uuid, integration, value
FROM message, LATERAL (VALUES ('order', n::text), ('region', 'eu')) tag (name, value);

INSERT INTO waybill_error_body (message_id, attempt, step_id, integration, occurred_at, expires_at, status_code, body, cut)
SELECT id, 1, 'check', integration, at, at + interval '30 days', 400, 'refused', false FROM message WHERE failed;

INSERT INTO waybill_failure (message_id, integration, state, attempt, group_id, occurred_at, updated_at)
SELECT id, integration, 'failed', 1, integration || '-group', at, at FROM message WHERE failed;

INSERT INTO waybill_mark (message_id, attempt, mark, integration)
SELECT id, 1, 'duplicate', integration FROM message WHERE NOT failed;

INSERT INTO waybill_conflict (message_id, integration, reused_id)
SELECT id, integration, 'reused-' || id FROM message WHERE NOT failed;

INSERT INTO waybill_partition (integration, topic, kafka_partition, topic_id, ordering)
SELECT :'integration', 'in', part, '00000000-0000-0000-0000-000000000000', 'key' FROM generate_series(0, 3) part
ON CONFLICT DO NOTHING;

INSERT INTO waybill_waiting (partition_id, lane, seq, message_id, attempt, state, tries, steps_json,
    topic_id, kafka_offset, record_timestamp, record_size, by_position)
SELECT partition_id, lane::uuid, n, id, 1, 'queued', 0, '[]', topic_id, n, at, 100, false
FROM message m JOIN waybill_partition p ON (p.integration, p.kafka_partition) = (m.integration, m.part) WHERE failed;

INSERT INTO waybill_hold (partition_id, lane, due_at)
SELECT partition_id, lane::uuid, min(at)
FROM message m JOIN waybill_partition p ON (p.integration, p.kafka_partition) = (m.integration, m.part) WHERE failed
GROUP BY 1, 2;

INSERT INTO bip_message_replay_audit (replay_id, message_id, integration, replay_attempt, target_topic, status, requested_at)
SELECT replay_id, id, integration, 2, 'in', 'PUBLISHED', at FROM message WHERE failed;

INSERT INTO waybill_action (integration, action, message_id, attempt, replay_id, identity)
SELECT integration, 'resend', id, 2, replay_id, 'operator' FROM message WHERE failed;

INSERT INTO waybill_inbox (integration, topic, kafka_partition, message_id, attempt, single, kafka_offset,
    record_size, by_position, lacks_headers, headers)
SELECT integration, 'in', part, id, 2, n % 1000 = 1, n, 100, false, false, '' FROM message WHERE failed;

WITH job AS (
    INSERT INTO waybill_job (integration, request, state, identity)
    VALUES (:'integration', '{"action": "resend"}', 'waiting', 'operator') RETURNING job_id)
INSERT INTO waybill_job_item (job_id, seq, message_id, attempt, was, payload_size, state)
SELECT job_id, n, id, 1, 'failed', 2, 'published' FROM job, message WHERE failed;

INSERT INTO waybill_integration (integration) VALUES (:'integration');
INSERT INTO waybill_tally (integration) VALUES (:'integration');

DROP TABLE message;
