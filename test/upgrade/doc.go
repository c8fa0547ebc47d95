// Package upgrade tests that today's code takes over from each stored format. It builds
// the commit of that format from the repository's history, and runs the real programs.
// Its tests have the build tag upgrade, and `make test-upgrade` runs them.
package upgrade
