package metadata

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/cluster"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// disks is a directory of nodes, each with a metadata log.
type disks struct {
	*testing.T
	root string
	// found lists the codes of the last read's findings.
	found []string
}

func newDisks(t *testing.T) *disks {
	t.Helper()
	t.Parallel()
	return &disks{T: t, root: t.TempDir()}
}

func (d *disks) check(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

func (d *disks) dir(node int) string {
	dir := filepath.Join(d.root, fmt.Sprint(node), "__cluster_metadata-0")
	d.check(os.MkdirAll(dir, 0o755))
	d.check(os.WriteFile(filepath.Join(dir, "..", "meta.properties"), fmt.Appendf(nil, "version=1\ncluster.id=c\nnode.id=%d", node), 0o644))
	return dir
}

func (d *disks) log(node int, base int64, records ...kraft.Record) {
	d.check(logtest.WriteBatches(d.dir(node), base, kraft.Batches(base, records...)...))
}

func (d *disks) snapshot(node int, end int64, records ...kraft.Record) {
	d.check(kraft.WriteSnapshot(d.dir(node), end, slices.Values(records)))
}

func (d *disks) quorum(node, leader, epoch int) {
	text := fmt.Sprintf(`{"clusterId":"","leaderId":%d,"leaderEpoch":%d,"votedId":-1,"appliedOffset":0,`+
		`"currentVoters":[{"voterId":1},{"voterId":2},{"voterId":3}],"data_version":0}`, leader, epoch)
	d.check(os.WriteFile(filepath.Join(d.dir(node), "quorum-state"), []byte(text), 0o644))
}

func (d *disks) edit(path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	d.check(err)
	d.check(os.WriteFile(path, change(data), 0o644))
}

func flipAt(position int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[position] ^= 1
		return data
	}
}

func (d *disks) Finding(f finding.Finding) error {
	d.found = append(d.found, string(f.Code))
	return nil
}

func (d *disks) Failure(err error) { d.Error(err) }

func (d *disks) read(request Request) *State {
	d.Helper()
	cluster, err := cluster.New(input.Resolve(logdir.LocalFiles(d.Context()), d.root))
	d.check(err)
	d.found, request.Reporter = nil, d
	state, err := Read(d.Context(), walk.Options{}, cluster, request)
	d.check(err)
	return state
}

// expect compares the topics, the trust in them and the findings.
func (d *disks) expect(request Request, want string) *State {
	d.Helper()
	state := d.read(request)
	var words []string
	for _, topic := range state.Topics() {
		words = append(words, topic.Name)
	}
	for i, set := range []bool{state.Incomplete, state.Damaged, state.TooEarly} {
		if set {
			words = append(words, [...]string{"INCOMPLETE", "DAMAGED", "TOO-EARLY"}[i])
		}
	}
	if got := strings.Join(append(words, d.found...), " "); got != want {
		d.Errorf("got %q, want %q", got, want)
	}
	return state
}

func at(offset int64) Request { return Request{At: new(kraft.TimeOf(offset))} }

func topics(names string) (records []kraft.Record) {
	for _, name := range names {
		records = append(records, kraft.Topic(string(name), int(name)))
	}
	return records
}

func TestOnlyEndedTransactionsCount(t *testing.T) {
	d := newDisks(t)
	r := topics("abcd")
	d.log(1, 0, kraft.Begin(), r[0], kraft.End(), kraft.Begin(), r[1], kraft.Abort(), r[2], kraft.Begin(), r[3])
	if state := d.expect(Request{}, "a c"); state.OpenTransactionStart != 7 {
		t.Errorf("the open transaction began at %d", state.OpenTransactionStart)
	}
	d.expect(at(1), "")
	d.expect(at(2), "a")
}

func TestARecreatedTopicKeepsNothing(t *testing.T) {
	d := newDisks(t)
	d.log(1, 0, kraft.Topic("a", 1), kraft.Set(kraft.OfTopic, "a", "retention.ms", "5"), kraft.Partition(1, 0, 1), kraft.Partition(1, 1, 1),
		kraft.RemoveTopic(1), kraft.Topic("a", 2), kraft.Partition(2, 0, 2, 3))
	state := d.expect(Request{}, "a")
	if a := state.Topic("a"); a.ID != kraft.ID(2) || a.PartitionCount() != 1 || state.TopicByID(kraft.ID(1)) != nil || len(state.Resources()) > 0 {
		t.Errorf("got %+v with settings for %v", a, state.Resources())
	}
	if dir, assigned := state.Partition("a", 0).Directory(3); dir != kraft.ID(3) || !assigned {
		t.Errorf("node 3's directory is %v", dir)
	}
}

