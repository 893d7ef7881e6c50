package groups

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// journal builds a partition of __consumer_offsets. A record's time is its offset.
type journal struct {
	batches []logtest.Batch
	next    int64
}

func (j *journal) add(producer *logtest.Producer, keysAndValues ...[]byte) {
	b := logtest.Batch{Magic: 2, Producer: producer, Transactional: producer != nil}
	for pair := range slices.Chunk(keysAndValues, 2) {
		b.Records = append(b.Records, logtest.Record{Offset: j.next, Timestamp: j.next, Key: pair[0], Value: pair[1]})
		j.next++
	}
	j.batches = append(j.batches, b)
}

func (j *journal) read(t *testing.T, request Request) (*Answer, *pendingFindings) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), offsetsTopic+"-0")
	if err := logtest.WriteBatches(dir, 0, j.batches...); err != nil {
		t.Fatal(err)
	}
	return readDir(t, dir, request)
}

func readDir(t *testing.T, dir string, request Request) (*Answer, *pendingFindings) {
	t.Helper()
	reported := new(pendingFindings)
	request.Reporter = reported
	answer, err := Read(context.Background(), walk.Options{Jobs: 3}, input.Resolve(logdir.LocalFiles(t.Context()), dir), &request)
	if err != nil {
		t.Fatal(err)
	}
	return answer, reported
}

func commitsOf(answer *Answer) map[string]string {
	got := map[string]string{}
	for _, g := range answer.Groups {
		for _, c := range g.Commits {
			got[fmt.Sprint(g.Name, " ", c.Number)] = fmt.Sprint(c.Offset, " ", c.Metadata)
		}
	}
	return got
}

// The model has the rules of Kafka's OffsetMetadataManager.replay, over plain maps.
func TestCommitsAreWhatTheCoordinatorWouldLoad(t *testing.T) {
	t.Parallel()
	type stored struct {
		record int64
		text   string
	}
	for seed, batches := range []int{30, 100, 300, 3000, 20_000} {
		random, j := rand.New(rand.NewPCG(uint64(seed), 0)), new(journal)
		live, pending := map[string]stored{}, map[int64]map[string]stored{0: {}, 1: {}}
		for i := range batches {
			id, step := random.Int64N(2), random.IntN(10)
			// The groups come and go, so that the table drops slots while cores look them up.
			c := logtest.Commit{
				Group: fmt.Sprint("g", i/100+random.IntN(3)), Topic: "t", Partition: random.Int32N(4), Offset: random.Int64N(1000),
				Metadata: strings.Repeat("m", random.IntN(3)*70), Version: int16(random.IntN(5)), TopicID: [16]byte{byte(id)},
			}
			key, value := fmt.Sprint(c.Group, " ", c.Partition), stored{j.next, fmt.Sprint(c.Offset, " ", c.Metadata)}
			switch {
			case step < 2:
				j.batches, j.next = append(j.batches, logtest.Marker(j.next, j.next, logtest.Producer{ID: id}, format.ControlType(step))), j.next+1
				for key, value := range pending[id] {
					if before, exists := live[key]; step == 1 && (!exists || before.record < value.record) {
						live[key] = value
					}
				}
				clear(pending[id])
			case step < 4:
				j.add(&logtest.Producer{ID: id}, c.Key(), c.Value())
				pending[id][key] = value
			case step < 7:
				j.add(nil, c.Key(), nil)
				delete(live, key)
				delete(pending[0], key)
				delete(pending[1], key)
			default:
				j.add(nil, c.Key(), c.Value())
				live[key] = value
			}
		}
		want := map[string]string{}
		for key, value := range live {
			want[key] = value.text
		}
		if answer, _ := j.read(t, Request{}); !maps.Equal(commitsOf(answer), want) || answer.Incomplete {
			t.Errorf("%d batches: got %v, want %v", batches, commitsOf(answer), want)
		}
	}
}

func TestNothingOfABadBatchIsApplied(t *testing.T) {
	t.Parallel()
	// The larger batch is delivered in parts.
	for _, records := range []int{2, 50_000} {
		j, c := new(journal), logtest.Commit{Group: "g", Topic: "t", Version: 3, Offset: 1}
		j.add(nil, c.Key(), c.Value())
		c.Offset = 2
		j.add(nil, slices.Repeat([][]byte{c.Key(), c.Value()}, records)...)
		for miscount, want := range []string{"2 ", "1 "} {
			second := j.batches[1].Bytes()
			binary.BigEndian.PutUint32(second[57:], uint32(records+miscount))
			dir := filepath.Join(t.TempDir(), offsetsTopic+"-0")
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(logtest.Path(dir, 0, ".log"), append(j.batches[0].Bytes(), logtest.Seal(second)...), 0o644); err != nil {
				t.Fatal(err)
			}
			if answer, _ := readDir(t, dir, Request{}); commitsOf(answer)["g 0"] != want || answer.Incomplete != (miscount == 1) {
				t.Errorf("%d records, miscounted by %d: got %v, hole %v", records, miscount, commitsOf(answer), answer.Incomplete)
			}
		}
	}
}

func keyOf(id byte, names ...string) []byte {
	key := []byte{0, id}
	for _, name := range names {
		key = logtest.AppendString(key, name)
	}
	return key
}

