// Package install installs Waybill in each way that users do, and runs it outside the checkout.
// Its tests have the build tag install, and `make test-install` runs them.
package install
