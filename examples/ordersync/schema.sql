CREATE TABLE IF NOT EXISTS orders (
    id         text PRIMARY KEY,
    erp_number text NOT NULL,
    customer   text NOT NULL,
    placed_at  timestamptz NOT NULL,
    lines      jsonb NOT NULL
);
