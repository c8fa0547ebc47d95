package journal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// maxRejections is how many records in a row the store may reject before the
// fault is taken to be the store's (BAD-7).
const maxRejections = 3

// countRejection returns err, or turns it into trouble that holds the record back.
func (l *Lease) countRejection(err error) error {
	if l.rejections.Add(1) > maxRejections {
		return heldBack(err)
	}
	return err
}

// heldBack keeps the SQLSTATE but not the server's text, which can quote a value.
func heldBack(err error) error {
	return fmt.Errorf("%w: %w", errHeldBack, &pgconn.PgError{Severity: "ERROR", Code: serverError(err).Code, Message: "rejected"})
}

// stepAside gives the lease a queue of its own for the rest of its life, so that
// an outcome which is held back stalls no other partition.
func (l *Lease) stepAside() {
	w := l.writer
	l.aside = newQueue((*Outcome).size)
	w.writers.Go(func() { l.aside.serve(w.writeOutcomes) })
	w.writers.Go(func() {
		select {
		case <-l.ctx.Done():
		case <-w.ctx.Done():
		}
		l.aside.close()
	})
}

// passAside moves an outcome from the shared queue to its lease's own, if there
// is one, and reports so. All still pass through the shared one, which keeps their order.
func (o *Outcome) passAside() bool {
	if o.aside || o.lease.aside == nil {
		return false
	}
	if o.aside = true; !o.lease.aside.add(o) {
		o.Done(cmp.Or(context.Cause(o.lease.ctx), ErrClosed))
	}
	return true
}
