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

// progress records which lines the broker has acknowledged, so that a failed run can say where to
// resume.
type progress struct {
	out  io.Writer
	json bool

	byTopic map[string]int
	// ackedThrough is the last line up to which every message was acknowledged.
	ackedThrough int
	// firstFailed is the first line with an unacknowledged message, or 0. ackedLater has, by topic,
	// the lines from there on that were acknowledged nevertheless.
	firstFailed int
	ackedLater  map[string][]int
	// repeats counts the lines that have the same id and payload as an earlier one.
	repeats     int
	firstRepeat lineInfo
}

func (p *progress) add(lines []lineInfo, receipts []publish.Receipt) {
	if p.byTopic == nil {
		p.byTopic = map[string]int{}
		p.ackedLater = map[string][]int{}
	}
	if at := slices.IndexFunc(receipts, func(r publish.Receipt) bool { return r.Err != nil }); at >= 0 {
		p.firstFailed = lines[receipts[at].Event].number
	}
	for _, l := range lines {
		if l.repeats != 0 {
			p.repeats++
			p.firstRepeat = cmp.Or(p.firstRepeat, l)
		}
	}
	for _, r := range receipts {
		number := lines[r.Event].number
		if p.json {
			printReceipt(p.out, r, number)
		}
		if r.Err != nil {
			continue
		}
		p.byTopic[r.Topic]++
		if p.firstFailed != 0 && number >= p.firstFailed {
			p.ackedLater[r.Topic] = append(p.ackedLater[r.Topic], number)
		} else {
			p.ackedThrough = number
		}
	}
}

// summarize prints the summary. If the run failed, the error says from which line to resume.
func (p *progress) summarize(err error) error {
	if !p.json {
		for _, topic := range slices.Sorted(maps.Keys(p.byTopic)) {
			fmt.Fprintf(p.out, "Acknowledged: %s on %s\n", safetext.Count(p.byTopic[topic]), topic)
		}
		if p.repeats > 0 {
			fmt.Fprintf(p.out, "Exact repeats, which count as redeliveries and not as new messages: %s (line %d repeats line %d)\n",
				safetext.Count(p.repeats), p.firstRepeat.number, p.firstRepeat.repeats)
		}
		for _, topic := range slices.Sorted(maps.Keys(p.ackedLater)) {
			fmt.Fprintf(p.out, "Of line %d and later, only these were acknowledged on %s: %s\n", p.firstFailed, topic, ranges(p.ackedLater[topic]))
		}
	}
	if p.firstFailed != 0 {
		err = fmt.Errorf("line %d: %w", p.firstFailed, err)
	}
	switch {
	case err == nil && len(p.byTopic) == 0:
		return errors.New("nothing was published: the input has no line to send")
	case err == nil:
		return nil
	case len(p.byTopic) == 0:
		return fmt.Errorf("nothing was acknowledged: %w", err)
	case p.ackedThrough == 0:
		return err
	}
	return fmt.Errorf("%w\nEvery line up to %d was acknowledged. Go on with --from-line %d", err, p.ackedThrough, p.ackedThrough+1)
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
		parts = append(parts, part)
		start = i
	}
	return strings.Join(parts, ", ")
}
