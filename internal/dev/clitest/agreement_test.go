package clitest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/sidefile"
)

// history is what one producer, with the transactional id "tx", has left on node 1.
type history struct {
	// steps are in order of time. "a 5" is a record of epoch 5 in the topic a, and "a commit 6" a marker.
	// "Ongoing 5 a b" is the coordinator's record. "group 3" commits offset 3 of a, and "group 3 5" does so in a transaction.
	steps string
	// version is the transaction version. In 2, each marker raises the epoch.
	version int
	// replicated gives each partition a second replica, and follower makes that one the leader of a.
	replicated, follower bool
	// apart puts each topic on a node of its own, in node-1 to node-4, with a second replica on the next.
	apart bool
	// nextID is the first producer id that was not handed out, if not 1000. The producer has 7.
	nextID int
	// policy is the cleanup.policy of __consumer_offsets, if not compact.
	policy string
}

var historyTopics = []string{"a", "b", string(schema.Transactions), string(schema.Offsets)}

func encoded(t *testing.T, offset, timestamp int64, r schema.Record) logtest.Batch {
	t.Helper()
	key, value, err := r.Encode()
	check(t, err)
	return logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: offset, Timestamp: timestamp, Key: key, Value: value}}}
}

func (h history) write(t *testing.T) string {
	t.Helper()
	node, logs := t.TempDir(), map[string][]logtest.Batch{}
	for i, step := range strings.Split(h.steps, ",") {
		topic, batch := h.batch(t, strings.Fields(step), logs, logtest.Epoch+int64(i))
		logs[topic] = append(logs[topic], batch)
	}
	ids, err := schema.NewMessage("ProducerIdsRecord", 0, schema.Fields{"brokerId": schema.IntOf(1), "nextProducerId": schema.IntOf(cmp.Or(h.nextID, 1000))}).Encode()
	check(t, err)
	dirOf := func(id int32) string {
		if h.apart {
			return filepath.Join(node, fmt.Sprint("node-", id))
		}
		return node
	}
	records := []kraft.Record{featureLevel("metadata.version", 30), ids}
	for i, topic := range historyTopics {
		replicas, policy := []int32{1}, "compact"
		if h.follower && topic == "a" {
			replicas = []int32{2, 1}
		} else if h.replicated {
			replicas = []int32{1, 2}
		}
		if h.apart {
			replicas = []int32{int32(i + 1), int32((i+1)%len(historyTopics) + 1)}
		}
		if h.policy != "" && topic == string(schema.Offsets) {
			policy = h.policy
		}
		records = append(records, kraft.Topic(topic, i+1), kraft.Partition(i+1, 0, replicas...), kraft.Set(2, topic, "cleanup.policy", policy))
		for _, id := range replicas {
			if h.apart || id == 1 {
				dir := filepath.Join(dirOf(id), topic+"-0")
				check(t, logtest.WriteBatches(dir, 0, logs[topic]...))
				write(t, filepath.Join(dir, sidefile.TopicIDName), sidefile.EncodeTopicID(kafka.UUID(kraft.ID(i+1)).String()))
			}
		}
	}
	for id := int32(1); id == 1 || h.apart && int(id) <= len(historyTopics); id++ {
		check(t, logtest.WriteBatches(filepath.Join(dirOf(id), "__cluster_metadata-0"), 0, kraft.Batches(0, records...)...))
		write(t, filepath.Join(dirOf(id), "__cluster_metadata-0", "quorum-state"), []byte(`{"leaderId":1,"leaderEpoch":0,"votedId":-1,"appliedOffset":0,"clusterId":"","currentVoters":[{"voterId":1}],"data_version":0}`))
		write(t, filepath.Join(dirOf(id), sidefile.MetaName), fmt.Appendf(nil, "version=1\nnode.id=%d\ncluster.id=6MrvfKtBQ2iZFPSwu9vtpg\n", id))
	}
	return node
}

