package output

import (
	"testing"
	"time"
)

func TestOnlyAReadOfOverAMinuteIsSlow(t *testing.T) {
	t.Parallel()
	const gib = 1 << 30
	for _, c := range []struct {
		done, total int64
		elapsed     time.Duration
		slow        bool
	}{
		{gib, 59 * gib, time.Second, false}, {gib, 61 * gib, time.Second, true},
		{0, 4000 * gib, time.Second, true}, {0, 1 << 20, 5 * time.Second, false}, {0, gib, time.Second / 2, false},
	} {
		if takesOverAMinute(c.done, c.total, c.elapsed) != c.slow {
			t.Errorf("%+v", c)
		}
	}
}
