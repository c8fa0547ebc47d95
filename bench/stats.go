package main

import (
	"errors"
	"math"
	"slices"
	"sort"
	"time"
)

// median returns NaN for no values.
func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// percentile returns the least value that p percent of the values do not exceed.
func percentile(values []float64, p int) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)*p+99)/100-1]
}

// countBetween counts the sorted times that are after from and not after to.
func countBetween(times []time.Time, from, to time.Time) int {
	upTo := func(t time.Time) int { return sort.Search(len(times), func(i int) bool { return times[i].After(t) }) }
	return upTo(to) - upTo(from)
}

// windowRate returns the rows a second in the window that opens ramp after the
// first commit. A backlog that was drained closes it early and, if it lasted
// less than twice the ramp, is timed whole.
func windowRate(commits []time.Time, ramp, window time.Duration, drained bool) (float64, error) {
	if len(commits) == 0 {
		return 0, errors.New("there are no rows to time")
	}
	first, last := commits[0], commits[len(commits)-1]
	if drained && last.Sub(first) < 2*ramp {
		ramp = 0
	}
	from := first.Add(ramp)
	to := from.Add(window)
	if drained && last.Before(to) {
		to = last
	}
	if !to.After(from) {
		return 0, errors.New("one transaction took the whole backlog: raise -scale")
	}
	return float64(countBetween(commits, from, to)) / to.Sub(from).Seconds(), nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
