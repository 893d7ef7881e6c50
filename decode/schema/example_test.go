package schema_test

import (
	"fmt"
	"log"

	"kseg/decode/schema"
	"kseg/format"
)

func ExampleNewMessage() {
	key, value, err := schema.Record{
		Key:   schema.NewMessage("OffsetCommitKey", 0, schema.Fields{"group": schema.StringOf("billing"), "topic": schema.StringOf("orders")}),
		Value: schema.NewMessage("OffsetCommitValue", 3, schema.Fields{"offset": schema.IntOf(42)}),
	}.Encode()
	if err != nil {
		log.Fatal(err)
	}
	record := format.Record{Offset: 100, Timestamp: 1_700_000_000_000, Key: key, Value: value}
	header := format.NewHeader(record)
	header.LeaderEpoch = 3
	batch, err := format.EncodeBatch(header, record)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(key), len(value), len(batch))
	// Output: 23 24 115
}
