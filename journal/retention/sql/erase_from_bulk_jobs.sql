-- Replaces each bulk job's filter that names the messages' key, correlation id or tag by one that
-- matches nothing. It must run before those are erased.
--
-- $1  journal ids
-- $2  integration

WITH names AS (
    SELECT convert_to(correlation_id, 'UTF8')
    FROM bip_message_log
    WHERE message_id = ANY($1) AND integration || '' = $2
    UNION
    SELECT record_key
    FROM waybill_message
    WHERE message_id = ANY($1) AND integration || '' = $2
)
UPDATE waybill_job
SET request = jsonb_set(request - 'encodedKey' - 'encodedQ', '{filter}', '{"group": "erased"}')
WHERE integration = $2
    AND (
        EXISTS (
            SELECT FROM jsonb_each_text(request->'filter') f
            WHERE f.key IN ('q', 'key', 'keyBase64', 'correlationId')
                AND CASE f.key
                    WHEN 'keyBase64' THEN decode(f.value, 'base64')
                    ELSE convert_to(f.value, 'UTF8')
                END IN (TABLE names)
        )
        OR EXISTS (
            -- A tag is named by its value, alone or after NAME=.
            SELECT FROM jsonb_each_text(request->'filter') f,
                unnest(ARRAY[f.value, substr(f.value, strpos(f.value, '=') + 1)]) named
            WHERE f.key IN ('q', 'tag')
                AND encode(substr(sha256(convert_to(btrim(named, E' \t\r\n'), 'UTF8')), 1, 16), 'hex')::uuid IN (
                    SELECT digest
                    FROM waybill_tag
                    WHERE message_id = ANY($1) AND integration = $2
                )
        )
        OR EXISTS (
            -- A key in a registry format is named by its JSON, and the job has the bytes beside that.
            SELECT FROM unnest(string_to_array(concat_ws(' ', request->>'encodedKey', request->>'encodedQ'), ' ')) encoded
            WHERE decode(encoded, 'base64') IN (TABLE names)
        )
    )
