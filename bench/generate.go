package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

const keyCount = 10_000

type keyDistribution int

const (
	uniformKeys keyDistribution = iota
	// zipfKeys has exponent 1: the hottest key gets a tenth of the records.
	zipfKeys
	oneKey
	tenKeys
	// noKeys has each record's id stand for its key, as the correlation id does.
	noKeys
)

func (d keyDistribution) records(n int) []record {
	names := make([]string, keyCount)
	harmonic := make([]float64, keyCount)
	sum := 0.0
	for k := range keyCount {
		sum += 1 / float64(k+1)
		names[k] = fmt.Sprintf("customer-%d", k)
		harmonic[k] = sum
	}
	random := rand.New(rand.NewPCG(1, 1))
	records := make([]record, n)
	for i := range records {
		var k int
		switch d {
		case uniformKeys:
			k = random.IntN(keyCount)
		case zipfKeys:
			k, _ = slices.BinarySearch(harmonic, random.Float64()*sum)
		case tenKeys:
			k = random.IntN(10)
		}
		records[i] = newRecord(names[k])
		if d == noKeys {
			records[i].key = records[i].id
		}
	}
	return records
}

// orderLines is the stock from which payloads draw, so that making one takes no formatting.
var orderLines = sync.OnceValue(func() []string {
	words := strings.Fields(`oak steel linen copper matte glazed folding sealed spare heavy narrow round
		bracket shelf hinge valve crate lamp cable panel drawer gasket pallet spring`)
	word := func() string { return words[rand.IntN(len(words))] }
	lines := make([]string, 1<<16)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"sku":"%012x","name":"%s %s %s","quantity":%d,"cents":%d}`,
			rand.Int64N(1<<48), word(), word(), word(), 1+rand.IntN(99), rand.IntN(100_000))
	}
	return lines
})

// payload returns an order as JSON of exactly that size.
func payload(customer string, size int) []byte {
	const opening, closing = `],"note":"`, `"}`
	lines := orderLines()
	data := append(make([]byte, 0, size), `{"customer":"`+customer+`","lines":[`...)
	for separator := ""; ; separator = "," {
		line := lines[rand.IntN(len(lines))]
		if len(data)+len(separator)+len(line)+len(opening)+len(closing) > size {
			break
		}
		data = append(append(data, separator...), line...)
	}
	data = append(data, opening...)
	data = append(data, bytes.Repeat([]byte("."), size-len(data)-len(closing))...)
	return append(data, closing...)
}
