package certify

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/schemas"
)

func TestEveryRuleIsCoveredOrExplained(t *testing.T) {
	covered := map[string]bool{}
	for _, s := range (Options{Profile: Contract, Tables: ContractTables}).scenarios() {
		for rule := range strings.FieldsSeq(s.rules) {
			covered[rule] = true
		}
	}
	var accounted []string
	for _, known := range notCovered {
		accounted = append(accounted, strings.Fields(known.rules)...)
	}
	for rule := range covered {
		accounted = append(accounted, rule)
	}
	assert.ElementsMatch(t, allRules(), accounted)

	for _, gap := range uncovered((Options{Profile: Waybill, Tables: AllTables}).scenarios()) {
		assert.NotContains(t, gap.Reason, "waybill profile", "%v", gap.Rules)
	}
	for _, s := range slices.Concat(allScenarios(), sampleScenarios([]Sample{{}})) {
		assert.Subset(t, allRules(), strings.Fields(s.rules), s.name)
	}
}

func TestDocsListEveryRule(t *testing.T) {
	page, err := os.ReadFile("../../docs/contract.md")
	require.NoError(t, err)
	rules, _, _ := strings.Cut(string(page), "## Where Waybill departs")
	var listed []string
	for _, match := range regexp.MustCompile(`(?m)^\| ([A-Z]+-\d+) \|`).FindAllStringSubmatch(rules, -1) {
		listed = append(listed, match[1])
	}
	assert.Equal(t, allRules(), listed)
}

func TestPositionIDMatchesTheOtherAdapters(t *testing.T) {
	assert.Equal(t, "d7431daf-3b19-51d8-968b-020679b335a5", positionID("order-pipeline", &kgo.Record{Topic: "bip.order-pipeline.in", Offset: 42}))
	assert.Equal(t, "f3b505ba-d509-5a06-9d6f-fd595e79c844",
		positionID("invoice-é", &kgo.Record{Topic: "bip.invoice.in", Partition: 11, Offset: 9007199254740993}))
}

func TestSchemas(t *testing.T) {
	compiled, err := compileSchemas()
	require.NoError(t, err)
	const replayID = `"replayId": "0b9f6a52-5f0e-4d55-9d0c-3f6c2f0a7e11"`
	for _, c := range []struct{ schema, valid, from, to string }{
		{schemas.Envelope, `{"x-bip-attempt": " +2 "}`, "+2", "2.0"},
		{schemas.Envelope, `{"x-bip-redo-steps": "[\"a\"]"}`, `\"a\"`, "1"},
		{schemas.Envelope, `{"x-bip-replay": "false"}`, "false", "true"},
		{schemas.Steps, `[]`, "[]", "null"},
		{schemas.Steps, `[{"step": "a", "status": "SKIPPED", "idempotencyKey": "m:a", "endpointUri": "x", "targetRef": null,
			"error": null, "occurredAt": "2026-01-02T03:04:05Z"}]`, `"targetRef": null,`, ""},
		{schemas.DLQHeaders, `{"x-bip-message-id": "m", "x-bip-error": "e", "x-bip-dlq-at": "2026-01-02T03:04:05.1234567+00:00"}`, "+00:00", "+01:00"},
		{schemas.ResendRequest, `{"redoSteps": ["a"], "unknown": 1}`, `["a"]`, "7"},
		{schemas.ResendResponse, `{"status": "SUCCEEDED", "messageId": "m", "integration": "i", "topic": "t", "attempt": 2, "error": null, ` + replayID + `}`, "SUCCEEDED", "PUBLISHED"},
		{schemas.ResendResponse, `{"status": "FAILED", "messageId": "m", "error": "e", "topic": null, "replayId": null}`, `"e"`, "null"},
		{schemas.ResendResponse, `{"code": "NOT_FOUND", "error": "e", "replayId": null}`, `, "replayId": null`, ""},
	} {
		require.NoError(t, compiled.validate(c.schema, []byte(c.valid)))
		invalid := strings.Replace(c.valid, c.from, c.to, 1)
		require.Error(t, compiled.validate(c.schema, []byte(invalid)), invalid)
	}
}
