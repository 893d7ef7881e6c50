package clitest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/logtest"
)

func TestAFormattedLogDirWithNoPartitionIsSound(t *testing.T) {
	t.Parallel()
	node := filepath.Join(root, "testdata", "cases", "empty-second-disk")
	same(t, "ok", column(jsonOf(t, 0, "summary", "verify", filepath.Join(node, "data"), filepath.Join(node, "data2"), "--now", now), "ok partitions"), []string{"true 2"})
	contains(t, kseg("find", "--offset", "0", filepath.Join(node, "data2")).String(), "exit 2", "no partition yet")
}

func TestAFolderOfOddlyNamedLogsIsNotPassedOver(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"kafka-07", filepath.Join("kafka-07", "t-0")} {
		contains(t, kseg("verify", filepath.Join(root, "testdata", "cases", path)).String(), "exit 2", "Kafka 0.7")
	}
	dir, batches := t.TempDir(), buckettest.History{}.Batches(0, 3)
	check(t, logtest.WriteBatches(filepath.Join(dir, "orders-0"), 0, batches...))
	write(t, logtest.Path(filepath.Join(dir, "orders-1"), 0, ".log.bak"), batches[0].Bytes())
	contains(t, strings.Join(column(jsonOf(t, 1, "finding", "verify", dir), "partition code"), ", "), "1 log-missing")
	for _, command := range []string{"dump", "stats"} {
		if r := kseg(command, dir); r.exit == 0 || !strings.Contains(r.stdout+r.stderr, "orders-1") {
			t.Errorf("%v", r)
		}
	}
}

func TestPickingPartitions(t *testing.T) {
	t.Parallel()
	same(t, "picked", column(jsonOf(t, 0, "partition", "stats", tieredData, "--topic", "c*", "--topic", "__t*", "--partition", "1"), "topic partition"),
		[]string{"__transaction_state 1", "clicks 1"})
	same(t, "a part of a node has no forecast", len(jsonOf(t, 0, "forecast", "verify", tieredData, "--topic", "clicks")), 0)
	contains(t, kseg("dump", tieredData, "--topic", "click").String(), "exit 2", "no partition that matches --topic click")
	contains(t, kseg("dump", tieredData, "--topic", "[").String(), "exit 2", "pattern")
	contains(t, kseg("dump", tieredData, "--remote", tieredData).String(), "exit 2", "no remote segments")

	server := tieredServer(t)
	server.PutTree("", tieredBucket)
	jsonOf(t, 0, "", "verify", "s3://logs", "--topic", "clicks", "--partition", "1", "--endpoint-url", server.URL)
	jsonOf(t, 0, "", "stats", filepath.Join(tieredData, "clicks-1"), "--remote", "s3://logs/tiered/prod-a/cl", "--endpoint-url", server.URL)
	listings, objects := server.Requests()
	for _, request := range slices.Concat(listings, objects) {
		if _, below, _ := strings.Cut(request.Prefix+request.Key, "prod-a/"); strings.Count(below, "/") > 1 && !strings.Contains(below, "75A/1/") ||
			below != "" && !strings.HasPrefix(below, "cl") {
			t.Errorf("it asked for %+v", request)
		}
	}
}

func TestPickingKeepsTheInternalLogsThatAnswer(t *testing.T) {
	t.Parallel()
	cluster := filepath.Join(root, "testdata", "cluster")
	for _, c := range []struct{ command, kind, fields string }{
		{"groups", "commit", "topic partition group offset lag"},
		{"txn", "transaction", "topic partition producerId transactionalId hanging"},
	} {
		all := kseg(c.command, cluster, "-o", "json").rows(t, c.kind)
		name := all[0].pick("topic partition")
		picked := kseg(c.command, cluster, "--topic", all[0].text("topic"), "--partition", all[0].text("partition"), "-o", "json").rows(t, c.kind)
		want := slices.DeleteFunc(all, func(r row) bool { return r.pick("topic partition") != name })
		same(t, c.command, column(picked, c.fields), column(want, c.fields))
	}
}
