"""A librdkafka group member that handles records as the contract's .NET adapter does.

It takes one record at a time: two steps through the ledger, the DLQ if one fails,
the journal, and then the commit. It makes one try, and ends on any trouble with
Postgres. The group's protocol settings are librdkafka's defaults.

Usage: member.py BROKERS POSTGRES_URL INTEGRATION TOPIC DLQ_TOPIC TARGET_URL
"""

import json
import signal
import sys
import threading
import urllib.error
import urllib.request
from datetime import datetime, timezone

import confluent_kafka
import psycopg2

BROKERS, POSTGRES_URL, INTEGRATION, TOPIC, DLQ_TOPIC, TARGET_URL = sys.argv[1:]
STEPS = ("reserve", "charge")

RECORD_STEP = """
    INSERT INTO bip_step_outcome AS o (idempotency_key, message_id, step_id, status, endpoint_uri, error, occurred_at)
    VALUES (%(idempotencyKey)s, %(id)s, %(step)s, %(status)s, %(endpointUri)s, %(error)s, now())
    ON CONFLICT (idempotency_key) DO UPDATE
    SET status = EXCLUDED.status, error = EXCLUDED.error, occurred_at = now(), updated_at = now()
    WHERE o.status <> 'DELIVERED' OR EXCLUDED.status = 'DELIVERED'"""

COLUMNS = """message_id, correlation_id, content_type, source_system, target_system, integration,
    schema_version, status, error, occurred_at,
    payload_storage, payload_size_bytes, payload_bytes, payload_expires_at, replayable"""
VALUES = """%(id)s, %(key)s, 'application/octet-stream', 'unknown', %(integration)s, %(integration)s,
    1, %(status)s, %(error)s, now(),
    'postgres_inline', length(%(payload)s), %(payload)s, now() + interval '30 days', true"""

# One transaction, with the attempt row first (JRN-4).
JOURNAL = f"""
    INSERT INTO bip_message_attempt ({COLUMNS}, attempt, route_id, steps_json)
    VALUES ({VALUES}, %(attempt)s, 'dotnet-handler', %(steps)s)
    ON CONFLICT (message_id, attempt) DO UPDATE
    SET status = EXCLUDED.status, error = EXCLUDED.error, occurred_at = now(),
        route_id = EXCLUDED.route_id, steps_json = EXCLUDED.steps_json;
    INSERT INTO bip_message_log AS l ({COLUMNS}, last_attempt) VALUES ({VALUES}, %(attempt)s)
    ON CONFLICT (message_id) DO UPDATE
    SET status = EXCLUDED.status, error = EXCLUDED.error, last_attempt = EXCLUDED.last_attempt, updated_at = now()
    WHERE EXCLUDED.last_attempt >= l.last_attempt"""


def now():
    return datetime.now(timezone.utc).isoformat()


def run_step(db, message_id, step, payload):
    """Returns the step's entry for steps_json (STP-9)."""
    key = f"{message_id}:{step}"
    entry = dict(step=step, status="SKIPPED", idempotencyKey=key, endpointUri=TARGET_URL,
                 targetRef=None, error=None, occurredAt=now())
    db.execute("SELECT 1 FROM bip_step_outcome WHERE idempotency_key = %s AND status = 'DELIVERED'", [key])
    if db.fetchone():
        return entry
    try:
        urllib.request.urlopen(urllib.request.Request(TARGET_URL, payload, {"Idempotency-Key": key})).close()
        entry.update(status="DELIVERED")
    except urllib.error.HTTPError as refusal:
        entry.update(status="FAILED", error=str(refusal))
    db.execute(RECORD_STEP, dict(entry, id=message_id))
    return entry


def dead_letter(producer, record, message_id, error):
    failures = []
    headers = record.headers() + [("x-bip-error", error), ("x-bip-dlq-at", now())]
    producer.produce(DLQ_TOPIC, record.value(), message_id, headers=headers,
                     on_delivery=lambda failure, _: failures.append(failure))
    producer.flush()
    if failures != [None]:
        raise confluent_kafka.KafkaException(*failures)


def handle(db, producer, record):
    headers = dict(record.headers())
    message_id = headers["x-bip-message-id"].decode()
    steps, error = [], None
    for step in STEPS:
        steps.append(run_step(db, message_id, step, record.value()))
        if error := steps[-1]["error"]:
            dead_letter(producer, record, message_id, error)
            break
    db.execute(JOURNAL, dict(
        id=message_id, key=record.key().decode(), integration=INTEGRATION, payload=record.value(),
        attempt=int(headers.get("x-bip-attempt", 1)), steps=json.dumps(steps),
        status="DLQ" if error else "COMPLETED", error=error))


def main():
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    connection = psycopg2.connect(POSTGRES_URL)
    connection.autocommit = True
    db = connection.cursor()
    producer = confluent_kafka.Producer({"bootstrap.servers": BROKERS, "acks": "all"})
    consumer = confluent_kafka.Consumer({
        "bootstrap.servers": BROKERS, "group.id": INTEGRATION, "enable.auto.commit": False,
        "auto.offset.reset": "earliest", "heartbeat.interval.ms": 500,
    })
    consumer.subscribe([TOPIC])
    while not stopping.is_set():
        record = consumer.poll(0.1)
        if record is None:
            continue
        if record.error():
            raise confluent_kafka.KafkaException(record.error())
        handle(db, producer, record)
        try:
            consumer.commit(record, asynchronous=False)
        except confluent_kafka.KafkaException as refusal:  # in a rebalance: the next owner reads it again
            print(refusal, file=sys.stderr)
    consumer.close()


main()
