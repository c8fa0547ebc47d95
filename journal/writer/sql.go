package writer

import _ "embed"

// The long static statements. Each file says what it does, and lists its parameters.
var (
	//go:embed sql/acquire.sql
	acquireSQL string
	//go:embed sql/expired_offset.sql
	expiredOffsetSQL string
	//go:embed sql/held_before_growth.sql
	heldBeforeGrowthSQL string
	//go:embed sql/history_claims.sql
	historyClaimsSQL string
	//go:embed sql/history_log.sql
	historyLogSQL string
	//go:embed sql/history_waiting.sql
	historyWaitingSQL string
	//go:embed sql/reserve_calls.sql
	reserveCallsSQL string
	//go:embed sql/reset_partition.sql
	resetPartitionSQL string
	//go:embed sql/stored_payloads.sql
	storedPayloadsSQL string
	//go:embed sql/take.sql
	takeSQL string
	//go:embed sql/trim_progress.sql
	trimProgressSQL string
)
