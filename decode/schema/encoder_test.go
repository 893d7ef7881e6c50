package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/decode"
	"kseg/format"
)

// encodeAgain decodes a record and encodes the result. It adds the types that it meets to seen.
func encodeAgain(topic Topic, control bool, r format.Record, seen map[string]bool) (format.Record, error) {
	var d Decoder
	if control {
		kind, err := format.ParseControlType(r.Key)
		if err != nil {
			return r, err
		}
		message, err := d.DecodeControl(kind, r.Value)
		if err != nil {
			return r, err
		}
		seen[message.Type], r.Key = true, kind.Key()
		r.Value, err = message.Encode()
		return r, err
	}
	record, err := d.Decode(topic, r.Key, r.Value)
	if err != nil {
		return r, err
	}
	seen[record.Key.Type], seen[record.Value.Type] = true, true
	key, value, err := record.Encode()
	// The key of a remote log record is plain text, which has no layout.
	if r.Value = value; topic != RemoteLog {
		r.Key = key
	}
	return r, err
}

// encodeLogAgain checks that every record and every uncompressed v2 batch comes back as Kafka wrote it.
func encodeLogAgain(t *testing.T, path string, topic Topic, seen map[string]bool) (log []byte) {
	t.Helper()
	file, err := decode.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	for batch, err := range file.Batches() {
		if err != nil {
			t.Fatal(err)
		}
		var records []format.Record
		for r, err := range batch.All() {
			if err != nil {
				t.Fatal(err)
			}
			if topic.Internal() || batch.Control() {
				again, err := encodeAgain(topic, batch.Control(), r, seen)
				if err != nil || !bytes.Equal(again.Key, r.Key) || !bytes.Equal(again.Value, r.Value) {
					t.Errorf("%s, offset %d: got %q %q and %v, want %q %q", path, r.Offset, again.Key, again.Value, err, r.Key, r.Value)
				}
				r = again
			}
			records = append(records, r)
		}
		// With LogAppendTime, decoding hides the records' own timestamps.
		if batch.Magic == 2 && batch.Codec() == format.None && !batch.LogAppendTime() {
			data, err := format.EncodeBatch(batch.Header, records...)
			if err != nil || !bytes.Equal(data, batch.Bytes) {
				t.Errorf("%s, batch at offset %d: got %x and %v, want %x", path, batch.BaseOffset, data, err, batch.Bytes)
			}
			log = append(log, data...)
		}
	}
	return log
}

func TestEveryRecordTypeIsEncodedAsKafkaWroteIt(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, topic := range topics {
		path := filepath.Join("../../testdata/corpus/every-record-type", string(topic)+"-0", "00000000000000000000.log")
		if want, err := os.ReadFile(path); err != nil || !bytes.Equal(encodeLogAgain(t, path, topic, seen), want) {
			t.Errorf("%s does not come back whole: %v", path, err)
		}
	}
	for name, l := range builtInTable().byName {
		// UnregisterControllerRecord is newer than the Kafka that wrote the corpus.
		if Topic(l.section).Internal() && !seen[name] && name != "UnregisterControllerRecord" {
			t.Errorf("the corpus has no %s", name)
		}
	}
}

func TestTheLogsOfRealBrokersAreEncodedAsKafkaWroteThem(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, pattern := range []string{"corpus/kafka-4.3/*/*.log", "corpus/kafka-2.8-leader/*/*.log", "corpus/kafka-4.3/*/*.checkpoint", "cluster/node-1/data/*/*.log", "cluster/node-1/data/*/*.checkpoint"} {
		paths, _ := filepath.Glob("../../testdata/" + pattern)
		for _, path := range paths {
			dir, _ := format.ParseDirName(filepath.Base(filepath.Dir(path)))
			encodeLogAgain(t, path, Topic(dir.Topic), seen)
		}
	}
	for _, name := range []string{"EndTxnMarker", "LeaderChangeMessage", "SnapshotHeaderRecord", "SnapshotFooterRecord", "GroupMetadataValue"} {
		if !seen[name] {
			t.Errorf("the logs have no %s", name)
		}
	}
}

