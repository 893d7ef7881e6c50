//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"kseg/internal/dev/logtest"
)

const (
	payloadRecords = 200_000
	manySchemas    = 10_000

	orderAvro = `{"type":"record","name":"shop.Order","fields":[
		{"name":"id","type":"long"}, {"name":"customer","type":"string"},
		{"name":"status","type":{"type":"enum","name":"Status","symbols":["NEW","PAID","SHIPPED"]}},
		{"name":"placed_at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}},
		{"name":"note","type":["null","string"]},
		{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
			{"name":"sku","type":"string"}, {"name":"quantity","type":"int"}, {"name":"weight","type":"double"}]}}},
		{"name":"tags","type":{"type":"map","values":"string"}}]}`

	orderProto = `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
		message Order {
			int64 id = 1; string customer = 2; Status status = 3; google.protobuf.Timestamp placed_at = 4;
			int64 total = 5; optional string note = 6; repeated Line lines = 7; map<string, string> tags = 8;
		}
		message Line { string sku = 1; int32 quantity = 2; double weight = 3; }
		enum Status { NEW = 0; PAID = 1; SHIPPED = 2; }`
)

// payloadWorkload is a topic of orders, its _schemas, and the same values for the peer.
type payloadWorkload struct {
	schemaType, schemaFile, schema string
	// frame is what comes before a body: schema 1, and for Protobuf its first message.
	frame   string
	encode  func(r *rand.Rand, offset int64) []byte
	schemas int
}

func init() {
	sections["payloads"] = (*bench).payloads
	makers["avro"] = payloadWorkload{"AVRO", "order.avsc", orderAvro, "\x00\x00\x00\x00\x01", avroOrder, 1}.write
	makers["protobuf"] = payloadWorkload{"PROTOBUF", "order.proto", orderProto, "\x00\x00\x00\x00\x01\x00", protobufOrder, 1}.write
	makers["10000-schemas"] = payloadWorkload{"AVRO", "order.avsc", orderAvro, "\x00\x00\x00\x00\x01", avroOrder, manySchemas}.write
}

func (b *bench) payloads() error {
	build := exec.Command("go", "build", "-o", b.path("peer"), "./internal/dev/bench/peer")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building peer: %w", err)
	}
	fmt.Println("| `dump -r -o json --schemas` | library on one core, s | kseg, s | × library | peak MiB |")
	fmt.Println("| --- | --: | --: | --: | --: |")
	for _, job := range [][2]string{{"avro", "order.avsc"}, {"protobuf", "order.proto"}, {"10000-schemas", "order.avsc"}} {
		dir, err := b.workload(job[0])
		if err != nil {
			return err
		}
		dump := append(b.kseg("dump -r -o json LOG --schemas", firstPartition(dir)), filepath.Join(dir, "_schemas-0"))
		// A record that is refused costs little, and would flatter the time.
		if refused, err := exec.Command(dump[0], append(dump[1:], "--undecodable", "-n", "1")...).Output(); err != nil || len(refused) > 0 {
			return fmt.Errorf("%s is not decoded: %s", job[0], cmp.Or(string(refused), fmt.Sprint(err)))
		}
		results, err := measure(b.runs, []string{b.path("peer"), filepath.Join(dir, job[1]), filepath.Join(dir, "values")}, dump)
		if err != nil {
			return err
		}
		peer, kseg := results[0], results[1]
		fmt.Printf("| %s | %.2f | %.2f | %.2f | %.0f |\n", job[0], peer.time.Seconds(), kseg.time.Seconds(), kseg.over(peer), kseg.peakMiB)
	}
	return nil
}

