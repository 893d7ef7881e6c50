//go:build unix

package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"

	"kseg/decode/schema"
	"kseg/index"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
	"kseg/internal/epoch"
	"kseg/internal/sidefile"
)

func init() {
	sections["forecast"] = (*bench).forecast
	makers["10000-partition-node"] = workloads["10000-partitions"].writeNode
}

// forecast compares verify with itself: choosing the partitions by a glob checks each as before, but judges no node.
func (b *bench) forecast() error {
	dir, err := b.workload("10000-partition-node")
	if err != nil {
		return err
	}
	results, err := measure(2*b.runs, b.kseg("verify --strict --topic * LOG", dir), b.kseg("verify --strict LOG", dir))
	if err != nil {
		return err
	}
	fmt.Print("| `verify` of 10,000 partitions | s | × | peak MiB |\n| --- | --: | --: | --: |\n")
	for i, name := range []string{"without the forecast", "with it"} {
		fmt.Printf("| %s | %.2f | %.2f | %.0f |\n", name, results[i].time.Seconds(), results[i].over(results[0]), results[i].peakMiB)
	}
	return nil
}

// writeNode writes the workload as a broker leaves it at a clean shutdown.
func (w workload) writeNode(dir string) error {
	end := int64(w.partitions + 1)
	id := kraft.ID(1)
	var offsets []byte
	for number := range w.partitions {
		partition, orders := filepath.Join(dir, fmt.Sprintf("orders-%d", number)), &logtest.Orders{PerBatch: 70}
		for range w.segments {
			if err := logtest.WriteOrders(partition, orders, w.segmentSize); err != nil {
				return err
			}
		}
		err := cmp.Or(
			os.WriteFile(filepath.Join(partition, "partition.metadata"), []byte("version: 0\ntopic_id: "+base64.RawURLEncoding.EncodeToString(id[:])), 0o600),
			os.WriteFile(filepath.Join(partition, sidefile.EpochsName), sidefile.EncodeEpochs(epoch.History{{}}), 0o600),
			os.WriteFile(logtest.Path(partition, orders.Next, ".snapshot"), index.EncodeSnapshot(nil), 0o600))
		if err != nil {
			return err
		}
		offsets = fmt.Appendf(offsets, "orders %d %d\n", number, orders.Next)
	}
	checkpoint := fmt.Sprintf("0\n%d\n%s", w.partitions, offsets)
	for name, text := range map[string]string{
		sidefile.MetaName: "version=1\nnode.id=1\ncluster.id=AAAAAAAAAAAAAAAAAAAAzw\n", ".kafka_cleanshutdown": "",
		"recovery-point-offset-checkpoint": checkpoint, "replication-offset-checkpoint": checkpoint,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	metadata := filepath.Join(dir, "__cluster_metadata-0")
	producerIDs, err := schema.NewMessage("ProducerIdsRecord", 0, schema.Fields{"nextProducerId": schema.IntOf(1000)}).Encode()
	if err != nil {
		return err
	}
	return cmp.Or(logtest.WriteBatches(metadata, end), kraft.WriteSnapshot(metadata, end, func(yield func(kraft.Record) bool) {
		yield(producerIDs)
		yield(kraft.Topic("orders", 1))
		for number := range int32(w.partitions) {
			yield(kraft.Partition(1, number, 1, 2, 3))
		}
	}))
}
