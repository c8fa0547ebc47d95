package sqlbuild

import _ "embed"

// The long static statements. Each file says what it does, and lists its parameters.
var (
	//go:embed sql/overtaken.sql
	overtakenSQL string
)
