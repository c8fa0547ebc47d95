package certify

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A trial is one run of a scenario on an instance. Its checks record what was
// expected and found; like testing.T, it ends the scenario's goroutine when
// going on would make no sense.
type trial struct {
	*instance
	ctx    context.Context
	result *Result
}

// waitsPerScenario times the timeout bounds a whole scenario, and so every call
// that it makes to a server.
const waitsPerScenario = 5

const outputLines = 15

func (in *instance) try(ctx context.Context, result *Result, run func(*trial)) {
	ctx, cancel := context.WithTimeout(ctx, waitsPerScenario*in.testbed.opts.Timeout)
	defer cancel()
	began := time.Now()
	done := make(chan struct{})
	go func() {
		defer close(done)
		t := &trial{in, ctx, result}
		// An adapter's odd output must not end the run before its processes are stopped.
		defer func() {
			if cause := recover(); cause != nil {
				t.check(false, "the scenario runs to its end", "no panic in the suite", fmt.Sprint(cause))
			}
		}()
		run(t)
	}()
	<-done
	result.Duration = time.Since(began)
	if !result.Passed() {
		result.Output = lastLines(in.output(), outputLines)
	}
}

func (t *trial) strict() bool { return t.testbed.opts.Profile == Waybill }

func (t *trial) check(ok bool, what, expected, actual string) bool {
	t.result.Checks = append(t.result.Checks, Check{What: what, Expected: expected, Actual: actual, Passed: ok})
	return ok
}

func (t *trial) abort(what, expected, actual string) {
	t.check(false, what, expected, actual)
	runtime.Goexit()
}

// must ends the scenario if one of the suite's own actions failed.
func (t *trial) must(err error, action string) {
	if err != nil {
		t.abort("the suite can "+action, "no error", err.Error())
	}
}

// show writes a value for a report. Values are equal if they show alike, so a
// column that may be NULL compares with a plain value or with nil.
func show(value any) string {
	v := reflect.ValueOf(value)
	switch {
	case !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil():
		return "NULL"
	case v.Kind() == reflect.Pointer:
		return show(v.Elem().Interface())
	}
	switch value := value.(type) {
	case []byte:
		if value == nil {
			return "NULL"
		}
		return strconv.Quote(string(value))
	case string, []string:
		return fmt.Sprintf("%q", value)
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

func (t *trial) equal(what string, want, got any) bool {
	return t.oneOf(what, got, want)
}

// require is equal for something that the rest of the scenario depends on.
func (t *trial) require(what string, want, got any) {
	if !t.equal(what, want, got) {
		runtime.Goexit()
	}
}

func (t *trial) oneOf(what string, got any, allowed ...any) bool {
	shown := make([]string, len(allowed))
	for i, value := range allowed {
		shown[i] = show(value)
	}
	return t.check(slices.Contains(shown, show(got)), what, strings.Join(shown, " or "), show(got))
}

// either checks a point on which adapters differ. The Waybill profile accepts
// only the first of the values.
func (t *trial) either(what string, got, waybill any, others ...any) bool {
	if t.strict() {
		others = nil
	}
	return t.oneOf(what, got, append([]any{waybill}, others...)...)
}

func (t *trial) contains(what, part string, got *string) {
	t.check(got != nil && strings.Contains(*got, part), what, "text with "+show(part), show(got))
}

func (t *trial) lacks(what, part, got string) {
	t.check(!strings.Contains(got, part), what, "text without "+show(part), show(got))
}

// clockSlack allows for a slow scenario and for clocks on different machines.
const clockSlack = 15 * time.Minute

func (t *trial) near(what string, want time.Time, got *time.Time) {
	t.check(got != nil && got.Sub(want).Abs() <= clockSlack, what, "about "+show(want.Truncate(time.Second)), show(got))
}

// waitFor waits for a condition. It ends the scenario after the timeout, or as soon
// as the adapter has died.
func (t *trial) waitFor(what string, condition func() bool) {
	timeout := t.testbed.opts.Timeout
	deadline := time.Now().Add(timeout)
	for wait := 10 * time.Millisecond; !condition(); wait = min(wait*3/2, 100*time.Millisecond) {
		if p := t.process; p != nil && !p.mayExit && p.exited() {
			t.abort(what, "within "+timeout.String(), "the adapter ended: "+p.cmd.ProcessState.String())
		}
		if time.Now().After(deadline) {
			t.abort(what, "within "+timeout.String(), "it did not happen")
		}
		t.pause(wait)
	}
}

// expect is waitFor for something that the report should list as a check.
func (t *trial) expect(what string, condition func() bool) {
	t.waitFor(what, condition)
	t.check(true, what, "within "+t.testbed.opts.Timeout.String(), "it happened")
}

// waitBriefly gives the adapter time to do something that it must not do. It is for
// the few cases in which no event marks the adapter's decision. A slow machine
// can then hide a defect, but cannot fail a sound adapter.
func (t *trial) waitBriefly(happened func() bool) {
	for end := time.Now().Add(t.testbed.opts.Timeout / briefWaitsPerTimeout); !happened() && time.Now().Before(end); {
		t.pause(100 * time.Millisecond)
	}
}

// briefWaitsPerTimeout makes waitBriefly last a second under the default timeout.
const briefWaitsPerTimeout = 60

func (t *trial) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.must(t.ctx.Err(), "finish the scenario")
	}
}
