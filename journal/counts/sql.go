package counts

import _ "embed"

// The long static statements. Each file says what it does, and lists its parameters.
var (
	//go:embed sql/differences.sql
	differencesSQL string
	//go:embed sql/follow_log.sql
	followLogSQL string
	//go:embed sql/take_changed.sql
	takeChangedSQL string
)