func TestPartitionChanges(t *testing.T) {
	d := newDisks(t)
	d.log(1, 0, kraft.Topic("a", 1), kraft.Partition(1, 0, 1, 2), kraft.Elect(1, 0, 1, []int32{1}, nil), kraft.Elect(1, 0, -1, nil, []int32{1}), kraft.ClearELR(""))
	for offset, want := range map[int64]string{1: "1 0 [1 2] [] false", 2: "1 1 [1] [] true", 3: "-1 2 [] [1] true", 4: "-1 2 [] [] true"} {
		p := d.read(at(offset)).Partition("a", 0)
		if got := fmt.Sprint(p.Leader, p.LeaderEpoch, p.ISR, p.ELR, p.UnderReplicated()); got != want {
			t.Errorf("at %d: got %s, want %s", offset, got, want)
		}
	}
}

// trimmed has lost offsets 0 and 1, and has snapshots at 3 and 5.
func trimmed(t *testing.T) *disks {
	t.Helper()
	d := newDisks(t)
	d.log(1, 2, topics("cd")...)
	d.log(1, 4, topics("efg")...)
	d.snapshot(1, 3, topics("abc")...)
	d.snapshot(1, 5, topics("abcde")...)
	return d
}

func TestAtGoesByTheTimeOfTheChangesInASnapshot(t *testing.T) {
	d := trimmed(t)
	d.expect(at(5), "a b c d e f")
	d.expect(at(3), "a b c d")
	d.expect(at(2), "a b c")
	if state := d.expect(at(1), "TOO-EARLY history-gone"); state.EarliestStateTime != kraft.TimeOf(2) {
		t.Errorf("the earliest time is %d", state.EarliestStateTime)
	}
}

func TestAnOlderSnapshotMakesUpForADamagedOne(t *testing.T) {
	d := trimmed(t)
	const footer = 75
	d.edit(kraft.SnapshotPath(d.dir(1), 5), func(data []byte) []byte { return data[:len(data)-footer] })
	d.expect(Request{}, "a b c d e f g DAMAGED kraft-snapshot-incomplete")
	d.check(os.Remove(kraft.SnapshotPath(d.dir(1), 3)))
	d.expect(Request{}, "a b c d e f g INCOMPLETE DAMAGED kraft-snapshot-incomplete")
	d.check(os.Remove(kraft.SnapshotPath(d.dir(1), 5)))
	d.expect(Request{}, "c d e f g INCOMPLETE DAMAGED offset-gap")
}

func TestOnlyDamageThatBearsOnTheAnswerCounts(t *testing.T) {
	d := trimmed(t)
	d.edit(logtest.Path(d.dir(1), 2, ".log"), flipAt(160))
	d.expect(Request{}, "a b c d e f g")
	d.expect(at(4), "a b c d e")
	d.expect(at(3), "a b c INCOMPLETE DAMAGED bad-crc")
	d.edit(logtest.Path(d.dir(1), 4, ".log"), flipAt(160))
	d.expect(Request{}, "a b c d e g INCOMPLETE DAMAGED bad-crc")
}

func TestAMissingSegmentLeavesTheImageIncomplete(t *testing.T) {
	d := newDisks(t)
	d.log(1, 0, topics("ab")...)
	d.log(1, 4)
	d.expect(Request{}, "a b INCOMPLETE DAMAGED offset-gap")
	d.log(1, 4, kraft.Partition('c', 0, 1))
	d.expect(Request{}, "a b INCOMPLETE DAMAGED offset-gap")
	d.expect(at(0), "a")
}

func TestALogThatHasLostItsEndIsIncomplete(t *testing.T) {
	d := trimmed(t)
	remove := func(base int64, extensions ...string) {
		for _, extension := range extensions {
			d.check(os.Remove(logtest.Path(d.dir(1), base, extension)))
		}
	}
	epochs := func(text string) {
		d.check(os.WriteFile(filepath.Join(d.dir(1), "leader-epoch-checkpoint"), []byte(text), 0o644))
	}
	// A new leader notes its epoch before it has written a record.
	epochs("0\n2\n1 0\n2 7\n")
	d.expect(Request{}, "a b c d e f g")
	epochs("0\n2\n1 0\n2 8\n")
	d.expect(Request{}, "a b c d e f g INCOMPLETE DAMAGED log-missing")
	d.expect(at(5), "a b c d e f")
	epochs("0\n0\n")

	const onlyTheSnapshot = "a b c d e INCOMPLETE DAMAGED log-missing"
	remove(4, ".log", ".index", ".timeindex")
	d.expect(Request{}, onlyTheSnapshot)
	remove(2, ".log")
	d.expect(Request{}, onlyTheSnapshot)
	remove(2, ".index", ".timeindex")
	d.expect(Request{}, onlyTheSnapshot)
	d.expect(at(6), onlyTheSnapshot)

	// After fetching a snapshot, a node has an empty segment at its end.
	d.log(1, 5)
	d.expect(Request{}, "a b c d e")
}

func TestRecordsThatKsegDoesNotKnow(t *testing.T) {
	d := newDisks(t)
	newer := kraft.Topic("b", 2)
	newer[2] = 9
	d.log(1, 0, kraft.Topic("a", 1), kraft.Empty(99, 0), newer, kraft.Empty(2, 9))
	d.expect(at(2), "a b record-skipped record-skipped")
	d.expect(Request{}, "a b INCOMPLETE DAMAGED record-skipped record-skipped record-skipped")
	d.log(1, 0, kraft.Partition(1, 0, 1))
	d.expect(Request{}, "INCOMPLETE DAMAGED record-skipped")
}

