-- What a new owner needs to notice expired offsets and added partitions. Older replicas can keep
-- running. Both columns are NULL until a replica of this release has owned the partition.

-- +goose Up

ALTER TABLE waybill_partition
    -- The group whose offset committed_offset is.
    ADD COLUMN consumer_group text,
    -- How many partitions the topic had when this was first set. One with a higher number was added later.
    ADD COLUMN first_partition_count integer;
