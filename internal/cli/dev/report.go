package dev

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-go/waybill/contract"
)

// report prints what the journal records.
type report struct {
	stack        *servers
	out          io.Writer
	integrations []integration
	consoleLink  string
	// earlier counts the messages of earlier runs.
	earlier int
	// shown holds the outcomes of the last poll, which have been printed.
	shown []outcome
	// inTable says that the last thing printed belongs to the table.
	inTable bool
	// widths are those of the table's first two columns.
	widths [2]int
}

func newReport(ctx context.Context, stack *servers, out io.Writer) (*report, error) {
	r := &report{stack: stack, out: out}
	err := stack.journal.QueryRow(ctx, "SELECT count(*) FROM bip_message_log").Scan(&r.earlier)
	if err == nil {
		r.shown, err = r.latest(ctx)
	}
	return r, err
}

// pollLimit is the most outcomes that one poll reads. Heavier traffic is sampled.
const pollLimit = 50

func (r *report) latest(ctx context.Context) ([]outcome, error) {
	rows, _ := r.stack.journal.Query(ctx, `
		SELECT l.integration, message_id, attempt, l.status, coalesce(l.error, ''), steps_json, updated_at
		FROM (SELECT integration, message_id, last_attempt AS attempt, status, error, updated_at
		      FROM bip_message_log ORDER BY updated_at DESC, message_id LIMIT $1) l
		JOIN bip_message_attempt USING (message_id, attempt)
		ORDER BY updated_at, message_id`, pollLimit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[outcome])
}

// outcome is where a message stands.
type outcome struct {
	Integration, MessageID string
	Attempt                int
	Status                 contract.Status
	Error                  string
	Steps                  []contract.StepEntry
	UpdatedAt              time.Time
}

// unshown leaves out what has been printed.
func (r *report) unshown(latest []outcome) []outcome {
	return slices.DeleteFunc(slices.Clone(latest), func(o outcome) bool {
		return slices.ContainsFunc(r.shown, func(s outcome) bool { return s.MessageID == o.MessageID && s.UpdatedAt.Equal(o.UpdatedAt) })
	})
}

// batchTimeout ends the wait for a batch that does not finish, as when the
// integration is paused.
const batchTimeout = 20 * time.Second

// printBatch waits for so many outcomes, and prints them grouped by integration.
func (r *report) printBatch(ctx context.Context, count int) error {
	for deadline := time.Now().Add(batchTimeout); ; {
		latest, err := r.latest(ctx)
		if err != nil {
			return err
		}
		if fresh := r.unshown(latest); len(fresh) >= count || time.Now().After(deadline) {
			slices.SortFunc(fresh, func(a, b outcome) int {
				return cmp.Or(strings.Compare(b.Integration, a.Integration), strings.Compare(a.MessageID, b.MessageID))
			})
			for _, o := range fresh {
				r.printRow(o)
			}
			r.shown = latest
			return nil
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// follow prints outcomes until ctx ends, and how to resend the last failure of each poll.
func (r *report) follow(ctx context.Context) error {
	for pause(ctx) == nil {
		latest, err := r.latest(ctx)
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("read the journal: %w", err))
		}
		var resend string
		for _, o := range r.unshown(latest) {
			r.printRow(o)
			at := slices.IndexFunc(r.integrations, func(i integration) bool { return i.name == o.Integration })
			if at >= 0 && (o.Status == contract.StatusDLQ || o.Status == contract.StatusFailed) {
				resend = r.resendCommand(r.integrations[at], o.MessageID)
			}
		}
		if resend != "" {
			r.printf("\nTo resend it: %s\n", resend)
		}
		r.shown = latest
	}
	return ctx.Err()
}

func (r *report) printf(format string, args ...any) {
	fmt.Fprintf(r.out, format, args...)
	r.inTable = false
}

func (r *report) printAddresses() {
	table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	fmt.Fprintf(table, "  Console\t%s (signs one browser in)\n", r.consoleLink)
	for _, i := range r.integrations {
		fmt.Fprintf(table, "  %s\t%s/readyz, /metrics, /admin; reads %s\n", i.name, i.url(), strings.Join(i.topics, ", "))
	}
	fmt.Fprintf(table, "  Kafka\t%s\n", r.stack.broker.Addr())
	fmt.Fprintf(table, "  Postgres\t%s\n", r.stack.postgres.Addr())
	if r.stack.registry != nil {
		fmt.Fprintf(table, "  Schema registry\t%s\n", r.stack.registry.url)
	}
	fmt.Fprintf(table, "  Data, logs\t%s (%d messages from earlier runs)\n", r.stack.data.dir, r.earlier)
	fmt.Fprintf(table, "  Variables\t. %s\n", shellWord(r.stack.data.path(envFile)))
	_ = table.Flush()
}

func (r *report) resendCommand(i integration, messageID string) string {
	return fmt.Sprintf("curl -X POST -H %s %s", shellWord("Authorization: Bearer "+r.stack.data.Token),
		shellWord(i.url()+"/admin/messages/"+url.PathEscape(messageID)+"/resend"))
}
