//go:build kafka

package e2e_test

// stores says of each store whether it has only the contract's tables.
var stores = map[string]bool{"own tables": false, "contract only": true}
