package clitest

import (
	"os"
	"path/filepath"
	"testing"

	"kseg/internal/dev/logtest"
)

func TestTxnWithStartupOnlyFindsWhatIsOpen(t *testing.T) {
	t.Parallel()
	for dir, open := range map[string]int{filepath.Join(corpus, "kafka-4.3"): 1, filepath.Join(corpus, "kafka-4.3-running"): 1, filepath.Join(root, "testdata/cluster"): 6} {
		for kind, fields := range map[string]string{"transaction": "topic partition producerId firstOffset hanging", "txnSummary": "topic partition lastStableOffset logEndOffset"} {
			whole := sortedRows(t, kind, fields, "txn", dir)
			same(t, dir+" "+kind, sortedRows(t, kind, fields, "txn", dir, "--startup-only"), whole)
			same(t, kind+" rows", len(whole) == open || kind != "transaction" && len(whole) > 0, true)
		}
	}
}

func TestStartupOnlyFindsLogsThatDisagreeAndRepairsThem(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]string{"metadata-backup": "producer-ids-reused", "coordinator-tail": "coordinator-behind", "rsync-while-running": "commit-beyond-end"} {
		node, plan := crashed(t, name), filepath.Join(t.TempDir(), "plan")
		contains(t, kseg("verify", node, "--startup-only", "--now", now).stdout, code)
		kseg("repair", node, "--startup-only", "--to", plan)
		jsonOf(t, 0, "", "apply", plan)
		jsonOf(t, 0, "", "verify", node, "--startup-only", "--now", now)
	}
}

func TestRepairWithStartupOnlyLeavesFlushedSegmentsAndSaysSo(t *testing.T) {
	t.Parallel()
	data := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data"))
	edit(t, logtest.Path(filepath.Join(data, "orders-0"), 0, ".log"), zeroed(4096, 4096))
	check(t, os.Truncate(logtest.Path(filepath.Join(data, "orders-0"), 250, ".log"), 9000))
	r := kseg("repair", data, "--dry-run", "--startup-only")
	contains(t, r.stdout, "00000000000000000250.log", "Not checked: the flushed segments")
	same(t, "losses", len(jsonOf(t, 1, "finding", "repair", data, "--dry-run", "--startup-only")), 1)
}
