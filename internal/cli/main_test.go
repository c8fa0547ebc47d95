package cli

import (
	"testing"

	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
