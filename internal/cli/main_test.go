package cli

import (
	"testing"

	"github.com/waybill-go/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