func (h history) batch(t *testing.T, words []string, logs map[string][]logtest.Batch, timestamp int64) (topic string, b logtest.Batch) {
	t.Helper()
	number := func(at int) (n int16) {
		_, err := fmt.Sscan(words[at], &n)
		check(t, err)
		return n
	}
	status := slices.Index([]string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"}, words[0])
	switch topic = words[0]; {
	case topic == "garbage":
		topic = words[1]
		b = logtest.Batch{Magic: 2, Records: []logtest.Record{{Offset: int64(len(logs[topic])), Timestamp: timestamp, Key: []byte{0, 0, 9}, Value: []byte{0, 0}}}}
	case status >= 0:
		topic = string(schema.Transactions)
		partitions := schema.ArrayOf(words[2:], func(name string) schema.Value {
			return schema.StructOf(schema.Fields{"topic": schema.StringOf(name), "partitionIds": schema.ArrayOf([]int32{0}, schema.IntOf)})
		})
		b = encoded(t, int64(len(logs[topic])), timestamp, schema.Record{
			Key: schema.NewMessage("TransactionLogKey", 0, schema.Fields{"transactionalId": schema.StringOf("tx")}),
			Value: schema.NewMessage("TransactionLogValue", 1, schema.Fields{
				"producerId": schema.IntOf(7), "producerEpoch": schema.IntOf(number(1)), "transactionStatus": schema.IntOf(status), "transactionPartitions": partitions,
				"transactionLastUpdateTimestampMs": schema.IntOf(timestamp), "clientTransactionVersion": schema.IntOf(h.version),
			}),
		})
	case topic == "group":
		topic = string(schema.Offsets)
		b = encoded(t, int64(len(logs[topic])), timestamp, schema.Record{
			Key:   schema.NewMessage("OffsetCommitKey", 0, schema.Fields{"group": schema.StringOf("g"), "topic": schema.StringOf("a")}),
			Value: schema.NewMessage("OffsetCommitValue", 3, schema.Fields{"offset": schema.IntOf(number(1))}),
		})
		if len(words) > 2 {
			b.Producer, b.Transactional = &logtest.Producer{ID: 7, Epoch: number(2)}, true
		}
	case len(words) == 3:
		kind := map[string]format.ControlType{"commit": format.Commit, "abort": format.Abort}[words[1]]
		b = logtest.Marker(int64(len(logs[topic])), timestamp, logtest.Producer{ID: 7, Epoch: number(2)}, kind)
	default:
		b = inTransaction(logtest.Producer{ID: 7, Epoch: number(1)}, int64(len(logs[topic])))
		b.Records[0].Timestamp = timestamp
	}
	return topic, b
}

// problems lists the errors and warnings.
func problems(t *testing.T, args ...string) (found []string) {
	t.Helper()
	for _, f := range kseg(append(args, "-o", "json")...).rows(t, "finding") {
		if f.text("severity") != "note" {
			found = append(found, f.pick("severity code topic"))
		}
	}
	slices.Sort(found)
	return found
}

func TestLogsThatDisagree(t *testing.T) {
	t.Parallel()
	const behind, missing, hangs = "error coordinator-behind __transaction_state", "error marker-missing a", "error transaction-hangs a"
	const both, first = "Ongoing 5 a b, a 5, b 5", "Ongoing 5 a b, a 5, b 5, PrepareCommit 5 a b, a commit 5, b commit 5, CompleteCommit 5"
	for _, c := range []struct {
		name string
		history
		want []string
		// committed counts the records of a that a read_committed consumer gets after the repair. It is -1 if the user must decide.
		committed int
		// abort says that txn offers it.
		abort bool
	}{
		{name: "in flight", history: history{steps: both, version: 2}},
		{name: "between two markers", history: history{steps: both + ", PrepareCommit 6 a b, b commit 6", version: 2}},
		{name: "v1, in flight", history: history{steps: first + ", " + both}, committed: 1},
		{name: "v1, between two markers", history: history{steps: both + ", PrepareCommit 5 a b, b commit 5"}},
		{name: "v1, being fenced", history: history{steps: both + ", PrepareAbort 6 a b"}},

		{"marker lost", history{steps: both + ", PrepareCommit 6 a b, b commit 6, CompleteCommit 6", version: 2}, wanting(missing), 1, false},
		{"marker lost, and the next has begun", history{steps: both + ", PrepareCommit 6 a b, b commit 6, CompleteCommit 6, Ongoing 6 a", version: 2}, wanting(missing), 1, false},
		{"abort lost", history{steps: "Ongoing 5 a, a 5, PrepareAbort 6 a, CompleteAbort 6", version: 2}, wanting(missing), 0, true},
		{"v1, marker lost", history{steps: first + ", " + both + ", PrepareCommit 5 a b, b commit 5, CompleteCommit 5, Ongoing 5 a"}, wanting(missing), 2, false},

		{"decision lost", history{steps: both + ", b commit 6, b 6, b commit 7", version: 2}, wanting(behind, missing), 1, false},
		{"v1, decision lost", history{steps: both + ", b commit 5"}, wanting(behind, missing), 1, false},
		{"only epochs lost", history{steps: "Ongoing 5 a, a 5, a commit 6, a 6, a commit 7", version: 2}, wanting(behind), 2, false},
		{"completion lost", history{steps: "Ongoing 5 a, a 5, PrepareCommit 6 a, a commit 6, a 6", version: 2}, wanting(behind, hangs), 1, false},
		{"v1, completion lost", history{steps: "Ongoing 5 a, a 5, PrepareCommit 5 a, a commit 5, a 5"}, wanting(behind, hangs), 1, false},
		{"outcome lost", history{steps: "Ongoing 5 a, a 5, b 6, b commit 7", version: 2}, wanting(behind, hangs), -1, false},
		{"the next epoch's marker is another's", history{steps: "Ongoing 5 a, a 5, b 6, b commit 6", version: 2}, wanting(behind, hangs), -1, false},

		{"partition not added", history{steps: "Ongoing 5 b, b 5, a 5", version: 2}, wanting(hangs), 0, true},
		{"v1, write after the marker", history{steps: first + ", a 5"}, wanting(hangs), 1, true},
		{"unknown producer", history{steps: "a 5"}, wanting(hangs), 0, true},

		{"commit at the end", history{steps: first + ", group 2"}, nil, 1, false},
		{"commit beyond the end", history{steps: first + ", group 3"}, wanting("error commit-beyond-end a"), 1, false},
		{"commit that is about to count", history{steps: "Ongoing 5 __consumer_offsets, group 3 5, PrepareCommit 6 __consumer_offsets", version: 2}, wanting("error commit-beyond-end a"), 0, false},
	} {
		// repair takes the node or the nodes in dir, and checks what a consumer then gets.
		repair := func(t *testing.T, dir string) {
			t.Helper()
			plan := filepath.Join(t.TempDir(), "plan")
			args, committed := []string{"repair", dir, "--to", plan}, c.committed
			if committed < 0 {
				contains(t, kseg(args...).stderr, "--lost-marker a-0@0=abort or =commit")
				args, committed = append(args, "--lost-marker", "commit"), 1
			}
			r := kseg(args...)
			if _, err := os.Stat(plan); r.exit == 2 || (err == nil) != (c.want != nil) {
				t.Fatal(r)
			} else if err == nil {
				jsonOf(t, 0, "", "apply", plan)
				same(t, "verify after the repair", problems(t, "verify", dir), nil)
			}
			same(t, "committed", len(jsonOf(t, 0, "record", "dump", "-r", "--committed", dir, "--topic", "a")), committed)
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			node := c.write(t)
			same(t, "verify", problems(t, "verify", node), c.want)
			same(t, "abort offered", strings.Contains(kseg("txn", filepath.Join(node, "a-0")).stdout, "abort --topic"), c.abort)
			repair(t, node)
		})
		t.Run(c.name+", on four nodes", func(t *testing.T) {
			t.Parallel()
			h := c.history
			h.apart = true
			nodes := h.write(t)
			same(t, "verify", problems(t, "verify", nodes), c.want)
			files := takeInventories(t, nodes, len(historyTopics))
			same(t, "inventories", kseg(append([]string{"verify", "--now", now}, files...)...).stdout, kseg("verify", "--now", now, nodes).stdout)
			repair(t, nodes)
		})
	}
}

