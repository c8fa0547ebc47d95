package publishcmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/semaphore"
	"golang.org/x/term"

	"github.com/waybill-go/waybill/publish"
)

// The limits on lines that have been read but not yet acknowledged.
const aheadLines, aheadBytes = 16 << 10, 32 << 20

var errInterrupted = errors.New("interrupted")

// Lines publishes each line as a payload. Seekable input is validated in full before anything is sent.
// When ctx ends, Lines still waits for the batch in flight, so that its report is exact.
func Lines(ctx context.Context, publisher *publish.Publisher, input io.Reader, o Options, out io.Writer) error {
	r := reader{Options: o, check: publisher.Check, ids: newIDs(pipeIDs)}
	if err := r.checkWhole(ctx, input); err != nil {
		return fmt.Errorf("nothing was published: %w", err)
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	ahead := r.readAhead(reading, input)
	buffered := bufio.NewWriter(out)
	acked := progress{out: buffered, json: o.JSON}
	var batch batch
	var err error
	for err == nil {
		if err = ahead.take(ctx, &batch); err == nil {
			var receipts []publish.Receipt
			receipts, err = publisher.Publish(context.WithoutCancel(ctx), batch.events...)
			acked.add(batch.lines, receipts)
			err = errors.Join(err, buffered.Flush())
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(acked.summarize(err), buffered.Flush())
}

func (r *reader) checkWhole(ctx context.Context, input io.Reader) error {
	file, ok := input.(io.Seeker)
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil || isTerminal(input) {
		return nil // a pipe
	}
	r.ids = newIDs(0)
	if err := r.eachLine(ctx, input, func(line) {}); err != nil {
		return err
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}

func isTerminal(input io.Reader) bool {
	file, ok := input.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// queue holds lines that have been read and not yet acknowledged.
type queue struct {
	lines  chan line
	budget *semaphore.Weighted
	// err is why reading ended, and is set before lines is closed.
	err error
}

// batch is the lines of one Publish.
type batch struct {
	events     []publish.Event
	lines      []lineInfo
	budgetUsed int64
}

func budgetOf(l line) int64 { return int64(min(len(l.event.Payload), aheadBytes)) }

// readAhead reads until ctx ends. Nobody waits for it, since a read from a pipe
// cannot be interrupted.
func (r *reader) readAhead(ctx context.Context, input io.Reader) *queue {
	q := &queue{lines: make(chan line, aheadLines), budget: semaphore.NewWeighted(aheadBytes)}
	go func() {
		defer close(q.lines)
		q.err = r.eachLine(ctx, input, func(l line) {
			if q.budget.Acquire(ctx, budgetOf(l)) != nil {
				return
			}
			l.event.Payload = bytes.Clone(l.event.Payload)
			select {
			case q.lines <- l:
			case <-ctx.Done():
			}
		})
	}()
	return q
}

// take replaces the batch with whatever has accumulated, so a slow pipe's lines
// go out at once and a file's in bulk. At the end it returns io.EOF.
func (q *queue) take(ctx context.Context, b *batch) error {
	q.budget.Release(b.budgetUsed)
	clear(b.events)
	*b = batch{events: b.events[:0], lines: b.lines[:0]}
	add := func(l line) {
		b.events = append(b.events, l.event)
		b.lines = append(b.lines, l.lineInfo)
		b.budgetUsed += budgetOf(l)
	}
	select {
	case <-ctx.Done():
		return errInterrupted
	case l, open := <-q.lines:
		if ctx.Err() != nil {
			return errInterrupted
		}
		if !open {
			return cmp.Or(q.err, io.EOF)
		}
		add(l)
	}
	// Take at most half of the byte budget, so that the reader can fill the other half while this
	// batch is sent.
	for len(q.lines) > 0 && len(b.events) < aheadLines && b.budgetUsed < aheadBytes/2 {
		add(<-q.lines)
	}
	return nil
}
