UPDATE orders SET status = 'paid', total = 99.90 WHERE id = 1;
UPDATE orders SET status = 'shipped' WHERE id = 2;
DELETE FROM orders WHERE id = 3;
UPDATE orders SET id = 40 WHERE id = 4;
ALTER TABLE orders ADD channel text, ALTER total TYPE numeric(22, 2);
INSERT INTO orders VALUES (5, 'new', 1000000, '2026-12-31', '2026-03-02 10:00', 'after the new column', 'web');

UPDATE large SET n = 1;

UPDATE kinds SET flag = false;
DELETE FROM kinds;
INSERT INTO kinds (id, day) VALUES ('7b1c0f0e-0000-4000-8000-000000000002', 'infinity');
INSERT INTO kinds (id, micro) VALUES ('7b1c0f0e-0000-4000-8000-000000000003', '-infinity');
TRUNCATE kinds;
