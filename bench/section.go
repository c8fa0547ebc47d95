package main

import (
	"context"
	"log"
	"slices"
)

// section measures one row of the table.
type section struct {
	// id is what -only takes.
	id, title string
	// run adds samples and targets to the row: see rig.race, row.add and row.atLeast.
	run func(ctx context.Context, r *rig, row *row) error
}

var sections = workloads

// register adds a row after the workloads.
func register(s section) { sections = append(sections, s) }

func sectionIDs() (names list) {
	for _, s := range sections {
		names = append(names, s.id)
	}
	return names
}

// entry is one line of a row, and the way to take one sample of it.
type entry struct {
	name, unit string
	measure    func(context.Context) (sample, error)
}

// race takes turns between the entries, and starts each round with another one.
// An entry that fails is marked so and left out from then on.
func (r *rig) race(ctx context.Context, entries ...entry) {
	for _, e := range entries {
		r.row.cell(e.name, e.unit)
	}
	for round := 0; round < r.runs && len(entries) > 0; round++ {
		first := round % len(entries)
		for _, e := range slices.Concat(entries[first:], entries[:first]) {
			cell := r.row.cell(e.name, e.unit)
			if cell.Error != "" || ctx.Err() != nil {
				continue
			}
			s, err := e.measure(ctx)
			if err != nil {
				log.Printf("%s, %s: %v", r.row.ID, e.name, err)
				cell.Error = err.Error()
				continue
			}
			r.row.add(e.name, e.unit, s)
		}
	}
}

// timed is the entry that times a contestant's rate on a load.
func (r *rig) timed(name, contestant string, l load) entry {
	return entry{name, perSecond, func(ctx context.Context) (sample, error) { return r.trial(ctx, contestant, l) }}
}

// selected leaves out the contestants that -contestants does not name.
func (r *rig) selected(contestants []string) []string {
	return slices.DeleteFunc(slices.Clone(contestants), func(name string) bool { return !r.contestants.selects(name) })
}

// raceRepeatedly races a pair several times over, for a ratio that lies within the noise of one race.
func (r *rig) raceRepeatedly(ctx context.Context, races int, pair []entry) {
	for range r.scaled(races) {
		r.race(ctx, pair...)
		slices.Reverse(pair)
	}
}
