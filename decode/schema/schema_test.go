package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kseg/decode"
	"kseg/format"
)

var topics = []Topic{Offsets, Transactions, ShareGroups, Metadata, RemoteLog}

func TestTheTableRefersOnlyToWhatItHas(t *testing.T) {
	t.Parallel()
	table := builtInTable()
	for name, l := range table.byName {
		fields := map[string]bool{}
		for _, f := range l.fields {
			fields[f.name] = true
			for _, inner := range append(f.fields, f) {
				if inner.holds != "" && table.byName[inner.holds] == nil {
					t.Errorf("%s holds the unknown %s", name, inner.holds)
				}
			}
		}
		for _, match := range regexp.MustCompile(`\{#?(\w+)\}`).FindAllStringSubmatch(l.summaryTemplate, -1) {
			if !fields[match[1]] {
				t.Errorf("the line of %s shows %s, which it lacks", name, match[1])
			}
		}
		if stem, isKey := strings.CutSuffix(name, "Key"); isKey && table.byName[stem+"Value"] == nil {
			t.Errorf("%s has no value", name)
		}
	}
}

func TestAMistakeInTheTableIsNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"A id=1 versions=x": "line 1", "A id=1\nB id=1": "taken", "A\n  f int7 0+": "unknown type", "A\n  f int8": "needs a type",
		"A\n  f int8 0+ colour=red": "unknown setting", "A\n  f int8 0+\n    g int8 0+": "belongs to no",
	} {
		if _, err := parseTable(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhatDoesNotFitSaysWhy(t *testing.T) {
	t.Parallel()
	const group, topicID = "\x00\x03\x00\x01g", "0123456789abcdef"
	for _, c := range []struct {
		topic            Topic
		key, value, want string
	}{
		{Offsets, "\x00\x63", "", "record type 99 is unknown"},
		{Offsets, "", "", "key is too short"},
		{Offsets, group, "\x00\x09", "version 9 of ConsumerGroupMetadataValue is unknown"},
		{Offsets, group, "\x00\x00\x00\x00", "in the middle of a field"},
		{Offsets, group, "\x00\x00\x00\x00\x00\x01\x00!", "1 bytes are left over"},
		{Offsets, "\x00\x07\x00\x01g\x00\x01m", "\x00\x00\xff\xff\xff\xff\x07", "more elements than there are bytes"},
		{Metadata, "", "\x01\x02\x00\x00" + topicID + "\x00", "may not be null"},
		{Metadata, "", "\x00\x02\x00", "frame version 1"},
	} {
		if _, err := new(Decoder).Decode(c.topic, []byte(c.key), []byte(c.value)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %q: got %v, want %q", c.key, c.value, err, c.want)
		}
	}
}

func TestAnUnknownTagDoesNotHideTheOtherFields(t *testing.T) {
	t.Parallel()
	// Epoch 7, then tag 0 (MetadataHash = 5) and the unknown tag 9.
	value := "\x00\x00\x00\x00\x00\x07\x02" + "\x00\x08\x00\x00\x00\x00\x00\x00\x00\x05" + "\x09\x02??"
	record, err := new(Decoder).Decode(Offsets, []byte("\x00\x03\x00\x01g"), []byte(value))
	if err != nil || record.Value.Data.Field("epoch").Int != 7 || record.Value.Data.Field("metadataHash").Int != 5 {
		t.Errorf("got %+v and %v", record, err)
	}
}

func FuzzInterpreter(f *testing.F) {
	for i, topic := range topics {
		data, err := os.ReadFile(filepath.Join("../../testdata/corpus/every-record-type", string(topic)+"-0", "00000000000000000000.log"))
		if err != nil {
			f.Fatal(err)
		}
		for scanner := decode.NewScanner(&decode.Log{Data: bytes.NewReader(data), Size: int64(len(data))}, decode.Options{}); scanner.Next(); {
			for records := scanner.Piece().Records(); records.Next(); {
				f.Add(uint8(i), bytes.Clone(records.Key), bytes.Clone(records.Value))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, key, value []byte) {
		d := Decoder{Lenient: which > 127}
		record, err := d.Decode(topics[int(which)%len(topics)], key, value)
		if err == nil && record.Key.Type == "" && record.Value.Type == "" {
			t.Error("neither a record nor an error")
		}
		if d.allocated > 64*(len(key)+len(value)+1) {
			t.Errorf("%d values from %d bytes", d.allocated, len(key)+len(value))
		}
		if message, err := d.DecodeControl(format.ControlType(which%8), value); err == nil && message.Data.Kind != Struct {
			t.Error("a control record without fields")
		}
	})
}