func TestProducerIDsOfAnotherNodeAreNotHandedOutAgain(t *testing.T) {
	t.Parallel()
	h := history{steps: "Ongoing 5 a, a 5", version: 2, apart: true, nextID: 7}
	same(t, "the next is the producer's", problems(t, "verify", h.write(t)), wanting("error producer-ids-reused __cluster_metadata"))
	h.nextID = 8
	same(t, "the next is free", problems(t, "verify", h.write(t)), nil)
}

func TestAnOutcomeThatAnInventoryLeavesOutIsNotGuessed(t *testing.T) {
	t.Parallel()
	for later, want := range map[int]string{200: "was committed, but this log has lost the marker", 5000: "It may have committed"} {
		steps := []string{"Ongoing 5 a b, a 5, b 5, PrepareCommit 6 a b, b commit 6, CompleteCommit 6"}
		for epoch := 6; epoch < 6+later; epoch++ {
			steps = append(steps, fmt.Sprintf("Ongoing %d b, b %[1]d, PrepareAbort %d b, b abort %[2]d, CompleteAbort %[2]d", epoch, epoch+1))
		}
		files := takeInventories(t, history{steps: strings.Join(steps, ","), version: 2, apart: true}.write(t), len(historyTopics))
		contains(t, kseg(append([]string{"verify", "-o", "json"}, files...)...).stdout, want)
		for _, file := range files {
			same(t, "the inventory is small", len(read(t, file)) < 100_000, true)
		}
	}
}

