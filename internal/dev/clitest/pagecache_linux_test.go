package clitest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/internal/dev/cachetest"
	"kseg/internal/dev/logtest"
)

func TestEveryCommandLeavesThePageCacheAsItWas(t *testing.T) {
	t.Parallel()
	const segmentSize, tail = 3 << 20, 1 << 20
	dir := filepath.Join(t.TempDir(), "orders-0")
	orders, active := &logtest.Orders{PerBatch: 70}, int64(0)
	for range 3 {
		active = orders.Next
		if err := logtest.WriteOrders(dir, orders, segmentSize); err != nil {
			t.Fatal(err)
		}
	}
	// A running broker's last index is sparse, and it has that index's entries and the log's tail cached.
	log, index := logtest.Path(dir, active, ".log"), logtest.Path(dir, active, ".index")
	if err := os.Truncate(index, 10<<20); err != nil {
		t.Fatal(err)
	}
	cached := func() []byte {
		pages, err := cachetest.Cached(dir)
		if err != nil {
			t.Fatal(err)
		}
		return pages
	}
	for _, command := range []string{
		"verify DIR", "verify --startup-only DIR", "stats DIR", "stats --by key DIR", "txn DIR", "dump DIR", "dump -r -n 5000 DIR", "dump -r --tail 3 DIR",
		"dump --latest DIR", "find --offset 20000 DIR", "salvage --dry-run DIR", "dump-log --files " + log,
	} {
		if err := cachetest.Drop(dir); err != nil {
			t.Fatal(err)
		}
		if bytes.IndexByte(cached(), 1) >= 0 {
			t.Skip("the temporary directory is in memory")
		}
		if err := cachetest.Load(log, segmentSize-tail, tail); err != nil {
			t.Fatal(err)
		}
		if err := cachetest.Load(index, 0, 1); err != nil {
			t.Fatal(err)
		}
		before := cached()
		if r := kseg(strings.Fields(strings.ReplaceAll(command, "DIR", dir))...); r.exit != 0 {
			t.Fatal(r)
		}
		added, dropped := 0, 0
		for page, after := range cached() {
			added, dropped = added+int(after&^before[page]), dropped+int(before[page]&^after)
		}
		if dropped > 0 || added*os.Getpagesize() > 3*segmentSize/20 {
			t.Errorf("%s added %d pages, and dropped %d", command, added, dropped)
		}
	}
}
