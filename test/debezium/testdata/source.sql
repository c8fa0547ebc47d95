-- The table that examples/mirror follows, with Postgres's default replica identity.
CREATE TABLE orders (
    id        bigint PRIMARY KEY,
    status    text NOT NULL DEFAULT 'new',
    total     numeric(20, 2) NOT NULL,
    due       date,
    placed_at timestamp NOT NULL,
    note      text NOT NULL
);
-- Uncompressed, so that a few kilobytes are stored apart from the row.
ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;

INSERT INTO orders VALUES
    (1, 'new', 12.34, '2026-03-01', '2026-02-27 09:30:00.123456', 'first'),
    (2, 'new', -123456789012345678.05, NULL, '1969-12-31 23:59:59.999999', repeat('long ', 2000)),
    (3, 'paid', 0, '1900-01-01', '2026-02-28', 'to be deleted'),
    (4, 'new', 0.07, NULL, '2026-02-28', 'to get another key');

CREATE TABLE kinds (
    id       uuid PRIMARY KEY,
    price    numeric(12, 4),
    ratio    numeric,
    prices   numeric(6, 2)[],
    day      date,
    days     date[],
    milli    timestamp(3),
    micro    timestamp,
    zoned    timestamptz,
    opens    time(3),
    closes   time,
    lasts    interval,
    document jsonb,
    blob     bytea,
    big      bigint,
    real     double precision,
    flag     boolean,
    fallback text DEFAULT 'the default'
);
ALTER TABLE kinds REPLICA IDENTITY FULL;

INSERT INTO kinds VALUES ('7b1c0f0e-0000-4000-8000-000000000001', -12.5, 3.14159265358979323846, '{1.5,NULL,-2}',
    '2026-03-01', '{1969-12-31}', '2026-03-01 09:30:00.123', '2026-03-01 09:30:00.123456', '2026-03-01 09:30:00.5+02',
    '08:00:00.25', '17:30:00.000001', '1 day 2 hours', '{"a": [1]}', '\x00ff', 9007199254740993, 0.1, true, NULL);

CREATE TABLE large (id int PRIMARY KEY, n int, words text, blob bytea, document jsonb, texts text[], numbers int[], ids uuid[]);
ALTER TABLE large ALTER words SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER document SET STORAGE EXTERNAL,
    ALTER texts SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL;

INSERT INTO large SELECT 1, 0, repeat('w', 3000), repeat('b', 3000)::bytea, to_jsonb(repeat('j', 3000)), ARRAY[repeat('t', 3000)],
    array_fill(7, '{800}'), array_fill('7b1c0f0e-0000-4000-8000-000000000001'::uuid, '{200}');

CREATE PUBLICATION dbz_publication FOR ALL TABLES;
