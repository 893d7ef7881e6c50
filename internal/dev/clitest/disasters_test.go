package clitest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kseg/internal/inventory"
)

var (
	disasters    = filepath.Join(root, "testdata", "disasters")
	clusterDisks = filepath.Join(root, "testdata", "cluster")
	inventories  = filepath.Join(root, "testdata", "inventories")
)

// disaster is a line of cases.jsonl. Served has a partition's start, end and number of records.
type disaster struct {
	Name         string
	Acknowledged struct {
		Partitions map[string]struct{ Start, End, Records int64 }
	}
	Starts []struct {
		Served  map[string][]int64
		Leaders map[string]string
	}
}

func (d disaster) path() string { return filepath.Join(disasters, d.Name+".tgz") }

func topicAndNumber(r row) string { return r.text("topic") + "-" + r.text("partition") }

func TestWhatRealClustersLostWasForetold(t *testing.T) {
	t.Parallel()
	outcomes := map[string]string{
		"healthy": "safe", "power-cut": "may-lose", "last-leader-empty": "will-lose", "majority-reformatted": "may-lose", "metadata-gone": "will-lose",
		"dynamic-majority-blank": "no-quorum", "snapshots-skewed": "may-lose", "every-replica-damaged": "may-lose",
	}
	for line := range bytes.Lines(read(t, filepath.Join(disasters, "cases.jsonl"))) {
		var d disaster
		check(t, json.Unmarshal(line, &d))
		exit := 1
		if d.Name == "healthy" {
			exit = 0
		}
		same(t, d.Name, column(jsonOf(t, exit, "verdict", "verify", d.path(), "--now", now), "outcome"), []string{outcomes[d.Name]})
		losses := jsonOf(t, exit, "loss", "report", d.path(), "--now", now)
		for _, start := range d.Starts {
			for name, served := range start.Served {
				had := d.Acknowledged.Partitions[name]
				foretells := func(loss row) bool {
					return topicAndNumber(loss) == name && loss.int("firstOffset") <= max(had.Start, served[1])
				}
				if served != nil && (served[1] < had.End || served[2] < had.Records) && !slices.ContainsFunc(losses, foretells) {
					t.Errorf("%s: %s served %v of %v, which was not foretold", d.Name, name, served, had)
				}
			}
		}
		if lines := strings.Count(kseg("report", d.path(), "--width", "80").stdout, "\n"); lines > 48 {
			t.Errorf("the report on %s has %d lines", d.Name, lines)
		}
	}
}

func TestReplicasAndTheirElection(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		disaster, partition string
		want                []string
	}{
		{"power-cut", "orders-0", []string{"1 120 0 true true", "2 112 8 true false", "3 100 20 true false"}},
		{"last-leader-empty", "events-0", []string{"1 0 120 true false", "2 120 0 false true", "3 120 0 false false"}},
		// With min.insync.replicas=2, the node that was shut down cleanly won.
		{"last-leader-empty", "orders-0", []string{"1 0 120 false false", "2 120 0 true true", "3 120 0 false false"}},
	} {
		rows := jsonOf(t, 1, "replica", "verify", filepath.Join(disasters, c.disaster+".tgz"), "--now", now)
		rows = slices.DeleteFunc(rows, func(r row) bool { return topicAndNumber(r) != c.partition })
		same(t, c.disaster+" "+c.partition, slices.Sorted(slices.Values(column(rows, "nodeId logEndOffset lacks electable best"))), c.want)
	}
	// Nothing is at risk in this cluster, but a transaction hangs.
	same(t, "stopped in turn", column(jsonOf(t, 1, "verdict", "verify", clusterDisks, "--now", now), "outcome"), []string{"damaged"})
	one := jsonOf(t, 0, "verdict replica", "verify", filepath.Join(clusterDisks, "node-1"), "--now", now)
	same(t, "one node", column(one, "outcome missingNodes"), []string{"unknown [2,3]"})
	two := jsonOf(t, 1, "verdict", "verify", filepath.Join(clusterDisks, "node-1"), filepath.Join(clusterDisks, "node-2"), "--now", now)
	same(t, "two nodes", column(two, "outcome missingNodes"), []string{"unknown [3]"})
}

func TestUncleanElectionInServerPropertiesLetsEveryReplicaWin(t *testing.T) {
	t.Parallel()
	args := []string{"verify", filepath.Join(disasters, "last-leader-empty.tgz"), "--now", now}
	for _, id := range []string{"1", "2", "3"} {
		file := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte("node.id="+id+"\nunclean.leader.election.enable=true\n"))
		args = append(args, "--server-properties", file)
	}
	rows := slices.DeleteFunc(jsonOf(t, 1, "replica", args...), func(r row) bool { return topicAndNumber(r) != "events-0" })
	same(t, "electable", column(rows, "electable"), []string{"true", "true", "true"})
}

