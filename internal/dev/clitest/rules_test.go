package clitest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// replaceInBatches changes bytes inside a log's batches for as many others, and gives each batch its new CRC.
func replaceInBatches(t *testing.T, path, old, replacement string) {
	t.Helper()
	const crcAt, attributesAt = 17, 21
	edit(t, path, func(log []byte) []byte {
		if !bytes.Contains(log, []byte(old)) {
			t.Fatalf("%q is not in %s", old, path)
		}
		log = bytes.ReplaceAll(log, []byte(old), []byte(replacement))
		for rest := log; len(rest) > 0; {
			size := format.ParseFrame(rest).Size
			binary.BigEndian.PutUint32(rest[crcAt:], crc32.Checksum(rest[attributesAt:size], crc32.MakeTable(crc32.Castagnoli)))
			rest = rest[size:]
		}
		return log
	})
}

func copyOfTieredNode(t *testing.T) string {
	t.Helper()
	return copyTree(t, filepath.Join(root, "testdata/tiered/data"), filepath.Join(t.TempDir(), "data"))
}

// applyRepair plans the repair of a log directory, and carries it out.
func applyRepair(t *testing.T, data string) {
	t.Helper()
	if r := kseg("repair", data, "--to", filepath.Join(data, "../plan")); r.exit > 1 {
		t.Fatalf("%v", r)
	}
	if r := shell(t, filepath.Dir(data), "sh plan/apply.sh"); r.exit != 0 {
		t.Fatalf("%v", r)
	}
}

// Kafka's ConfigDef reads a boolean with equalsIgnoreCase.
func TestVerifyAndRepairAgreeThatATopicIsTieredInAnyCase(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"true", "tRUE"} {
		data := copyOfTieredNode(t)
		const setting = "remote.storage.enable\x05"
		replaceInBatches(t, logtest.Path(filepath.Join(data, "__cluster_metadata-0"), 0, ".log"), setting+"true", setting+value)
		epochs := filepath.Join(data, "sensor.readings-0/leader-epoch-checkpoint")
		want := read(t, epochs)
		remove(t, epochs)

		same(t, value+": verify", errorCodes(kseg("verify", data, "-o", "json").rows(t, "finding")), []string{"remote-epochs-missing"})
		applyRepair(t, data)
		same(t, value+": the epochs after the repair", string(read(t, epochs)), string(want))
		same(t, value+": verify after the repair", kseg("verify", data).exit, 0)
	}
}

// A broker deletes the remote segments of the epochs that its leader-epoch-checkpoint lacks.
func TestRepairKeepsTheEpochsBelowATieredLogWhoseFirstSegmentIsSetAside(t *testing.T) {
	t.Parallel()
	data := copyOfTieredNode(t)
	want := map[string][]byte{}
	for _, epochs := range glob(t, data, "[a-z]*", "leader-epoch-checkpoint") {
		if logs := glob(t, filepath.Dir(epochs), "*.log"); len(logs) > 1 {
			want[epochs] = read(t, epochs)
			write(t, logs[0], nil)
		}
	}
	same(t, "some partition has two local segments", len(want) > 0, true)
	if r := kseg("repair", data, "--dry-run"); strings.Contains(r.stdout, "leader-epoch-checkpoint") {
		t.Errorf("the plan touches the epochs: %v", r)
	}
	applyRepair(t, data)
	for epochs, before := range want {
		same(t, epochs, string(read(t, epochs)), string(before))
	}
}

func TestRepairLowersTheHighWatermarkToTheLogsEndAndNoFurther(t *testing.T) {
	t.Parallel()
	data := copyOf(t, "kafka-4.3")
	path := filepath.Join(data, "replication-offset-checkpoint")
	entries := func() []string { return slices.Sorted(strings.Lines(string(read(t, path)))) }
	want := entries()
	// The broker left orders-1 at offset 40.
	edit(t, path, func(b []byte) []byte { return bytes.Replace(b, []byte("orders 1 40\n"), []byte("orders 1 41\n"), 1) })
	applyRepair(t, data)
	same(t, "the high watermarks", entries(), want)
}