func TestTheLeadersCopyAndWhatAMajorityHolds(t *testing.T) {
	d := newDisks(t)
	d.log(1, 0, topics("abc")...)
	d.quorum(1, 2, 1)
	if state := d.expect(Request{}, "a b c"); state.CommittedOffset != -1 {
		t.Errorf("one copy proves offset %d", state.CommittedOffset)
	}
	d.log(2, 0, topics("abcd")...)
	d.log(3, 0, topics("a")...)
	if state := d.expect(Request{}, "a b c d"); state.CommittedOffset != 2 || state.Source.NodeID != 2 || state.Source.Reason != cluster.LeadersCopy {
		t.Errorf("got %+v", state)
	}
	d.edit(logtest.Path(d.dir(2), 0, ".log"), flipAt(160))
	d.expect(Request{}, "a c d INCOMPLETE DAMAGED bad-crc")
	d.log(3, 0, topics("abcd")...)
	if state := d.expect(Request{}, "a b c d DAMAGED bad-crc"); state.Source.NodeID != 3 || state.Source.Reason != cluster.Fallback {
		t.Errorf("got %+v", state.Source)
	}
}

func TestHistoryReachesBeforeTheSnapshotAndKeepsNoSecret(t *testing.T) {
	d := newDisks(t)
	set := func(value string) kraft.Record { return kraft.Set(kraft.OfTopic, "a", "retention.ms", value) }
	d.log(1, 10, set("1"), kraft.Elect(1, 0, 2, []int32{2}, nil), set("2"), set("2"), kraft.Unset(kraft.OfTopic, "a", "retention.ms"),
		kraft.Set(kraft.OfBroker, "1", "ssl.key.password", "secret"), kraft.RemoveTopic(1))
	d.snapshot(1, 12, kraft.Topic("a", 1), kraft.Partition(1, 0, 2), set("1"))
	var got []string
	text := func(v Value) string { return [...]string{"-", "=" + v.Text, "*" + v.Text, "?"}[v.Kind] }
	state := d.expect(Request{OnChange: func(c Change) error {
		if c.Timestamp != kraft.TimeOf(c.Offset) {
			t.Errorf("offset %d is dated %d", c.Offset, c.Timestamp)
		}
		got = append(got, fmt.Sprintf("%d %s %s %s %s", c.Offset, c.Subject.Name, c.What, text(c.From), text(c.To)))
		return nil
	}}, "")
	want := []string{
		"10 a retention.ms ? =1", "11 a-0 leader ? =2", "11 a-0 isr ? =2", "11 a-0 elr ? =", "12 a retention.ms =1 =2", "14 a retention.ms =2 -",
		"15 1 ssl.key.password - *", "16 a deleted =" + kafka.UUID(kraft.ID(1)).String() + " -",
	}
	if !slices.Equal(got, want) || state.FirstOffset != 10 {
		t.Errorf("from offset %d, got %q, want %q", state.FirstOffset, got, want)
	}
	if kept, _ := state.Setting(Resource{BrokerResource, "1"}, "ssl.key.password"); kept.Value != "" || !kept.Sensitive {
		t.Errorf("the image holds %+v", kept)
	}
}

func TestWhichSettingsAreSensitive(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{
		"log.retention.ms": false, "leader.replication.throttled.rate": false, "listener.name.x.ssl.keystore.location": false,
		"listener.name.x.oauthbearer.sasl.login.class": false, "listener.name.x.ssl.keystore.key": true, "ssl.truststore.certificates": true,
		"listener.name.x.plain.sasl.jaas.config": true, "rsm.config.aws.secret.access.key": true, "retention.ms": true, "listener.name.x": true,
	} {
		if Sensitive(BrokerResource, name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	if Sensitive(TopicResource, "retention.ms") || !Sensitive(TopicResource, "vendor.token") || !Sensitive(99, "retention.ms") {
		t.Error("a topic's settings are judged wrongly")
	}
}

func FuzzRecords(f *testing.F) {
	for _, seed := range []kraft.Record{
		kraft.Topic("a", 2), kraft.Elect(1, 0, 2, nil, nil), kraft.Set(kraft.OfBroker, "", "x", "y"), kraft.ClearELR("a"), kraft.RemoveTopic(1),
		kraft.Record(`{"leaderId":1,"leaderEpoch":2}`),
	} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, value []byte, earlier bool) {
		r := newReplayer(cluster.Replica{}, sidefile.QuorumState{}, Request{OnChange: func(Change) error { return nil }})
		if r.delta.onChange = r.noteChange; earlier {
			r.delta.nextSnapshot = NewImage()
		}
		for _, v := range [][]byte{kraft.Topic("a", 1), kraft.Partition(1, 0, 1), value, value} {
			if err := r.applyMetadataRecord(keptRecord{value: v, segment: &logdir.Segment{Partition: &logdir.Partition{}}}); err != nil {
				t.Fatal(err)
			}
		}
	})
}