func TestWhatTheLayoutDoesNotDescribeSurvivesAChange(t *testing.T) {
	t.Parallel()
	const id = "0123456789abcdef"
	// A PartitionChangeRecord of version 0, where tag 8 is unknown, with leader 1.
	record, err := new(Decoder).Decode(Metadata, nil, []byte("\x01\x05\x00\x00\x00\x00\x03"+id+"\x03\x01\x04\x00\x00\x00\x01\x08\x01!\x63\x02??"))
	if err != nil {
		t.Fatal(err)
	}
	record.Value.Data = record.Value.Data.With("leader", Value{})
	record.Value.Data = record.Value.Data.With("leaderRecoveryState", IntOf(1))
	if got, err := record.Value.Encode(); string(got) != "\x01\x05\x00\x00\x00\x00\x03"+id+"\x03\x05\x01\x01\x08\x01!\x63\x02??" {
		t.Errorf("got %q and %v", got, err)
	}

	// A GroupMetadataValue whose member's subscription, of version 1, has two more bytes.
	const subscription = "\x00\x01" + "\x00\x00\x00\x01\x00\x01t" + "\xff\xff\xff\xff" + "\x00\x00\x00\x00" + "??"
	const group = "\x00\x00\x00\x08consumer\x00\x00\x00\x01\xff\xff\xff\xff\x00\x00\x00\x01" + "\x00\x01m\x00\x01c\x00\x01h\x00\x00\x00\x09" + "\x00\x00\x00\x13" + subscription + "\x00\x00\x00\x00"
	record, err = new(Decoder).Decode(Offsets, []byte("\x00\x02\x00\x01g"), []byte(group))
	if err != nil || record.Value.Data.Field("members").Items[0].Field("subscription").Kind != Struct {
		t.Fatalf("got %+v and %v", record, err)
	}
	if got, err := record.Value.Encode(); string(got) != group {
		t.Errorf("got %q and %v", got, err)
	}
}

// The expected bytes follow Kafka's message definitions, field by field.
func TestAMessageIsBuiltWithKafkasDefaults(t *testing.T) {
	t.Parallel()
	const id, zeros = "0123456789abcdef", "\x00\x00\x00\x00\x00\x00\x00\x00"
	uuid, minusOne := UUIDOf([16]byte([]byte(id))), strings.Repeat("\xff", 8)
	voter := Fields{"voterId": IntOf(2), "voterDirectoryId": uuid, "endpoints": ArrayOf([]Fields{{"host": StringOf("h"), "port": IntOf(65535)}}, StructOf)}
	for want, m := range map[string]Message{
		"\x01\x0f\x00\x00\x00\x00\x01" + minusOne + zeros[:6] + "\x03\xe8\x00": NewMessage("ProducerIdsRecord", 0, Fields{"brokerId": IntOf(1), "nextProducerId": IntOf(1000)}),
		"\x01\x05\x02" + minusOne[:4] + id + "\x03\x00\x05\x02\x00\x00\x00\x07\x06\x01\x01\x08\x11\x02" + id: NewMessage("PartitionChangeRecord", 2, Fields{
			"topicId": uuid, "isr": ArrayOf([]int32{7}, IntOf), "leader": IntOf(-2), "replicas": NullValue(),
			"eligibleLeaderReplicas": ArrayOf([]int32(nil), IntOf), "directories": ArrayOf([][16]byte{[16]byte([]byte(id))}, UUIDOf),
		}),
		"\x00\x03" + zeros[:7] + "\x05" + minusOne[:4] + "\x00\x00" + zeros:       NewMessage("OffsetCommitValue", 3, Fields{"offset": IntOf(5)}),
		"\x00\x00" + zeros + zeros[:6] + "\x05" + minusOne[:4] + zeros + zeros:    NewMessage("TransactionLogValue", 0, Fields{"transactionStatus": IntOf(5), "transactionPartitions": NullValue()}),
		"\x01\x0e\x00\x01\x01\x3f\xf8" + zeros[:6] + "\x01\x00":                   NewMessage("ClientQuotaRecord", 0, Fields{"value": FloatOf(1.5), "remove": BoolOf(true)}),
		"\x01\x0b\x00\x01\x00\x02s\x01\x01" + zeros[:5]:                           NewMessage("UserScramCredentialRecord", 0, Fields{"salt": BytesOf([]byte("s"))}),
		"\x00\x00\x00\x00\x00\x09":                                                NewMessage("EndTxnMarker", 0, Fields{"coordinatorEpoch": IntOf(9)}),
		"\x00\x00" + zeros[:7] + "\x07\x00":                                       NewMessage("SnapshotHeaderRecord", 0, Fields{"lastContainedLogTimestamp": IntOf(7)}),
		"\x00\x01\x00\x00\x00\x00\x01\x01\x00":                                    NewMessage("LeaderChangeMessage", 1, nil),
		"\x00\x00\x02\x00\x00\x00\x02" + id + "\x02\x01\x02h\xff\xff" + zeros[:8]: NewMessage("VotersRecord", 0, Fields{"voters": ArrayOf([]Fields{voter}, StructOf)}),
	} {
		if got, err := m.Encode(); string(got) != want {
			t.Errorf("%s: got %q and %v, want %q", m.Type, got, err, want)
		}
	}
}