func TestAMarkerThatAnotherReplicaHasIsNotMissing(t *testing.T) {
	t.Parallel()
	nodes := history{steps: "Ongoing 5 a, a 5, a 5, PrepareCommit 6 a, a commit 6, CompleteCommit 6, Ongoing 6 a, a 6, a 6", version: 2, apart: true}.write(t)
	// The best replica has lost the marker, and the other two records.
	for node, offsets := range map[string][]int64{"node-1": {2}, "node-2": {1, 3}} {
		dir := filepath.Join(nodes, node, "a-0")
		for _, batch := range jsonOf(t, 0, "batch", "dump", dir) {
			if slices.Contains(offsets, batch.int("baseOffset")) {
				edit(t, logtest.Path(dir, 0, ".log"), func(b []byte) []byte { b[batch.int("position")+30]++; return b })
			}
		}
	}
	found := strings.Join(problems(t, "verify", nodes), ",")
	if contains(t, found, "replica-incomplete"); strings.Contains(found, "marker-missing") || strings.Contains(found, "hangs") {
		t.Error(found)
	}
}

func TestRunningNodesDisagreeOnlyOnATransactionPastItsTimeout(t *testing.T) {
	t.Parallel()
	nodes := history{steps: "Ongoing 5 a, a 5, PrepareCommit 6 a, CompleteCommit 6, group 9", version: 2, apart: true}.write(t)
	for after, want := range map[time.Duration][]string{time.Second: nil, time.Hour: wanting("error marker-missing a")} {
		args := append([]string{"verify"}, takeInventories(t, nodes, len(historyTopics))...)
		for _, file := range args[1:] {
			n, err := inventory.Read(file)
			check(t, err)
			n.Running, n.TakenAt = true, logtest.Epoch+after.Milliseconds()
			data, err := n.Encode()
			check(t, err)
			write(t, file, data)
		}
		same(t, "after "+after.String(), problems(t, args...), want)
		contains(t, kseg(args...).stdout, "Not checked: whether the logs agree")
	}
}

