-- Returns the SHA-256 of the stored payload that each record is to be compared with, by the record's place
-- in $1. That is the payload of its own attempt or, unless it is an audited resend, of the first attempt.
-- A payload with the prefix is returned whole too, for the caller to decrypt or to take apart.
--
-- $1  journal ids
-- $2  their attempts
-- $3  whether each is an audited resend
-- $4  integration
-- $5  the prefix of an encrypted payload, or none for every payload

SELECT n, sha256(payload_bytes),
    CASE WHEN substr(payload_bytes, 1, length($5::bytea)) = $5 THEN payload_bytes END
FROM unnest($1::text[], $2::int[], $3::bool[]) WITH ORDINALITY given (id, attempt, audited, n),
    LATERAL (
        SELECT payload_bytes
        FROM bip_message_attempt a
        WHERE a.message_id = given.id
            AND a.integration || '' = $4
            AND (a.attempt = given.attempt OR NOT given.audited)
        ORDER BY a.attempt = given.attempt DESC, a.attempt LIMIT 1
    ) stored
WHERE payload_bytes IS NOT NULL
