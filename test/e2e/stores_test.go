//go:build !kafka

package e2e_test

// stores says of each store whether it has only the contract's tables. To keep `make test`
// short, the second one is left to `make test-kafka`.
var stores = map[string]bool{"own tables": false}
