package certify_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill-go/waybill/contract/certify"
)

const hostile = "\x1b[2J\nPASS\tforged\u202e</failure>\x00"

var report = &certify.Report{
	Profile: certify.Contract, Tables: certify.ContractTables,
	Results: []certify.Result{
		{Scenario: "good", Rules: []string{"JRN-1"}, Checks: []certify.Check{{What: "rows", Expected: "1", Actual: "1", Passed: true}}},
		{Scenario: "bad", Rules: []string{"JRN-2"}, Checks: []certify.Check{{What: "error", Expected: "NULL", Actual: hostile}}, Output: []string{hostile}},
	},
	Uncovered: []certify.Gap{{Rules: []string{"CFG-1", "CFG-2", "CFG-3", "CFG-5", "KAF-6"}, Reason: "why"}},
}

func TestTableKeepsAdapterTextAsText(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report.WriteTable(&out, false))
	assert.Equal(t, `RESULT  SCENARIO  CHECKS  RULES
PASS    good      1/1     JRN-1
FAIL    bad       0/1     JRN-2

Rules not covered
  CFG-1..3 CFG-5 KAF-6: why

FAIL bad (JRN-2)
  RESULT  CHECK  EXPECTED  ACTUAL
  FAIL    error  NULL      \x1b[2J\nPASS\tforged\u202e</failure>\x00
  The adapter's last output:
  | \x1b[2J\nPASS\tforged\u202e</failure>\x00

FAIL: 1 of 2 scenarios passed (profile: contract, tables: contract) in 0s
`, out.String())
}

func TestJUnit(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report.WriteJUnit(&out))
	var parsed struct {
		Suite struct {
			Tests    int      `xml:"tests,attr"`
			Failures int      `xml:"failures,attr"`
			Texts    []string `xml:"testcase>failure"`
		} `xml:"testsuite"`
	}
	require.NoError(t, xml.Unmarshal([]byte(out.String()), &parsed))
	assert.Equal(t, 2, parsed.Suite.Tests)
	assert.Equal(t, 1, parsed.Suite.Failures)
	require.Len(t, parsed.Suite.Texts, 1)
	assert.Contains(t, parsed.Suite.Texts[0], `forged\u202e</failure>\x00`)
}

func TestScenarioWithoutChecksFails(t *testing.T) {
	assert.False(t, certify.Result{Scenario: "empty"}.Passed())
}
