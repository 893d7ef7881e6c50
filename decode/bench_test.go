package decode_test

import (
	"testing"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

func BenchmarkScanner(b *testing.B) {
	for name, orders := range map[string]*logtest.Orders{"single": {PerBatch: 1}, "plain": {PerBatch: 70}, "gzip": {PerBatch: 70, Codec: format.Gzip}} {
		var data []byte
		for len(data) < 1<<20 {
			batch := orders.Batch()
			data = batch.Append(data)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			var records decode.Records
			for b.Loop() {
				for scanner := decode.NewScanner(fileLog(data), decode.Options{}); scanner.Next(); {
					for records.Reset(scanner.Piece()); records.Next(); {
						continue
					}
				}
			}
		})
	}
}
