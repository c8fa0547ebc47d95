package query

import _ "embed"

// The long static statements. Each file says what it does, and lists its parameters.
var (
	//go:embed sql/attempts.sql
	attemptsSQL string
	//go:embed sql/holds.sql
	holdsSQL string
	//go:embed sql/integrations.sql
	integrationsSQL string
	//go:embed sql/key_samples.sql
	keySamplesSQL string
)
