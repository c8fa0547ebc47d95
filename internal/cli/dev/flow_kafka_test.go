//go:build kafka

package dev

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill-go/waybill/internal/cli/scaffold"
	"github.com/waybill-go/waybill/internal/cli/tryflow"
	"github.com/waybill-go/waybill/internal/testkit/testenv"
)

func TestANewFlowRunsAgainstTheStandIn(t *testing.T) {
	dir := t.TempDir()
	waybill := filepath.Join(dir, "waybill")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", waybill, "../../../cmd/waybill").CombinedOutput()
	require.NoError(t, err, "%s", out)
	_, err = scaffold.Project{Name: "orders", Flow: true}.Write(t.Context(), dir)
	require.NoError(t, err)

	term := start(t, Config{
		Data: t.TempDir(), Program: filepath.Join(dir, "orders", "flow.yaml"), Waybill: waybill,
		Script: tryflow.Script{Answers: []string{"order=409"}},
	})
	term.expect(`Not set: ERP_URL, ERP_TOKEN`)
	testenv.KafkaAt(t, term.expect(`Kafka +(127\S+)`)...).Produce("bip.orders.in", &kgo.Record{Value: []byte(`{"id": 17}`)})

	term.expect(`step order: PUT /orders/17 \{"reference":17\}\n`)
	term.expect(`orders +\S+ +1 +COMPLETED +order\n`)
	term.stop()
	term.assertNothingListens()
}
