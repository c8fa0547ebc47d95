package offsets

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill-go/waybill/internal/testkit/seeded"
)

// Through any order of finishing, gaps, small metadata limits and changes of
// owner, no unfinished record is ever passed over, and the commit never lags.
func TestCheckpointsCoverExactlyWhatIsFinished(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var log []int64
		unfinished, read := map[int64]bool{}, 0
		tracker := NewTracker(Checkpoint{})
		t.Repeat(map[string]func(*rapid.T){
			"read": func(t *rapid.T) {
				if read == len(log) {
					offset := rapid.Int64Range(0, 5000).Draw(t, "gap")
					if len(log) > 0 {
						offset += log[len(log)-1] + 1
					}
					log, unfinished[offset] = append(log, offset), true
				}
				offset := log[read]
				if read++; tracker.Inherited(offset) {
					require.False(t, unfinished[offset], "an unfinished record is passed over")
					tracker.Pass(offset)
				} else {
					unfinished[offset] = true
					tracker.Begin(offset)
				}
			},
			"finish": func(t *rapid.T) {
				open := slices.DeleteFunc(slices.Sorted(maps.Keys(unfinished)), func(o int64) bool { return o >= tracker.Next() })
				if len(open) == 0 {
					t.Skip()
				}
				offset := rapid.SampledFrom(open).Draw(t, "offset")
				delete(unfinished, offset)
				tracker.Finish(offset)
			},
			"hand over": func(t *rapid.T) {
				limit := rapid.SampledFrom([]int{0, 32, MetadataLimit}).Draw(t, "limit")
				metadata, fitted := tracker.Checkpoint().Metadata(limit)
				require.LessOrEqual(t, len(metadata), limit)
				parsed, ours := ParseMetadata(fitted.Offset, metadata)
				require.Equal(t, metadata != "", ours)
				require.True(t, parsed.Equal(fitted))
				if limit == MetadataLimit {
					require.True(t, fitted.Equal(tracker.Checkpoint()))
				}
				tracker = NewTracker(parsed)
				read, _ = slices.BinarySearch(log, parsed.Offset)
			},
			"": func(t *rapid.T) {
				c, lowest := tracker.Checkpoint(), tracker.Next()
				for i, offset := range log {
					if unfinished[offset] {
						require.False(t, c.Covers(offset))
						lowest = min(lowest, offset)
					} else if i < read {
						require.True(t, c.Covers(offset))
					}
				}
				require.Equal(t, lowest, c.Offset)
			},
		})
	})
}

func TestMemoryFollowsUnfinishedRecords(t *testing.T) {
	tracker := NewTracker(Checkpoint{})
	tracker.Begin(0)
	for offset := int64(7); offset < 700_000; offset += 7 {
		tracker.Begin(offset)
		tracker.Finish(offset)
	}
	require.LessOrEqual(t, len(tracker.open), 2)
	require.Equal(t, Checkpoint{Beyond: Set{{1, 699_994}}}, tracker.Checkpoint())
}

func TestAFullPartitionOfAlternatingHolesFitsTheMetadata(t *testing.T) {
	tracker := NewTracker(Checkpoint{})
	for offset := range int64(10_000) {
		if tracker.Begin(offset); offset%2 == 1 {
			tracker.Finish(offset)
		}
	}
	_, fitted := tracker.Checkpoint().Metadata(MetadataLimit)
	require.Len(t, fitted.Beyond, 5000)
}

func TestMetadataCopiedToAnotherOffsetIsAReset(t *testing.T) {
	metadata, _ := Checkpoint{Offset: 10, Beyond: Set{{12, 20}}}.Metadata(MetadataLimit)
	c, ours := ParseMetadata(3, metadata)
	require.False(t, ours)
	require.Equal(t, Checkpoint{Offset: 3}, c)
}

func FuzzParseMetadata(f *testing.F) {
	metadata, _ := Checkpoint{Offset: 10, Beyond: Set{{12, 20}, {30, math.MaxInt64}}}.Metadata(MetadataLimit)
	f.Add(int64(10), metadata)
	f.Add(int64(0), metadataPrefix+"!")
	f.Fuzz(func(t *testing.T, offset int64, metadata string) {
		c, _ := ParseMetadata(offset, metadata)
		require.Equal(t, offset, c.Offset)
		for _, r := range c.Beyond {
			require.True(t, offset <= r.First && r.First < r.End)
			offset = r.End
		}
	})
}

func TestTheStampTravelsWithTheCommit(t *testing.T) {
	for _, want := range []Checkpoint{{Offset: 7}, {Offset: 7, Beyond: Set{{9, 12}}, Stamp: Stamp{Epoch: 3, Serial: 1 << 40}}} {
		metadata, _ := want.Metadata(MetadataLimit)
		got, ours := ParseMetadata(7, metadata)
		require.True(t, ours)
		require.Equal(t, want, got)
	}
}
