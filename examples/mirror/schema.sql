CREATE TABLE IF NOT EXISTS orders (
    id        bigint PRIMARY KEY,
    status    text NOT NULL,
    total     numeric NOT NULL,
    due       date,
    placed_at timestamp NOT NULL,
    note      text NOT NULL,
    channel   text
);