// A real cluster that elected such a replica deleted these offsets from the other too.
func TestAReplicaWithoutItsFirstSegmentIsARisk(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, clusterDisks, t.TempDir())
	first := glob(t, dir, "node-1", "data", "shop.ledger-1", "*.log")[0]
	remove(t, strings.TrimSuffix(first, "log")+"*")
	losses := column(jsonOf(t, 1, "loss", "report", dir, "--now", now), "topic partition code")
	same(t, "losses", losses, []string{"shop.ledger 1 election-truncates", "shop.ledger 1 transaction-hangs", "shop.ledger 1 replica-incomplete", "shop.ledger 0 transaction-hangs"})
}

func takeInventories(t *testing.T, cluster string, nodes int) (files []string) {
	t.Helper()
	dir := t.TempDir()
	for id := 1; id <= nodes; id++ {
		files = append(files, filepath.Join(dir, fmt.Sprint(id)))
		jsonOf(t, 0, "inventory", "inventory", filepath.Join(cluster, fmt.Sprint("node-", id)), "--to", files[id-1], "--now", now)
	}
	return files
}

func TestInventoriesGiveWhatTheDisksGive(t *testing.T) {
	t.Parallel()
	for _, cluster := range append(glob(t, disasters, "*.tgz"), clusterDisks) {
		nodes := 3
		if strings.Contains(cluster, "dynamic") {
			nodes = 4
		}
		files := takeInventories(t, cluster, nodes)
		for _, command := range []string{"verify -o json", "verify -v", "report -o json", "report -o html"} {
			args := append(strings.Fields(command), "--now", now)
			want := kseg(append(args, cluster)...)
			for _, paths := range [][]string{files, append([]string{filepath.Join(cluster, "node-1")}, files[1:]...)} {
				got := kseg(append(args, paths...)...)
				same(t, command+" "+cluster, fmt.Sprint(got.exit, got.stderr, got.stdout), fmt.Sprint(want.exit, want.stderr, want.stdout))
			}
		}
	}
}

func TestVersion1IsStillRead(t *testing.T) {
	t.Parallel()
	const fields = "type topic partition nodeId logEndOffset lacks electable best starts outcome code firstOffset records"
	got := jsonOf(t, 1, "replica forecast verdict summary", append([]string{"verify"}, glob(t, inventories, "*.gz")...)...)
	want := jsonOf(t, 1, "replica forecast verdict summary", "verify", filepath.Join(disasters, "power-cut.tgz"), "--now", now)
	same(t, "rows", column(got, fields), column(want, fields))
	groups := jsonOf(t, 1, "affectedGroup", append([]string{"report"}, glob(t, inventories, "*.gz")...)...)
	same(t, "groups", column(groups, "group offset"), []string{"g0 118", "g1 118", "g2 118"})
}

func gunzipped(t *testing.T, path string) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(read(t, path)))
	check(t, err)
	text, err := io.ReadAll(reader)
	check(t, err)
	return string(text)
}

func TestInventoriesAndReportsHoldNoPayloadOrSecret(t *testing.T) {
	t.Parallel()
	sent := kseg("report", clusterDisks, "-o", "html").stdout + kseg("report", clusterDisks, "-o", "json").stdout
	for _, file := range takeInventories(t, clusterDisks, 3) {
		sent += gunzipped(t, file)
	}
	private := []string{"127.0.0.1", "User:"}
	for _, r := range jsonOf(t, 0, "record", "dump", "-r", clusterDisks, "--topic", "[a-z]*") {
		private = append(private, r.text("key"), r.text("value"))
	}
	same(t, "records were found", len(private) > 100, true)
	leaksOf(clusterSecrets(t)...).refuse(t, result{stdout: sent})
	for _, text := range private {
		if len(text) > 4 && strings.Contains(sent, text) {
			t.Errorf("%q would be sent", text)
		}
	}
}

