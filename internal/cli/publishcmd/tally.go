package publishcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-go/waybill/internal/safetext"
	"github.com/waybill-go/waybill/publish"
)

// tally is what the broker has acknowledged.
type tally struct {
	out  io.Writer
	json bool

	byTopic map[string]int
	// All messages of the lines up to through were acknowledged.
	through int
	// failed is the first line with a message that was not, or 0. beyond has the
	// lines from there on that were acknowledged all the same, by topic.
	failed int
	beyond map[string][]int
	// repeats counts the lines that were an earlier one over again.
	repeats     int
	firstRepeat place
}

func (t *tally) add(lines []place, receipts []publish.Receipt) {
	if t.byTopic == nil {
		t.byTopic, t.beyond = map[string]int{}, map[string][]int{}
	}
	if at := slices.IndexFunc(receipts, func(r publish.Receipt) bool { return r.Err != nil }); at >= 0 {
		t.failed = lines[receipts[at].Event].number
	}
	for _, l := range lines {
		if l.repeats != 0 {
			t.repeats++
			t.firstRepeat = cmp.Or(t.firstRepeat, l)
		}
	}
	for _, r := range receipts {
		number := lines[r.Event].number
		if t.json {
			printReceipt(t.out, r, number)
		}
		if r.Err != nil {
			continue
		}
		t.byTopic[r.Topic]++
		if t.failed != 0 && number >= t.failed {
			t.beyond[r.Topic] = append(t.beyond[r.Topic], number)
		} else {
			t.through = number
		}
	}
}

// conclude prints the summary, and says in the error where to go on.
func (t *tally) conclude(err error) error {
	if !t.json {
		for _, topic := range slices.Sorted(maps.Keys(t.byTopic)) {
			fmt.Fprintf(t.out, "Acknowledged: %s on %s\n", safetext.Count(t.byTopic[topic]), topic)
		}
		if t.repeats > 0 {
			fmt.Fprintf(t.out, "Exact repeats, which count as redeliveries and not as new messages: %s (line %d repeats line %d)\n",
				safetext.Count(t.repeats), t.firstRepeat.number, t.firstRepeat.repeats)
		}
		for _, topic := range slices.Sorted(maps.Keys(t.beyond)) {
			fmt.Fprintf(t.out, "Of line %d and later, only these were acknowledged on %s: %s\n", t.failed, topic, ranges(t.beyond[topic]))
		}
	}
	if t.failed != 0 {
		err = fmt.Errorf("line %d: %w", t.failed, err)
	}
	switch {
	case err == nil && len(t.byTopic) == 0:
		return errors.New("nothing was published: the input has no line to send")
	case err == nil:
		return nil
	case len(t.byTopic) == 0:
		return fmt.Errorf("nothing was acknowledged: %w", err)
	case t.through == 0:
		return err
	}
	return fmt.Errorf("%w\nEvery line up to %d was acknowledged. Go on with --from-line %d", err, t.through, t.through+1)
}

// ranges writes rising numbers as 3, 7-9.
func ranges(numbers []int) string {
	var parts []string
	for start, i := 0, 1; i <= len(numbers); i++ {
		if i < len(numbers) && numbers[i] <= numbers[i-1]+1 {
			continue
		}
		part := strconv.Itoa(numbers[start])
		if numbers[i-1] > numbers[start] {
			part += "-" + strconv.Itoa(numbers[i-1])
		}
		parts, start = append(parts, part), i
	}
	return strings.Join(parts, ", ")
}