func TestNothingIsAppendedWhereThatCannotHelpOrIsNotSafe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		history
		want []string
	}{
		{history{steps: "a 5, group 9", follower: true}, nil},
		{history{steps: "a 5", replicated: true}, wanting("error transaction-hangs a")},
		{history{steps: "Ongoing 5 a, a 5, PrepareCommit 6 a, CompleteCommit 6", version: 2, replicated: true}, wanting("error marker-missing a")},
		{history{steps: "Ongoing 5 a, a 9", version: 2, replicated: true}, wanting("error coordinator-behind __transaction_state")},
		{history{steps: "Ongoing 5 a b, b 9", version: 2, follower: true}, wanting("error coordinator-behind __transaction_state")},
		{history{steps: "group 9", replicated: true}, wanting("warning commit-beyond-end a")},
		{history{steps: "garbage __transaction_state"}, wanting("error coordinator-cannot-load __transaction_state")},
		{history{steps: "garbage __consumer_offsets"}, wanting("error coordinator-cannot-load __consumer_offsets")},
		{history{steps: "group 0", policy: "delete"}, wanting("warning not-compacted __consumer_offsets")},
		{history{steps: "group 0", policy: "compact,delete"}, wanting("warning not-compacted __consumer_offsets")},
	} {
		node := c.write(t)
		same(t, "verify of "+c.steps, problems(t, "verify", node), c.want)
		same(t, "steps for "+c.steps, len(kseg("repair", node, "--dry-run", "-o", "json").rows(t, "step")), 0)
	}
}

func TestAHangingTransactionOfAClusterIsOneThatKafkaFinds(t *testing.T) {
	t.Parallel()
	// find-hanging gave the offsets.
	found := column(jsonOf(t, 1, "finding", "verify", "--now", now, filepath.Join(root, "testdata/cluster")), "severity code topic partition firstOffset")
	same(t, "warnings", slices.DeleteFunc(found, func(f string) bool { return strings.HasPrefix(f, "note") }), wanting("error transaction-hangs shop.ledger 0 5", "error transaction-hangs shop.ledger 1 45"))
	affected := jsonOf(t, 1, "affectedTransaction", "report", clusterDisks, "--now", now)
	same(t, "in the report", slices.Sorted(slices.Values(column(affected, "partition firstOffset"))), wanting("0 5", "1 45"))
}

func TestAMarkerFollowsTheLastBatchAndNotTheZeros(t *testing.T) {
	t.Parallel()
	node := history{steps: "Ongoing 5 a, a 5, PrepareCommit 6 a, CompleteCommit 6", version: 2}.write(t)
	edit(t, logtest.Path(filepath.Join(node, "a-0"), 0, ".log"), func(b []byte) []byte { return append(b, make([]byte, 78)...) })
	repaired(t, 0, node)
	same(t, "committed", len(jsonOf(t, 0, "record", "dump", "-r", "--committed", filepath.Join(node, "a-0"))), 1)
}

func TestAMetadataLogFromABackupSkipsTheProducerIDsInUse(t *testing.T) {
	t.Parallel()
	node := crashed(t, "metadata-backup")
	same(t, "verify", problems(t, "verify", node), wanting("error producer-ids-reused __cluster_metadata"))
	repaired(t, 0, node)
	dumped := kseg("dump", "-r", filepath.Join(node, "d1/__cluster_metadata-0")).stdout
	same(t, "an id from the time in microseconds", regexp.MustCompile(`nextProducerId=\d{13}000\b`).MatchString(dumped), true)
}

func TestACoordinatorThatHasLostItsTailIsPutAheadOfItsPartitions(t *testing.T) {
	t.Parallel()
	node := crashed(t, "coordinator-tail")
	// The broker's last stable offsets stayed at these, and its partitions had the epoch 124.
	same(t, "findings", column(repaired(t, 1, node), "code topic firstOffset"), []string{
		"transaction-hangs ledger 481", "transaction-hangs pay 438", "records-lost __transaction_state 623", "coordinator-behind __transaction_state null",
	})
	contains(t, kseg("dump", "-r", filepath.Join(node, "d2/__transaction_state-0")).stdout, "tx-1 Empty producer=2 epoch=125")
}

func TestACopyOfABusyBrokerNamesWhatItsGroupsHadRead(t *testing.T) {
	t.Parallel()
	node := crashed(t, "rsync-while-running")
	lost := strings.Join(column(repaired(t, 1, node), "code topic partition firstOffset lastOffset"), "\n")
	contains(t, lost, "records-lost orders 0 166 451", "records-lost orders 1 158 354")
	contains(t, kseg("groups", node, "--group", "g-classic", "--reset-file").stdout, "orders,0,166", "orders,1,158")
}
