package format_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"kseg/format"
)

func TestNewHeaderDescribesItsRecords(t *testing.T) {
	t.Parallel()
	records := []format.Record{{Offset: 5, Timestamp: 20, Key: []byte{}}, {Offset: 6, Timestamp: 30}, {Offset: 9, Timestamp: 10, Headers: format.Headers("\x02k\x01")}}
	data, err := format.EncodeBatch(format.NewHeader(records...), records...)
	if err != nil {
		t.Fatal(err)
	}
	var h format.Header
	h.Parse(data)
	want := format.Header{
		BaseOffset: 5, LastOffset: 9, BaseTimestamp: 20, MaxTimestamp: 30, Count: 3, Magic: 2, CRC: format.Checksum(data),
		ProducerID: -1, ProducerEpoch: -1, BaseSequence: -1, LeaderEpoch: -1,
	}
	const body = "\x0c\x00\x00\x00\x00\x01\x00" + "\x0c\x00\x14\x02\x01\x01\x00" + "\x12\x00\x13\x08\x01\x01\x02\x02k\x01"
	if h != want || string(data[format.HeaderSize:]) != body || format.ParseFrame(data).Size != int64(len(data)) {
		t.Errorf("got %+v and %q", h, data)
	}
}

func TestAnEmptyBatchKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	h := format.NewHeader()
	h.BaseOffset, h.LastOffset, h.LeaderEpoch = 7, 9, 3
	data, err := format.EncodeBatch(h)
	start := "\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x31\x00\x00\x00\x03\x02"
	end := "\x00\x00\x00\x00\x00\x02" + strings.Repeat("\xff", 30) + "\x00\x00\x00\x00"
	if err != nil || len(data) != format.HeaderSize || !bytes.HasPrefix(data, []byte(start)) || !bytes.HasSuffix(data, []byte(end)) {
		t.Errorf("got %q and %v", data, err)
	}
}

func TestABatchThatKafkaCannotReadIsRefused(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		header  format.Header
		records []format.Record
	}{
		"not v1":                  {header: format.Header{Magic: 1}},
		"compression gzip":        {header: format.Header{Magic: 2, Attributes: uint16(format.Gzip)}},
		"offsets -1 to 0":         {header: format.Header{Magic: 2, BaseOffset: -1}},
		"offsets 1 to 0":          {header: format.Header{Magic: 2, BaseOffset: 1}},
		"offsets 0 to 2147483648": {header: format.Header{Magic: 2, LastOffset: math.MaxInt32 + 1}},
		"record 0 has offset 1":   {format.Header{Magic: 2}, []format.Record{{Offset: 1}}},
		"record 1 has offset 0":   {format.Header{Magic: 2, LastOffset: 1}, []format.Record{{}, {}}},
		"record 0 has headers":    {format.Header{Magic: 2}, []format.Record{{Headers: format.Headers("\x08k")}}},
	} {
		if _, err := format.EncodeBatch(c.header, c.records...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