func TestEveryVersionOfEveryLayoutCanBeBuiltFromDefaults(t *testing.T) {
	t.Parallel()
	for name, l := range builtInTable().byName {
		for version := int16(l.versions.first); l.versions.has(version); version++ {
			data, err := encoder{version, l.flexibleVersions.has(version)}.appendStruct(nil, l.fields, &Value{Kind: Struct})
			if err != nil {
				t.Fatalf("version %d of %s: %v", version, name, err)
			}
			back := Value{field: new(field)}
			if left, err := new(Decoder).interpret(l, version, data, &back); left != 0 || err != nil || !back.isDefault() {
				t.Errorf("version %d of %s: %q leaves %d bytes and gives %v", version, name, data, left, err)
			}
		}
	}
}

func TestAWrongRecordIsRefusedWithTheFieldsName(t *testing.T) {
	t.Parallel()
	value := func(name string, version int16, fields Fields) Record {
		return Record{Value: NewMessage(name, version, fields)}
	}
	ports := func(port int) Fields {
		return Fields{"endPoints": ArrayOf([]Fields{{"port": IntOf(port)}}, StructOf)}
	}
	for want, r := range map[string]Record{
		`record type "Topic" is unknown`:                   value("Topic", 0, nil),
		"version 1 of TopicRecord is unknown":              value("TopicRecord", 1, nil),
		`TopicRecord: there is no field "Name"`:            value("TopicRecord", 0, Fields{"Name": StringOf("a")}),
		`0 of PartitionRecord: there is no field "directo`: value("PartitionRecord", 0, Fields{"directories": {Kind: Array}}),
		"name: got int, want string":                       value("TopicRecord", 0, Fields{"name": IntOf(1)}),
		"name: a field that may not be null":               value("TopicRecord", 0, Fields{"name": NullValue()}),
		"name: a string must be UTF-8":                     value("TopicRecord", 0, Fields{"name": StringOf("\xff")}),
		"at most 32767 bytes":                              value("TopicRecord", 0, Fields{"name": StringOf(strings.Repeat("a", 32768))}),
		"topicId: a UUID has 16 bytes":                     value("TopicRecord", 0, Fields{"topicId": {Kind: UUID}}),
		"isr: got int, want array":                         value("PartitionRecord", 0, Fields{"isr": IntOf(1)}),
		"isr: element 0: got string, want int":             value("PartitionRecord", 0, Fields{"isr": ArrayOf([]string{"1"}, StringOf)}),
		"leader: 2147483648 is out of range":               value("PartitionRecord", 0, Fields{"leader": IntOf(int64(1) << 31)}),
		"endPoints: element 0: port: -1 is out of range":   value("RegisterBrokerRecord", 0, ports(-1)),
		"port: 65536 is out of range":                      value("RegisterBrokerRecord", 0, ports(65536)),
		"has 1 in its version field":                       value("LeaderChangeMessage", 0, Fields{"version": IntOf(1)}),
		`the key "" and the value "OffsetCommitValue"`:     value("OffsetCommitValue", 3, nil),
		`the key "GroupMetadataKey" and the value "Offset`: {NewMessage("GroupMetadataKey", 0, nil), NewMessage("OffsetCommitValue", 3, nil)},
		`the key "" and the value ""`:                      {},
		"got absent, want struct":                          {Value: Message{Type: "TopicRecord"}},
		"unknown tagged fields":                            {Value: Message{Type: "OffsetCommitValue", Data: Value{Kind: Struct, Bytes: []byte{9, 0}}}},
	} {
		if _, _, err := r.Encode(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
