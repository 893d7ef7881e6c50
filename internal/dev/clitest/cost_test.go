//go:build !race

package clitest

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"kseg/cmd"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

func commandLine(command, log string) []string {
	return strings.Fields("kseg " + strings.ReplaceAll(command, "LOG", log))
}

func TestNothingIsAllocatedForARecord(t *testing.T) {
	for codec := format.None; codec <= format.Zstd; codec++ {
		var logs [2]string
		var records [2]int64
		for i, size := range []int64{256 << 10, 2 << 20} {
			orders, dir := &logtest.Orders{Codec: codec, PerBatch: 10}, t.TempDir()
			check(t, logtest.WriteOrders(dir, orders, size))
			logs[i], records[i] = logtest.Path(dir, 0, ".log"), orders.Next
		}
		for _, command := range []string{
			"verify LOG", "dump LOG", "dump -r LOG", "dump -r --batches -o json LOG", "dump --key none LOG", "dump-log --print-data-log --files LOG",
			"stats LOG", "txn --producers LOG", "diff LOG LOG", "salvage --dry-run LOG",
			"dump -r -o csv --key-format hex --value-format base64 LOG",
		} {
			var allocations [2]int64
			for i, log := range logs {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				same(t, command, cmd.Run(t.Context(), commandLine(command, log), cmd.Streams{Out: io.Discard, Err: io.Discard}), 0)
				runtime.ReadMemStats(&after)
				allocations[i] = int64(after.Mallocs - before.Mallocs)
			}
			// Buffers grow for a while, and each span has a channel. One allocation a batch would be 0.1.
			if each := float64(allocations[1]-allocations[0]) / float64(records[1]-records[0]); each > 0.05 {
				t.Errorf("%s, %v: %.3f allocations a record", command, codec, each)
			}
		}
	}
}

func TestLookUpsDoNotReadTheLog(t *testing.T) {
	bytesRead := func() int64 {
		counters, err := os.ReadFile("/proc/self/io")
		if err != nil {
			t.Skip("this system does not count the bytes that a process reads")
		}
		n, err := strconv.ParseInt(string(regexp.MustCompile(`rchar: (\d+)`).FindSubmatch(counters)[1]), 10, 64)
		check(t, err)
		return n
	}
	dir, orders := filepath.Join(t.TempDir(), "orders-0"), &logtest.Orders{PerBatch: 70}
	check(t, logtest.WriteOrders(dir, orders, 24<<20))
	check(t, logtest.WriteOrders(dir, orders, 24<<20))
	within := func(most int64, command, want string) {
		before := bytesRead()
		rows := jsonOf(t, 0, "location record", commandLine(command, dir)[1:]...)
		if read := bytesRead() - before; read > most || rows[0].text("offset") != want {
			t.Errorf("%s: read %d bytes, for offset %s", command, read, rows[0]["offset"])
		}
	}
	last := strconv.FormatInt(orders.Next-1, 10)
	within(1<<20, "find --offset 150000 LOG", "150000")
	within(1<<20, "find --time 1790000150000 LOG", "150000")
	within(2<<20, "dump -r --from-offset 150000 --to-offset 150001 --jobs 2 LOG", "150000")
	within(2<<20, "dump -r --from-time 1790000150000 -n 1 --jobs 2 LOG", "150000")
	within(1<<20, "dump -r --tail 1 LOG", last)
	remove(t, dir, "*index")
	within(20<<20, "dump -r --tail 1 LOG", last)
}

// JSON spells a control byte in six bytes, and a table in four.
func TestALargeValueIsWrittenAsItIsRendered(t *testing.T) {
	const size = 12 << 20
	dir, batch := filepath.Join(t.TempDir(), "t-0"), logtest.Simple(2, 0, strings.Repeat("\x01", size))
	batch.Codec = format.Zstd
	check(t, logtest.WriteBatches(dir, 0, batch))
	for command, least := range map[string]int64{
		"dump -r -o json": 6, "dump -r -o json --tail 1": 6, "dump -r --width 0": 4, "dump -r --width 0 --value-format hex": 2, "dump -o csv": 1,
		"dump -f %s": 1, "dump -o json --where .value": 6, "dump -r": 0, "explain --offset 0 -o json": 8, "find --offset 0 --width 0": 4,
	} {
		checkAllocation(t, command, dir, size, least)
	}
}

