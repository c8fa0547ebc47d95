package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSinkCheck(t *testing.T) {
	of := &topic{bytes: 8, records: []record{{id: "a", key: "k"}, {id: "b0", key: "k", digest: "sum"}, {id: "c", key: "k"}}}
	right := sinkRow{Key: "k", LastID: "b0", Writes: 2, Size: 8, Digest: []byte("sum")}
	require.NoError(t, checkSink([]sinkRow{right}, of, 2))
	require.ErrorContains(t, checkSink([]sinkRow{right}, of, 3), "the journal has 3")
	require.ErrorContains(t, checkSink(nil, of, 0), "it has 0 writes")

	for name, spoil := range map[string]func(*sinkRow){
		"a repeat":          func(r *sinkRow) { r.Writes = 3 },
		"a loss":            func(r *sinkRow) { r.Writes = 1 },
		"the wrong order":   func(r *sinkRow) { r.LastID = "a" },
		"a key of nobody's": func(r *sinkRow) { r.Key = "other" },
		"a short payload":   func(r *sinkRow) { r.Size = 7 },
		"another payload":   func(r *sinkRow) { r.Digest = []byte("other") },
	} {
		row := right
		spoil(&row)
		require.Error(t, checkSink([]sinkRow{row}, of, 0), name)
	}
}
