package rebuild

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"kseg/internal/dev/logtest"
	"kseg/internal/epoch"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/verify"
)

func entries(pairs ...int64) (all epoch.History) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		all = append(all, epoch.Entry{Epoch: int32(pairs[0]), Start: pairs[1]})
	}
	return all
}

func TestMergeEpochs(t *testing.T) {
	t.Parallel()
	runs := []verify.EpochRun{{Epoch: 4, FirstOffset: 100, LastOffset: 119}, {Epoch: 7, FirstOffset: 130, LastOffset: 149}}
	for name, c := range map[string]struct{ old, want epoch.History }{
		"none":                {nil, entries(4, 100, 7, 130)},
		"below the local log": {entries(0, 0, 2, 40, 4, 90, 7, 130), entries(0, 0, 2, 40, 4, 90, 7, 130)},
		"in a hole":           {entries(4, 100, 5, 122, 7, 125), entries(4, 100, 5, 122, 7, 125)},
		"after the log start": {entries(4, 110, 7, 130), entries(4, 110, 7, 130)},
		"beyond the end":      {entries(4, 100, 7, 130, 8, 150, 9, 160), entries(4, 100, 7, 130, 8, 150)},
		"against the batches": {entries(1, 0, 4, 100, 5, 105, 7, 140), entries(1, 0, 4, 100, 7, 130)},
		"too high, below":     {entries(9, 0), entries(4, 100, 7, 130)},
	} {
		if diff := cmp.Diff(c.want, MergeEpochs(c.old, runs, 150)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestTheEmptyBatchIsKafkasLayout(t *testing.T) {
	t.Parallel()
	want := logtest.Batch{Magic: 2, Span: &[2]int64{7, 90}, LeaderEpoch: 3}.Bytes()
	// With no record, the first timestamp is none.
	copy(want[27:], "\xff\xff\xff\xff\xff\xff\xff\xff")
	if got, _, err := emptyBatch(7, 90, -1, 3); err != nil || !cmp.Equal(got, logtest.Seal(want)) {
		t.Errorf("got % x\nwant % x", got, want)
	}
}

func TestAVerdictNeverGoesAgainstTheFiles(t *testing.T) {
	t.Parallel()
	verdicts := GivenOutcomes{}
	for text, valid := range map[string]bool{"Abort": true, "a=b-0@5=commit": true, "": false, "yes": false, "a-0=abort": false} {
		if err := verdicts.Set(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, c := range []struct {
		first     int64
		was, want txn.State
	}{
		{1, txn.Unknown, txn.Aborted}, {5, txn.Unknown, txn.Committed}, {1, txn.Open, txn.Open}, {5, txn.Open, txn.Committed},
		{1, txn.Committed, txn.Committed}, {5, txn.Aborted, txn.Aborted},
	} {
		transaction := &txn.Transaction{State: c.was, FirstOffset: c.first, LostMarker: &txn.LostMarker{}}
		if verdicts.decide(&logdir.Partition{Topic: "a=b"}, transaction); transaction.State != c.want {
			t.Errorf("%+v gives %s", c, transaction.State)
		}
	}
}