func TestLargeHeadersAreWrittenAsTheyAreRenderedOrRefused(t *testing.T) {
	const size = 12 << 20
	dir, batch := filepath.Join(t.TempDir(), "t-0"), logtest.Simple(2, 0, "["+strings.Repeat("0,", 1_000_000)+"7]")
	batch.Records[0].Headers = []logtest.Header{{Key: `"`, Value: []byte{0xff}}, {Key: "h", Value: []byte(strings.Repeat("\x01", size))}}
	batch.Codec = format.Zstd
	check(t, logtest.WriteBatches(dir, 0, batch))
	for command, least := range map[string]int64{
		"dump -r -o json": 6, "dump -r": 0, "dump -r --width 0": 4, "dump --fields headers": 6, "dump --fields headers.1": 6, "dump --fields headers.1.value": 1,
	} {
		checkAllocation(t, command, dir, size, least)
	}
	same(t, "parts", kseg("dump", dir, "--fields", "headers.0,headers.0.key,headers.0.value,headers.0.valueEncoding,headers.2").stdout,
		"headers.0,headers.0.key,headers.0.value,headers.0.valueEncoding,headers.2\r\n"+
			`"{""key"":""\"""",""value"":""/w=="",""valueEncoding"":""base64""}","""",/w==,base64,`+"\r\n")
	for expression, exit := range map[string]int{".headers": 2, ".value | length > 0": 2, "length > 0": 2, ".value[1000000] == 7": 0} {
		result := kseg("dump", dir, "--where", expression, "--fields", "offset")
		if result.exit != exit || strings.Contains(result.stderr, "over a million parts") != (exit == 2) {
			t.Errorf("--where %s: %v", expression, result)
		}
	}
}

// checkAllocation wants a command to write least times size, and to allocate little more than twice size.
func checkAllocation(t *testing.T, command, dir string, size uint64, least int64) {
	t.Helper()
	var written counter
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	same(t, command, cmd.Run(t.Context(), commandLine(command+" LOG", dir), cmd.Streams{Out: &written, Err: io.Discard}), 0)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*size+32<<20 || int64(written) < least*int64(size) {
		t.Errorf("%s: allocated %d MiB to write %d", command, allocated>>20, written>>20)
	}
}

func TestLostMarkersCostNoMoreEachWhenThereAreMany(t *testing.T) {
	allocated := func(markers int64) (each [2]uint64) {
		dir := filepath.Join(t.TempDir(), "t-0")
		check(t, logtest.WriteLostAborts(dir, markers))
		for i, c := range []struct {
			command, row string
			want         int64
		}{{"txn --all", `"state":"aborted"`, markers}, {"dump -r --committed", `"type":"record"`, 0}} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			result := kseg(commandLine(c.command+" -o json LOG", dir)[1:]...)
			runtime.ReadMemStats(&after)
			same(t, c.command, int64(strings.Count(result.stdout, c.row)), c.want)
			each[i] = (after.TotalAlloc - before.TotalAlloc) / uint64(markers)
		}
		return each
	}
	if few, many := allocated(1000), allocated(8000); many[0] > 2*few[0] || many[1] > 2*few[1] {
		t.Errorf("each of few takes %d bytes, and each of many %d", few, many)
	}
}

func TestAHugeKRaftSnapshotIsRefusedUnread(t *testing.T) {
	for name, limit := range map[string]string{"bootstrap.checkpoint": "16 MiB", "__cluster_metadata-0/00000000000000000005-0000000001.checkpoint": "2048 MiB"} {
		dir := copyOf(t, "kafka-4.3")
		write(t, filepath.Join(dir, name), nil)
		check(t, os.Truncate(filepath.Join(dir, name), 3<<30))
		result := kseg("verify", dir)
		same(t, "exit code", result.exit, 2)
		contains(t, result.stderr, name+": holds over "+limit)
	}
}

type counter int64

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}
