package clitest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/cmd"
	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
)

// everyRow has commands that, between them, print every field of every row. They run in testdata.
var everyRow = []string{
	"dump -r --batches corpus/kafka-4.3 damaged/wrong-crc ODD", "dump -r --decoder offsets corpus/kafka-4.3/orders-1",
	"dump damaged/snapshot-crc/00000000000000000040.snapshot", "dump PAYMENTS.index PAYMENTS.timeindex PAYMENTS.txnindex",
	"dump -r payloads/data --schemas payloads/data", "verify corpus/kafka-4.3", "salvage --dry-run corpus/kafka-4.3/orders-0",
	"find corpus/kafka-4.3/orders-0 --offset 186 --value-format json", "explain corpus/kafka-4.3/odd.bytes_v1-0 --offset 5",
	"explain corpus/kafka-4.3/codec-zstd-0 --offset 5", "stats corpus/kafka-4.3 --retention-ms 1", "txn corpus/kafka-4.3 --all --producers",
	"diff corpus/diverged-a corpus/diverged-b", "topics ./cluster", "topics ./cluster --history", "cluster ./cluster", "groups ./cluster",
	"find corpus/kafka-4.3/trimmed-0 --offset 120", "find corpus/kafka-4.3/payments-0 --offset 14",
	"explain corpus/every-record-type/__cluster_metadata-0 --offset 20", "dump -r corpus/every-record-type/__cluster_metadata-0",
	"groups ./cluster --history", "txn ./cluster", "stats cluster/node-1 --retention --cleaner", "verify HARMED", "repair HARMED --to PLAN",
	"apply PLAN --dry-run", "verify crashes/retention-after-downtime.tgz --now 2027-01-01",
	"dump --duplicates corpus/kafka-4.3", "dump -r KEYS --schemas KEYS", "stats KEYS --by key --schemas KEYS", "stats KEYS --by key", "stats KEYS --by producer",
	"stats KEYS --by topic", "stats KEYS --by node", "stats KEYS --compression", "stats corpus/kafka-4.3 --reclaimable",
	"verify ./cluster", "report disasters/snapshots-skewed.tgz", "inventory cluster/node-1 --to NEW",
	"repair inventories/node-1.json.gz inventories/node-2.json.gz inventories/node-3.json.gz --dry-run",
}

// printedFields lists the fields that everyRow prints, as TYPE.FIELD.
func printedFields(t *testing.T) []string {
	t.Helper()
	odd, testdata := t.TempDir(), filepath.Join(root, "testdata")
	marker := logtest.Marker(0, logtest.Epoch, logtest.Producer{ID: 1}, format.ControlType(99))
	check(t, logtest.WriteBatches(odd, 0, marker))
	edit(t, logtest.Path(odd, 0, ".log"), func(b []byte) []byte { b[len(b)-2]++; return b })

	harmed := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data"))
	remove(t, harmed, "orders-0", "partition.metadata")

	keys := windowedKeys(t)
	printed := map[string]bool{}
	for _, command := range everyRow {
		args := strings.Fields(strings.ReplaceAll(command, "PAYMENTS", "corpus/kafka-4.3/payments-0/00000000000000000005"))
		for i, arg := range args {
			if made, isMade := map[string]string{"ODD": odd, "HARMED": harmed, "KEYS": keys, "NEW": filepath.Join(t.TempDir(), "new"), "PLAN": harmed + "-plan"}[arg]; isMade {
				args[i] = made
			} else if strings.Contains(arg, "/") {
				args[i] = filepath.Join(testdata, arg)
			}
		}
		for line := range strings.Lines(kseg(append(args, "-o", "json")...).stdout) {
			r := parse[row](t, []byte(line))
			for name := range r {
				printed[r.text("type")+"."+name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(printed))
}

// testdata/released.txt has what commit dfbf6c6 offered. Lines may be added to it, and never taken away.
func TestWhatWasReleasedStays(t *testing.T) {
	t.Parallel()
	fields := printedFields(t)
	has := map[string]func(owner, name string) bool{
		"fields": func(kind, name string) bool { return slices.Contains(fields, kind+"."+name) },
		"codes":  func(_, code string) bool { return slices.Contains(finding.Codes(), finding.Code(code)) },
		"flags": func(name, spellings string) bool {
			command, _, err := cmd.Root().Find([]string{name})
			check(t, err)
			short, long, _ := strings.Cut(spellings, "--")
			flag := command.Flags().Lookup(long)
			return command.Name() == name && flag != nil && (short == "" || short == "-"+flag.Shorthand+"/")
		},
	}
	for line := range strings.Lines(string(read(t, filepath.Join(root, "internal/dev/clitest/testdata/released.txt")))) {
		words := strings.Fields(line)
		for _, name := range words[2:] {
			if !has[words[0]](words[1], name) {
				t.Errorf("the %s of %s no longer have %s", words[0], words[1], name)
			}
		}
	}
}
