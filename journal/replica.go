package journal

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/api"
	"github.com/waybill-go/waybill/contract"
)

const replicaIsLive = `(NOT stopped AND seen_at > now() - interval '20 seconds')`

// lagOf gives an integration's lag, or NULL.
func lagOf(integration string) string {
	return `coalesce(
		(SELECT sum(lag)::bigint FROM waybill_replica WHERE integration = ` + integration + ` AND ` + replicaIsLive + `),
		(SELECT group_lag FROM waybill_tally WHERE integration = ` + integration + ` AND group_lag_at > now() - interval '30 seconds'))`
}

// Profile is what another process needs to act for an integration.
type Profile struct {
	ResendTopic string                 `json:"resendTopic"`
	DLQTopic    string                 `json:"dlqTopic"`
	Group       string                 `json:"group"`
	Payloads    contract.PayloadPolicy `json:"payloads"`
	KeepHeaders []string               `json:"keepHeaders"`
	Ledger      bool                   `json:"ledger"`
	InputTopic  string                 `json:"inputTopic"`
	// TopicNamed says that the resend pattern is set, and Inbox that the replica takes resends from the inbox.
	TopicNamed bool `json:"topicNamed"`
	Inbox      bool `json:"inbox"`
	// Encrypted says that the integration has keys. They are never stored.
	Encrypted bool `json:"encrypted"`
}

// Heartbeat is a replica's word that it is running, or has stopped.
type Heartbeat struct {
	ReplicaID                  uuid.UUID
	Integration, Host, Version string
	Profile                    Profile
	Status                     api.ReplicaStatus
	Stopped                    bool
}

// Beat writes the heartbeat, without the keys and errors of erased messages,
// and removes those of replicas that have gone.
func (db *DB) Beat(ctx context.Context, h Heartbeat) error {
	if err := db.hideErased(ctx, h.Integration, &h.Status); err != nil {
		return err
	}
	var lag *int64
	for _, p := range h.Status.Partitions {
		if lag == nil {
			lag = new(int64)
		}
		*lag += p.Lag
	}
	return db.keyedBatch(ctx, func(b *pgx.Batch) {
		b.Queue(`
			INSERT INTO waybill_replica (replica_id, integration, host, version, profile, status, lag, stopped)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (replica_id) DO UPDATE SET (status, lag, stopped, seen_at) = ($6, $7, $8, now())`,
			h.ReplicaID, h.Integration, h.Host, h.Version, jsonText(h.Profile), jsonText(h.Status), lag, h.Stopped)
		b.Queue(`
			DELETE FROM waybill_replica WHERE replica_id = ANY(ARRAY(
				SELECT replica_id FROM waybill_replica WHERE integration = $2 AND replica_id <> $1 AND NOT `+replicaIsLive+`
				FOR UPDATE SKIP LOCKED))`, h.ReplicaID, h.Integration)
	})
}

// jsonText encodes a struct of text, numbers and times, which cannot fail.
func jsonText[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func (db *DB) hideErased(ctx context.Context, integration string, status *api.ReplicaStatus) error {
	var ids, erased []string
	if id := status.BrakeMessageID; id != "" {
		ids = append(ids, id, contract.ScopedID(integration, id))
	}
	stalls := status.Stalls
	for _, s := range stalls {
		ids = append(ids, s.MessageID, contract.ScopedID(integration, s.MessageID))
	}
	if len(ids) == 0 {
		return nil
	}
	err := db.keyedBatch(ctx, func(b *pgx.Batch) {
		scanRow(b.Queue(`
			SELECT array_agg(coalesce(original_id, message_id)) FROM waybill_message
			WHERE message_id = ANY($1) AND integration = $2 AND erased_at IS NOT NULL`, ids, integration), &erased)
	})
	if slices.Contains(erased, status.BrakeMessageID) {
		status.BrakeCause = "The error was erased."
	}
	for i := range stalls {
		if slices.Contains(erased, stalls[i].MessageID) {
			stalls[i].Key, stalls[i].Error = "", ""
		}
	}
	return err
}

// Presence is what the store says of who runs an integration.
type Presence struct {
	// Known is false for a name that has neither a message nor a heartbeat.
	Known bool
	// Profile is that of the newest replica, or nil if none has ever run.
	Profile *Profile
	Live    bool
}

// ReadPresence looks an integration up by name.
func (db *DB) ReadPresence(ctx context.Context, integration string) (p Presence, err error) {
	err = db.keyedBatch(ctx, func(b *pgx.Batch) {
		scanRow(b.Queue(`SELECT true FROM bip_message_log WHERE integration = $1 ORDER BY occurred_at DESC LIMIT 1`, integration), &p.Known)
		if db.OwnTables() {
			scanRow(b.Queue(`
				SELECT true, profile, `+replicaIsLive+` FROM waybill_replica WHERE integration = $1
				ORDER BY 3 DESC, started_at DESC LIMIT 1`, integration), &p.Known, &p.Profile, &p.Live)
		}
	})
	return p, err
}

// SetGroupLag records the lag of an integration whose replicas report none.
func (db *DB) SetGroupLag(ctx context.Context, integration string, lag int64) error {
	return db.keyedBatch(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE waybill_tally SET group_lag = $2, group_lag_at = now() WHERE integration = $1`, integration, lag)
	})
}
