package policy

import (
	"fmt"
	"math"
	"testing"
)

// logOf has segments of 10 offsets and 100 bytes, written at 1000, 2000 and so on.
func logOf(segments int64) *Log {
	l := &Log{End: 10 * segments, HighWatermark: 10 * segments}
	for i := range segments {
		l.Segments = append(l.Segments, Segment{Base: 10 * i, Bytes: 100, Time: 1000 * (i + 1), FirstTime: 1000*i + 500})
	}
	return l
}

func TestRetention(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Log, *Retention){
		"[time within-retention within-retention]":      func(_ *Log, r *Retention) { r.MaxAgeMs = 2000 },
		"[time time time]":                              func(_ *Log, r *Retention) { r.MaxAgeMs = 0 },
		"[size time within-retention]":                  func(_ *Log, r *Retention) { r.MaxAgeMs, r.MaxBytes = 1999, 101 },
		"[time time empty-active]":                      func(l *Log, r *Retention) { r.MaxAgeMs, l.Segments[2].Bytes = 0, 0 },
		"[time high-watermark behind-kept-segment]":     func(l *Log, r *Retention) { r.MaxAgeMs, l.HighWatermark = 0, 19 },
		"[log-start cleanup-policy cleanup-policy]":     func(l *Log, r *Retention) { r.MaxAgeMs, r.MaxBytes, r.LimitsOff, l.Start = 0, 0, true, 15 },
		"[time not-uploaded behind-kept-segment]":       func(_ *Log, r *Retention) { r.MaxAgeMs, r.Tiered, r.RemoteEnd = 0, true, 19 },
		"[log-start within-retention within-retention]": func(l *Log, r *Retention) { r.Tiered, l.Start = true, 10 },
	} {
		l, r := logOf(3), Retention{MaxAgeMs: -1, MaxBytes: -1, Now: 4000}
		change(l, &r)
		if got := fmt.Sprint(l.PredictRetention(r)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCleaning(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Log, *Compaction){
		"true dirty-ratio 0-40 1.00 active-segment":            func(*Log, *Compaction) {},
		"false below-dirty-ratio 20-40 0.50 active-segment":    func(_ *Log, c *Compaction) { c.Checkpoint = 20 },
		"true max-compaction-lag 20-40 0.50 active-segment":    func(_ *Log, c *Compaction) { c.Checkpoint, c.MaxLagMs = 20, 3499 },
		"false below-dirty-ratio 30-40 0.25 active-segment":    func(_ *Log, c *Compaction) { c.Checkpoint, c.MaxLagMs = 30, 2500 },
		"true dirty-ratio 0-20 1.00 open-transaction":          func(_ *Log, c *Compaction) { c.FirstUnstable = 25 },
		"false open-transaction 10-20 0.50 open-transaction":   func(_ *Log, c *Compaction) { c.Checkpoint, c.FirstUnstable = 10, 25 },
		"false high-watermark 0-0 0.00 high-watermark":         func(l *Log, _ *Compaction) { l.HighWatermark = 9 },
		"true dirty-ratio 0-30 1.00 min-compaction-lag":        func(_ *Log, c *Compaction) { c.MinLagMs = 3000 },
		"false min-compaction-lag 0-0 0.00 min-compaction-lag": func(_ *Log, c *Compaction) { c.MinLagMs = 5001 },
		"false active-segment 40-40 0.00 active-segment":       func(_ *Log, c *Compaction) { c.Checkpoint = 40 },
		"false checkpoint 45-45 0.00 active-segment":           func(_ *Log, c *Compaction) { c.Checkpoint = 45 },
		"true dirty-ratio 5-40 0.80 active-segment":            func(l *Log, c *Compaction) { c.Checkpoint, l.Start = 51, 5 },
		"true damaged-batch 10-40 0.75 active-segment":         func(_ *Log, c *Compaction) { c.Checkpoint, c.FirstDamaged = 10, 3 },
		"true dirty-ratio 10-40 0.75 active-segment":           func(_ *Log, c *Compaction) { c.Checkpoint, c.FirstDamaged = 10, 40 },
		"false cleaner-off 0-40 1.00 active-segment":           func(_ *Log, c *Compaction) { c.Disabled = true },
	} {
		l, c := logOf(5), Compaction{MinDirtyRatio: 0.5, MaxLagMs: math.MaxInt64, Now: 6000, Checkpoint: -1, FirstUnstable: -1, FirstDamaged: -1}
		change(l, &c)
		result := l.PredictCleaning(c)
		if got := fmt.Sprintf("%v %s %d-%d %.2f %s", result.Due, result.Reason, result.From, result.To, result.Ratio(), result.Limit); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