func (w payloadWorkload) write(dir string) error {
	r := rand.New(rand.NewPCG(1, 15))
	var values []byte
	orders := inBatches(payloadRecords, 70, func(offset int64) (key, value []byte) {
		body := w.encode(r, offset)
		values = protowire.AppendBytes(values, body)
		return fmt.Appendf(nil, "order-%d", offset), append([]byte(w.frame), body...)
	})
	schemas := inBatches(w.schemas, 1, func(offset int64) (key, value []byte) {
		subject, schema := "orders-value", w.schema
		if offset > 0 {
			subject, schema = fmt.Sprintf("topic-%d-value", offset), unusedSchema(r)
		}
		text, _ := json.Marshal(schema)
		return fmt.Appendf(nil, `{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1}`, subject),
			fmt.Appendf(nil, `{"subject":%q,"version":1,"id":%d,"schemaType":%q,"schema":%s,"deleted":false}`, subject, offset+1, w.schemaType, text)
	})
	return cmp.Or(
		logtest.WriteBatches(firstPartition(dir), 0, orders...),
		logtest.WriteBatches(filepath.Join(dir, "_schemas-0"), 0, schemas...),
		os.WriteFile(filepath.Join(dir, w.schemaFile), []byte(w.schema), 0o644),
		os.WriteFile(filepath.Join(dir, "values"), values, 0o644))
}

func inBatches(records, perBatch int, next func(offset int64) (key, value []byte)) []logtest.Batch {
	batches := make([]logtest.Batch, (records+perBatch-1)/perBatch)
	for i := range records {
		key, value := next(int64(i))
		batch := &batches[i/perBatch]
		batch.Magic = 2
		batch.Records = append(batch.Records, logtest.Record{Offset: int64(i), Timestamp: logtest.Epoch + int64(i), Key: key, Value: value})
	}
	return batches
}

// unusedSchema is about 4 KB. Its random names make it harder to compress than a real one.
func unusedSchema(r *rand.Rand) string {
	fields := make([]string, 50)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"f%08x","type":["null","string"],"default":null,"doc":"%08x"}`, r.Uint32(), r.Uint32())
	}
	return fmt.Sprintf(`{"type":"record","name":"R%x","fields":[%s]}`, r.Uint32(), strings.Join(fields, ","))
}

func word(r *rand.Rand, prefix string) string { return fmt.Sprint(prefix, r.IntN(100_000)) }

func weight(r *rand.Rand) uint64 { return math.Float64bits(float64(r.IntN(100_000)) / 1000) }

func avroOrder(r *rand.Rand, offset int64) []byte {
	text := func(b []byte, s string) []byte { return append(binary.AppendVarint(b, int64(len(s))), s...) }
	b := text(binary.AppendVarint(nil, r.Int64()), word(r, "customer-"))
	b = binary.AppendVarint(binary.AppendVarint(b, r.Int64N(3)), logtest.Epoch+offset)
	b = binary.BigEndian.AppendUint32(binary.AppendVarint(b, 4), r.Uint32N(1e7))
	if b = append(b, byte(offset%2*2)); offset%2 == 1 {
		b = text(b, word(r, "leave it at door "))
	}
	lines := 1 + r.Int64N(5)
	b = binary.AppendVarint(b, lines)
	for range lines {
		b = binary.LittleEndian.AppendUint64(binary.AppendVarint(text(b, word(r, "sku-")), 1+r.Int64N(9)), weight(r))
	}
	b = binary.AppendVarint(append(b, 0), 2)
	return append(text(text(text(text(b, "channel"), word(r, "web-")), "region"), word(r, "eu-")), 0)
}

func protobufOrder(r *rand.Rand, offset int64) []byte {
	number := func(field protowire.Number, n int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(n))
	}
	nested := func(field protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), bytes.Join(parts, nil))
	}
	text := func(field protowire.Number, s string) []byte { return nested(field, []byte(s)) }
	placed := logtest.Epoch + offset
	fields := [][]byte{
		number(1, r.Int64()), text(2, word(r, "customer-")), number(3, r.Int64N(3)),
		nested(4, number(1, placed/1000), number(2, placed%1000*1e6)), number(5, r.Int64N(1e7)),
	}
	if offset%2 == 1 {
		fields = append(fields, text(6, word(r, "leave it at door ")))
	}
	for range 1 + r.IntN(5) {
		grams := protowire.AppendFixed64(protowire.AppendTag(nil, 3, protowire.Fixed64Type), weight(r))
		fields = append(fields, nested(7, text(1, word(r, "sku-")), number(2, 1+r.Int64N(9)), grams))
	}
	fields = append(fields, nested(8, text(1, "channel"), text(2, word(r, "web-"))), nested(8, text(1, "region"), text(2, word(r, "eu-"))))
	return bytes.Join(fields, nil)
}
