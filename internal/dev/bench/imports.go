//go:build unix

package main

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"kseg/internal/dev/logtest"
)

const importingSchemas = 1000

// importWorkload is a topic with one record of each of many schemas, which all refer to one of about 7 KB.
type importWorkload struct{ schemaType, shared, importing, body string }

func init() {
	sections["imports"] = (*bench).imports
	var messages, records []string
	for i := range 70 {
		messages = append(messages, fmt.Sprintf("message Part%d { int64 id = 1; string name = 2; repeated string tags = 3; double weight = 4; }", i))
		records = append(records, fmt.Sprintf(`{"name":"p%d","type":["null",{"type":"record","name":"Part%[1]d","fields":[{"name":"id","type":"long"}]}]}`, i))
	}
	makers["protobuf-imports"] = importWorkload{
		"PROTOBUF", `syntax = "proto3"; ` + strings.Join(messages, "\n"),
		`syntax = "proto3"; import "shared"; message Event%d { Part0 part = 1; }`, "\x00\x0a\x02\x08\x01",
	}.write
	makers["avro-references"] = importWorkload{
		"AVRO", `{"type":"record","name":"shared","fields":[` + strings.Join(records, ",") + `]}`,
		`{"type":"record","name":"Event%d","fields":[{"name":"parts","type":["null","shared"]}]}`, "\x00",
	}.write
}

func (b *bench) imports() error {
	fmt.Println("| 1,000 schemas that share one | s | peak MiB |")
	fmt.Println("| --- | --: | --: |")
	for _, name := range []string{"avro-references", "protobuf-imports"} {
		dir, err := b.workload(name)
		if err != nil {
			return err
		}
		dump := append(b.kseg("dump -r -o json LOG --schemas", firstPartition(dir)), filepath.Join(dir, "_schemas-0"))
		if refused, err := exec.Command(dump[0], append(dump[1:], "--undecodable")...).Output(); err != nil || len(refused) > 0 {
			return fmt.Errorf("%s is not decoded: %.300s", name, fmt.Sprint(string(refused), err))
		}
		results, err := measure(b.runs, dump)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.0f |\n", name, results[0].time.Seconds(), results[0].peakMiB)
	}
	return nil
}

func (w importWorkload) write(dir string) error {
	events := inBatches(importingSchemas, 50, func(offset int64) (key, value []byte) {
		return nil, append(binary.BigEndian.AppendUint32([]byte{0}, uint32(offset+2)), w.body...)
	})
	if err := logtest.WriteBatches(firstPartition(dir), 0, events...); err != nil {
		return err
	}
	schemas := inBatches(1+importingSchemas, 1, func(offset int64) (key, value []byte) {
		subject, text, references := "shared", w.shared, ""
		if offset > 0 {
			subject, text, references = fmt.Sprint("event-", offset), fmt.Sprintf(w.importing, offset), `{"name":"shared","subject":"shared","version":1}`
		}
		return fmt.Appendf(nil, `{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1}`, subject),
			fmt.Appendf(nil, `{"subject":%q,"version":1,"id":%d,"schemaType":%q,"schema":%q,"references":[%s]}`, subject, offset+1, w.schemaType, text, references)
	})
	return logtest.WriteBatches(filepath.Join(dir, "_schemas-0"), 0, schemas...)
}
