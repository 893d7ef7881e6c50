package stats

import (
	"cmp"
	"slices"
	"time"
)

const (
	maxPeriods = 12
	day        = 24 * time.Hour
)

// Each length is a multiple of the one before, so that periods can be merged.
var periodLengths = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute,
	30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day,
}

// Timeline counts bytes by the time of their batch, in a few periods that widen
// as needed. Empty periods take no room, so a far-off timestamp adds only one.
type Timeline struct {
	// Periods are in order of time.
	Periods []Period
	// Length is the length of a period, in milliseconds.
	Length int64

	// widenings counts how often Length has grown, and lastPeriod is the index of the period last added to.
	widenings, lastPeriod int
}

// Period has the bytes of the batches whose time is within the timeline's Length from Start.
type Period struct{ Start, Bytes int64 }

func (t *Timeline) add(timestamp, size int64) {
	if timestamp < 0 {
		return
	}
	if t.lastPeriod < len(t.Periods) && uint64(timestamp-t.Periods[t.lastPeriod].Start) < uint64(t.Length) {
		t.Periods[t.lastPeriod].Bytes += size
		return
	}
	t.Length = cmp.Or(t.Length, periodLengths[0].Milliseconds())
	t.insert(timestamp, size)
	for len(t.Periods) > maxPeriods {
		if t.widenings++; t.widenings < len(periodLengths) {
			t.Length = periodLengths[t.widenings].Milliseconds()
		} else {
			t.Length *= 2
		}
		narrow := t.Periods
		t.Periods = nil
		for _, period := range narrow {
			t.insert(period.Start, period.Bytes)
		}
	}
}

func (t *Timeline) insert(timestamp, size int64) {
	start := timestamp - timestamp%t.Length
	i, found := slices.BinarySearchFunc(t.Periods, start, func(p Period, start int64) int { return cmp.Compare(p.Start, start) })
	if !found {
		t.Periods = slices.Insert(t.Periods, i, Period{Start: start})
	}
	t.Periods[i].Bytes += size
	t.lastPeriod = i
}
