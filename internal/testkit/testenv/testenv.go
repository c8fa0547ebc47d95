// Package testenv gives tests a real Postgres database and a Kafka broker.
//
// A package that needs Postgres calls Main from its TestMain. Servers start on
// first use, and a test fails if they cannot. Two variables point the tests at
// servers that are already running:
//
//	WAYBILL_TEST_POSTGRES  a superuser's postgres:// URL
//	WAYBILL_TEST_KAFKA     plaintext bootstrap addresses, separated by commas
//
// Tests create databases, roles and topics there under new names, and remove
// only those. Everything here is safe for parallel tests.
package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The variables that name running servers.
const (
	PostgresVariable = "WAYBILL_TEST_POSTGRES"
	KafkaVariable    = "WAYBILL_TEST_KAFKA"
)

// Patience is how long a test waits for something that should happen. It is
// generous because only a failing test waits it out.
const Patience = 90 * time.Second

// Tick is the pause between two looks at a condition.
const Tick = 20 * time.Millisecond

// Main runs a package's tests, stops what they started, and exits.
func Main(m *testing.M) { os.Exit(suite{m}.Run()) }

// MainWithLeakCheck is Main that also fails if a goroutine outlives the tests.
func MainWithLeakCheck(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// suite is a package's tests with the Postgres that they share.
type suite struct{ tests *testing.M }

func (s suite) Run() int {
	shared.managed = true
	code := s.tests.Run()
	if err := shared.close(); err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		code = max(code, 1)
	}
	return code
}

// Name returns prefix with a random suffix of lower-case letters and digits,
// for a group, topic or integration that no other test uses.
func Name(prefix string) string { return prefix + strings.ToLower(rand.Text()[:12]) }

// Eventually waits until condition holds, and fails the test after Patience.
// what completes "waiting for". Unlike testify's, the condition runs on the
// test's goroutine, so it may use require and the helpers of this package.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(Tick) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s of waiting for %s", Patience, what)
		}
	}
}

// patient bounds one operation. It does not derive from t.Context, which has
// ended by the time cleanups run.
func patient() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Patience)
}
