package e2e_test

import (
	"flag"
	"os"
	"testing"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(callbackVariable); url != "" {
		runChild(url)
		return
	}
	// These tests mostly wait, so more run at once than there are cores, unless
	// -parallel says otherwise.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	testenv.MainWithLeakCheck(m)
}