func TestInventoryRefuses(t *testing.T) {
	t.Parallel()
	node, dir := copyTree(t, filepath.Join(clusterDisks, "node-1"), t.TempDir()), t.TempDir()
	before, sample := contents(t, node), filepath.Join(inventories, "node-1.json.gz")
	text, data := gunzipped(t, sample), read(t, sample)
	file := func(name, content string) string { return write(t, filepath.Join(dir, name), []byte(content)) }
	for want, args := range map[string][]string{
		"already exists":       {"inventory", node, "--to", file("old", "kept")},
		"log directory":        {"inventory", node, "--to", filepath.Join(node, "data", "profiles-0", "new")},
		"different nodes":      {"inventory", clusterDisks, "--to", filepath.Join(dir, "new")},
		"give --to":            {"inventory", node},
		"damaged or cut short": {"verify", file("cut", string(data[:len(data)-20]))},
		"is cut short":         {"verify", file("lines", strings.TrimSuffix(text, `{"type":"end"}`+"\n"))},
		"format version 2":     {"verify", file("newer", strings.Replace(text, `"version":1`, `"version":2`, 1))},
		"out of range":         {"verify", file("wrong", strings.Replace(text, `"severity":"note"`, `"severity":"x"`, 1))},
		"both node 1":          {"report", sample, sample},
		"does not go with":     {"verify", sample, "--topic", "orders"},
	} {
		r := kseg(args...)
		same(t, want, r.exit, 2)
		contains(t, r.stderr, want)
	}
	same(t, "the node", contents(t, node), before)
	same(t, "the old file", string(read(t, filepath.Join(dir, "old"))), "kept")
	same(t, "standard output", kseg("inventory", node, "--to", "-").stdout[:2], "\x1f\x8b")
}

// rewritten changes each of the sample's inventories.
func rewritten(t *testing.T, change func(*inventory.Node, *inventory.Metadata, *inventory.Clients)) (files []string) {
	t.Helper()
	dir := t.TempDir()
	for _, path := range glob(t, inventories, "*.gz") {
		n, err := inventory.Read(path)
		check(t, err)
		state, err := n.Metadata()
		check(t, err)
		clients, err := n.Clients()
		check(t, err)
		change(n, state, clients)
		n.Metadata = func() (*inventory.Metadata, error) { return state, nil }
		n.Clients = func() (*inventory.Clients, error) { return clients, nil }
		data, err := n.Encode()
		check(t, err)
		files = append(files, filepath.Join(dir, filepath.Base(path)))
		check(t, os.WriteFile(files[len(files)-1], data, 0o600))
	}
	return files
}

func TestThePageIsSmallAndNamesStayText(t *testing.T) {
	t.Parallel()
	const name = "<script src=//x>\u202e\x1b"
	files := rewritten(t, func(n *inventory.Node, state *inventory.Metadata, clients *inventory.Clients) {
		for i := range clients.Commits {
			clients.Commits[i].Group = name
		}
		topic := inventory.Topic{Name: name, ID: "big"}
		for number := range int32(50_000) {
			topic.Partitions = append(topic.Partitions, inventory.Assignment{Number: number, Replicas: []int32{1, 2}, ISR: []int32{1, 2}})
			if r := inventory.AbsentReplica(name, number); n.ID < 3 {
				r.TopicID, r.Dir, r.End.Offset = "big", name, int64(n.ID*number)
				n.Replicas = append(n.Replicas, r)
			}
		}
		state.Topics = append(state.Topics, topic)
	})
	page := kseg(append([]string{"report", "-o", "html"}, files...)...).stdout
	contains(t, page, "50,005 that may lose records", "&lt;script", "-49999 <span")
	if found := regexp.MustCompile("<script|<link|<img|url\\(|@import|href=|\u202e|\x1b").FindString(page); found != "" || len(page) > 500_000 {
		t.Errorf("the page has %d bytes, and %q", len(page), found)
	}
}

func TestNodesWithTheSamePathsAreToldApart(t *testing.T) {
	t.Parallel()
	files := rewritten(t, func(n *inventory.Node, _ *inventory.Metadata, _ *inventory.Clients) {
		n.Dirs[0].Path, n.Forecasts[0].Dirs[0] = "/data", "/data"
	})
	same(t, "directories", column(jsonOf(t, 1, "forecast", append([]string{"verify"}, files...)...), "dirs"), []string{`["node-1:/data"]`, `["node-2:/data"]`, `["node-3:/data"]`})
}

func TestTheVerdictComesLastAndSaysWhetherRecordsAreLostYet(t *testing.T) {
	t.Parallel()
	const noLossYet = "The disks show no loss so far"
	// After the power cut, one node has each partition whole.
	table := kseg("verify", filepath.Join(disasters, "power-cut.tgz")).stdout
	_, last, _ := strings.Cut(table, "MAY LOSE RECORDS:")
	contains(t, last, noLossYet)
	same(t, "a forecast after the verdict", strings.Contains(last, "WILL START"), false)
	twoNodes := kseg("report", filepath.Join(disasters, "power-cut.tgz/node-1"), filepath.Join(disasters, "power-cut.tgz/node-3")).stdout
	contains(t, twoNodes, "LOSE RECORDS:")
	same(t, "without a node", strings.Contains(twoNodes, noLossYet), false)
}
