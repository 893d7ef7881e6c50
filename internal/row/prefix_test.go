package row

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestPrefixIsCopiedOnlyWhereItEqualsTheFormattedOne(t *testing.T) {
	format := func(offset, timestamp int64) string { return fmt.Sprintf("<%d at %d>", offset, timestamp) }
	number := rapid.OneOf(rapid.Int64Range(-2000, 12_000), rapid.Int64Range(math.MaxInt64-2000, math.MaxInt64), rapid.Int64())
	step := rapid.Int64Range(-1200, 1200)
	rapid.Check(t, func(t *rapid.T) {
		offset, timestamp := number.Draw(t, "offset"), number.Draw(t, "timestamp")
		text := format(offset, timestamp)
		var prefix Prefix
		prefix.Set([]byte(text), Digits{offset, len(fmt.Sprint("<", offset))}, Digits{timestamp, len(text) - 1})

		// A step may wrap round to the least int64.
		nextOffset, nextTimestamp := offset+step.Draw(t, "offset step"), timestamp+step.Draw(t, "time step")
		want := "before"
		if min(offset, timestamp) >= 1000 && nextOffset/1000 == offset/1000 && nextTimestamp/1000 == timestamp/1000 {
			want += format(nextOffset, nextTimestamp)
		}
		if got, copied := prefix.Append([]byte("before"), nextOffset, nextTimestamp); string(got) != want || copied != (want != "before") {
			t.Fatalf("after %s: got %q, %v; want %q", text, got, copied, want)
		}
	})
}
