// Package offsets works out what may be committed when the records of a
// partition finish out of order, and carries the finished ranges beyond the
// commit to the partition's next owner.
package offsets

import (
	"cmp"
	"slices"
)

// Range is the offsets from First up to, but not including, End.
type Range struct{ First, End int64 }

// Set is a set of offsets, as sorted ranges that do not touch.
type Set []Range

// NewSet merges ranges, given in any order. It takes over the slice.
func NewSet(ranges []Range) Set {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	set := Set(ranges[:0])
	for _, r := range ranges {
		set = set.extend(r)
	}
	return set
}

// extend adds a range that starts no lower than the set's last one.
func (s Set) extend(r Range) Set {
	if n := len(s); n > 0 && r.First <= s[n-1].End {
		s[n-1].End = max(s[n-1].End, r.End)
		return s
	}
	if r.First < r.End {
		return append(s, r)
	}
	return s
}

// Contains reports whether offset is in the set.
func (s Set) Contains(offset int64) bool {
	i, _ := slices.BinarySearchFunc(s, offset+1, func(r Range, end int64) int { return cmp.Compare(r.End, end) })
	return i < len(s) && s[i].First <= offset
}