// flexible encodes a value of version 0: an int as int32, a string as a compact one, and bytes as they are.
func flexible(fields ...any) []byte {
	value := []byte{0, 0}
	for _, field := range fields {
		switch field := field.(type) {
		case int:
			value = binary.BigEndian.AppendUint32(value, uint32(field))
		case string:
			value = logtest.AppendCompact(value, field)
		case []byte:
			value = append(value, field...)
		}
	}
	return value
}

// The states are those of StreamsGroup.maybeUpdateGroupState.
func TestAStreamsGroupGoesThroughItsStates(t *testing.T) {
	t.Parallel()
	type b = []byte
	j, hash := new(journal), make(b, 8)
	j.add(nil, keyOf(19, "app", "m1"), flexible("static", b{0}, "client", "/10.0.0.1", 1000, 0, "process", b{0xff, 1, 0}),
		keyOf(17, "app"), flexible(2, hash, b{0}))
	j.add(nil, keyOf(23, "app"), flexible(0, b{2}, "0", b{2}, "clicks", b{1, 1, 1, 1, 1, 0, 0}), keyOf(17, "app"), flexible(3, hash, b{1, 0, 4}, 0))
	j.add(nil, keyOf(20, "app"), flexible(3, b{0}))
	j.add(nil, keyOf(22, "app", "m1"), flexible(3, 0, b{1, 2}, "0", b{3}, 0, 1, b{0, 1, 1, 1, 1, 1, 0}))
	j.add(nil, keyOf(22, "app", "m1"), nil, keyOf(19, "app", "m1"), nil, keyOf(17, "app"), flexible(4, hash, b{0}))
	j.add(nil, keyOf(20, "app"), nil, keyOf(17, "app"), nil, keyOf(23, "app"), nil)
	for at, want := range map[int64]string{
		1: "NotReady 2 [{m1 client /10.0.0.1 static 0 []}]", 3: "Assigning 3 [{m1 client /10.0.0.1 static 0 []}]",
		4: "Reconciling 3 [{m1 client /10.0.0.1 static 0 []}]", 5: "Stable 3 [{m1 client /10.0.0.1 static 3 [clicks-0 clicks-1]}]",
		8: "Empty 4 []", 11: "",
	} {
		answer, reported := j.read(t, Request{At: &at})
		got := ""
		for _, g := range answer.Groups {
			got += fmt.Sprintf("%s %d %v", g.State, g.Epoch, g.Members)
		}
		if got != want || len(reported.findings) > 0 {
			t.Errorf("at %d: got %q and %v, want %q", at, got, reported.findings, want)
		}
	}
	answer, _ := j.read(t, Request{History: true})
	var got []string
	for _, c := range answer.Changes {
		got = append(got, fmt.Sprintf("%s %s %d %d", c.Event, c.Member, c.To, c.SinceLastRebalance))
	}
	if want := []string{"joined m1 -1 -1", "rebalance  2 -1", "rebalance  3 2", "left m1 -1 -1", "rebalance  4 5", "deleted  -1 -1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARecordThatCannotBeReadIsTold(t *testing.T) {
	t.Parallel()
	c := logtest.Commit{Group: "g", Topic: "t", Version: 3}
	for name, record := range map[string][2][]byte{
		"new type": {keyOf(99, "g"), {0, 0}}, "new version": {c.Key(), {0, 9}}, "short key": {c.Key()[:6], c.Value()}, "no key": {nil, {1}},
	} {
		j := new(journal)
		j.add(nil, record[0], record[1])
		if answer, reported := j.read(t, Request{}); len(reported.findings) != 1 || answer.Incomplete == (name == "new type") {
			t.Errorf("%s: got %v, hole %v", name, reported.findings, answer.Incomplete)
		}
	}
}

func FuzzCommit(f *testing.F) {
	for version := range int16(newestCommitVersion + 1) {
		c := logtest.Commit{Group: "g", Topic: "t", Partition: 3, Offset: 7, Timestamp: 9, Metadata: "m", Version: version, TopicID: [16]byte{1}}
		f.Add(c.Key()[2:], c.Value())
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		decoder := schema.Decoder{Lenient: true}
		record, err := decoder.Decode(schema.Offsets, append([]byte{0, 1}, key...), append([]byte{}, value...))
		var p commitValue
		metadata, ok := parseCommit(value, &p)
		group, topic, partition, size := splitKey(key)
		if ok = ok && size > 0; ok != (err == nil) {
			t.Fatalf("read: %v, but the interpreter says %v", ok, err)
		}
		if !ok {
			return
		}
		k, v := &record.Key.Data, &record.Value.Data
		got := fmt.Sprint(string(group), string(topic), partition, p.offset, p.timestamp, string(metadata))
		want := fmt.Sprint(textField(k, "group"), textField(k, "topic"), k.Field("partition").Int, v.Field("offset").Int, v.Field("commitTimestamp").Int, textField(v, "metadata"))
		if id := v.Field("topicId").Bytes; got != want || !bytes.Equal(id, p.topicID[:]) && (id != nil || p.topicID != [16]byte{}) {
			t.Fatalf("got %s %v, want %s %v", got, p.topicID, want, id)
		}
	})
}
