package writer

import (
	"cmp"
	"time"

	"github.com/waybill-go/waybill/contract"
	"github.com/waybill-go/waybill/journal/internal/sqlbuild"
	"github.com/waybill-go/waybill/journal/model"
)

// storedErrorBody returns a failed step's error body as it is to be stored, or nil if there is
// none or the payload's rules forbid it.
func (w *Writer) storedErrorBody(o *model.StepOutcome) []byte {
	if o.ErrorBody == nil || o.Entry.Known != nil && o.Entry.Known.PayloadDeleted {
		return nil
	}
	body := append([]byte{}, o.ErrorBody.Text...)
	if w.config.Payloads.Withholds(len(body)) != "" {
		return nil
	}
	if w.config.Keys != nil {
		return w.config.Keys.Seal(contract.ErrorBodyID(string(o.Entry.ID)), body)
	}
	return body
}

type errorBodyRow struct {
	*model.StepOutcome
	stored []byte
}

// addErrorBodies replaces what earlier tries of the same attempts have kept.
func (w *Writer) addErrorBodies(s *sqlbuild.Statement, steps []*stepWrite) {
	var rows []errorBodyRow
	for _, step := range steps {
		if stored := w.storedErrorBody(&step.StepOutcome); stored != nil {
			rows = append(rows, errorBodyRow{&step.StepOutcome, stored})
		}
	}
	if len(rows) == 0 {
		return
	}
	columns := []sqlbuild.Column[errorBodyRow]{
		sqlbuild.IDColumn(func(s errorBodyRow) model.ID { return s.Entry.ID }),
		sqlbuild.IntColumn("attempt", func(s errorBodyRow) int32 { return s.Entry.Envelope.Attempt }),
		sqlbuild.TextColumn("step_id", func(s errorBodyRow) string { return s.Step }),
		sqlbuild.TimeColumn("occurred_at", func(s errorBodyRow) time.Time { return s.OccurredAt }),
		sqlbuild.TimeColumn("expires_at", func(s errorBodyRow) time.Time {
			return w.config.Payloads.Expiry(s.OccurredAt, cmp.Or(s.Entry.Known, &model.Known{}).FirstReceipt)
		}),
		sqlbuild.IntColumn("status_code", func(s errorBodyRow) int { return s.ErrorBody.StatusCode }),
		sqlbuild.BytesColumn("body", func(s errorBodyRow) []byte { return s.stored }),
		sqlbuild.BoolColumn("cut", func(s errorBodyRow) bool { return s.ErrorBody.Cut }),
	}
	const replaced = `occurred_at, expires_at, status_code, body, cut`
	s.With("error_bodies", `
		INSERT INTO waybill_error_body (integration, message_id, attempt, step_id, %[1]s)
		SELECT %[2]s, message_id, attempt, step_id, %[1]s FROM %[3]s WHERE NOT %[4]s
		ON CONFLICT (message_id, attempt, step_id) DO UPDATE SET (%[1]s) = (%[5]s)`,
		replaced, s.Text(w.config.Integration), sqlbuild.Table(s, rows, columns), erasedTest(w, s, rows, columns[0]),
		sqlbuild.Qualify("EXCLUDED", replaced))
}
