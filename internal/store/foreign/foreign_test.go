package foreign

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
)

func TestOtherProductsObjects(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]error{
		"a1b2c3d4/kafka/orders/0_12/0-1523-1048576-1-v1.log.1": ErrRedpanda,
		"data/kafka/orders/0_12/1524-2-v1.log":                 ErrRedpanda,
		"b0000000/meta/kafka/orders/topic_manifest.json":       ErrRedpanda,
		"29b20000/DEFAULT/11154":                               ErrAutoMQ,
		"10000000/_kafka_rZdE0DjZSrqy96PXrMUZVw/1":             ErrAutoMQ,
		"20260921/backup/11154":                                nil,
		"data/orders-0/orders-v1.log":                          nil,
	} {
		if got := CheckName(strings.Split(key, "/")); !errors.Is(got, want) {
			t.Errorf("%s: got %v", key, got)
		}
	}
	redpanda := make([]byte, 100)
	redpanda[4], redpanda[16] = 100, 1
	binary.LittleEndian.PutUint32(redpanda, crc32.Checksum(redpanda[4:61], crc32.MakeTable(crc32.Castagnoli)))
	autoMQ := binary.BigEndian.AppendUint64(append([]byte{0x5a, 2}, make([]byte, 100)...), 0x88e241b785f4cff7)
	for want, data := range map[error][]byte{ErrRedpanda: redpanda, ErrAutoMQ: autoMQ, nil: logtest.NewLog(logtest.Simple(2, 0, "a value of a Kafka record")).Bytes} {
		if got := CheckBytes(bytes.NewReader(data), int64(len(data))); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
