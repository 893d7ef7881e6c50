//go:build unix

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/agree"
	"kseg/internal/broker/load"
	"kseg/internal/broker/release"
	"kseg/internal/cluster"
	"kseg/internal/dev/logtest"
	"kseg/internal/epoch"
	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

func init() {
	sections["cluster"] = (*bench).cluster
	for _, size := range clusterSizes {
		makers[size.name()] = size.write
	}
}

// clusterSize is a cluster that has crashed, with three equal replicas of ten segments for each partition.
type clusterSize struct{ nodes, replicasPerNode int }

var clusterSizes = []clusterSize{{3, 4000}, {25, 2000}, {50, 2000}, {100, 2000}}

func (s clusterSize) name() string { return fmt.Sprintf("%d-inventories", s.nodes) }

func (b *bench) cluster() error {
	fmt.Print("| nodes | replicas | one inventory, MB | `verify`, s | µs a replica | peak MiB | `report -o html`, s | peak MiB " +
		"| `repair --dry-run`, s | µs a replica | peak MiB |\n" + strings.Repeat("| --: ", 11) + "|\n")
	for _, size := range clusterSizes {
		dir, err := b.workload(size.name())
		if err != nil {
			return err
		}
		files, err := filepath.Glob(filepath.Join(dir, "*.gz"))
		if err != nil {
			return err
		}
		info, err := os.Stat(files[0])
		if err != nil {
			return err
		}
		// The first file is node 0's.
		afterPowerCut := append([]string{filepath.Join(dir, cutInventory), filepath.Join(dir, cluster.MetadataDirName)}, files[1:]...)
		results, err := measure(b.runs, append(b.kseg("verify -o json", ""), files...), append(b.kseg("report -o html", ""), files...),
			append(b.kseg("repair --dry-run -o json", ""), afterPowerCut...))
		if err != nil {
			return err
		}
		replicas, verify, report, repair := size.nodes*size.replicasPerNode, results[0], results[1], results[2]
		fmt.Printf("| %d | %d | %.1f | %.1f | %d | %.0f | %.1f | %.0f | %.1f | %d | %.0f |\n", size.nodes, replicas, float64(info.Size())/1e6,
			verify.time.Seconds(), verify.time.Microseconds()/int64(replicas), verify.peakMiB, report.time.Seconds(), report.peakMiB,
			repair.time.Seconds(), repair.time.Microseconds()/int64(replicas), repair.peakMiB)
	}
	return nil
}

// cutInventory is node 0's if it had lost the last segment of each replica.
const cutInventory = "node-0.cut"

// write makes the inventories directly, since the disks would be millions of files.
func (s clusterSize) write(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	const logDir, perTopic = "/var/lib/kafka/data", 50
	state := &inventory.Metadata{LastChangeOffset: -1, NextProducerID: producers, Voters: []inventory.Voter{{ID: 0}, {ID: 1}, {ID: 2}}}
	nodes := make([]*inventory.Node, s.nodes)
	for id := range nodes {
		log := inventory.AbsentReplica("__cluster_metadata", 0)
		log.Dir, log.Segments = logDir+"/__cluster_metadata-0", []inventory.Segment{{}}
		nodes[id] = &inventory.Node{
			ID: int32(id), ClusterID: "bench", KRaft: true, Dirs: []inventory.Dir{{Path: logDir, CleanShutdownEpoch: -1, HasMetadataLog: true}},
			Forecasts: []*load.Forecast{{Release: release.Default(), NodeID: int32(id), Dirs: []string{logDir}, Starts: true, HasAllLogDirs: true}},
			Replicas:  []*inventory.Replica{log},
			Metadata:  func() (*inventory.Metadata, error) { return state, nil },
			Clients:   func() (*inventory.Clients, error) { return new(inventory.Clients), nil },
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range (s.nodes*s.replicasPerNode + 2) / 3 {
		if i%perTopic == 0 {
			var id kafka.UUID
			binary.BigEndian.PutUint64(id[1:], random.Uint64())
			state.Topics = append(state.Topics, inventory.Topic{Name: fmt.Sprintf("orders.%d", i/perTopic), ID: id.String(), MinISR: 2})
		}
		topic, ids := &state.Topics[i/perTopic], []int32{int32(i % s.nodes), int32((i + 1) % s.nodes), int32((i + 2) % s.nodes)}
		topic.Partitions = append(topic.Partitions, inventory.Assignment{Number: int32(i % perTopic), Leader: ids[0], Replicas: ids, ISR: ids})
		r := inventory.AbsentReplica(topic.Name, int32(i%perTopic))
		r.TopicID, r.Dir, r.LastTime = topic.ID, logDir+"/"+r.Name().String(), logtest.Epoch
		for segment := range int32(10) {
			if segment%4 == 0 {
				r.Epochs = append(r.Epochs, epoch.Entry{Epoch: segment, Start: r.End.Offset})
			}
			r.Segments = append(r.Segments, inventory.Segment{Base: r.End.Offset, Bytes: 1<<30 - random.Int64N(1<<20), Time: r.LastTime})
			r.End, r.LastTime = epoch.OffsetAndEpoch{Offset: r.End.Offset + 1 + random.Int64N(1e7), Epoch: r.Epochs.Last()}, r.LastTime+random.Int64N(1e8)
		}
		r.HighWatermark = r.End.Offset
		for _, id := range ids {
			nodes[id].Replicas = append(nodes[id].Replicas, r)
			for _, extension := range []string{".index", ".timeindex"} {
				f := finding.New(finding.ZeroPadding, logtest.Path(r.Dir, r.Segments[9].Base, extension), "The index is padded with zeros, as a running broker leaves it.")
				f.Topic, f.Partition = r.Topic, r.Partition
				nodes[id].Findings = append(nodes[id].Findings, f.Bytes(random.Int64N(1e6), random.Int64N(1e7), 10<<20))
			}
		}
	}
	end, err := writeMetadataLog(filepath.Join(dir, cluster.MetadataDirName), state)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		n.Replicas[0].End, n.Logs = end, func() (*agree.Summary, error) { return transactionsOf(n), nil }
		if err := writeInventory(filepath.Join(dir, fmt.Sprintf("node-%d.json.gz", n.ID)), n); err != nil {
			return err
		}
	}
	for _, r := range nodes[0].Replicas[1:] {
		r.End.Offset, r.HighWatermark, r.Segments = r.Segments[9].Base, r.Segments[9].Base, r.Segments[:9]
	}
	return writeInventory(filepath.Join(dir, cutInventory), nodes[0])
}

func writeInventory(path string, n *inventory.Node) error {
	data, err := n.Encode()
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// writeMetadataLog writes a batch for each topic.
func writeMetadataLog(dir string, state *inventory.Metadata) (end epoch.OffsetAndEpoch, err error) {
	var log []byte
	var records []format.Record
	add := func(kind string, fields schema.Fields) {
		value, failure := schema.NewMessage(kind, 0, fields).Encode()
		records, end.Offset, err = append(records, format.Record{Offset: end.Offset, Timestamp: logtest.Epoch, Value: value}), end.Offset+1, errors.Join(err, failure)
	}
	add("FeatureLevelRecord", schema.Fields{"name": schema.StringOf(release.MetadataVersion), "featureLevel": schema.IntOf(release.Default().MaxLevels[release.MetadataVersion])})
	for _, topic := range state.Topics {
		id, _ := kafka.ParseUUID(topic.ID)
		add("TopicRecord", schema.Fields{"name": schema.StringOf(topic.Name), "topicId": schema.UUIDOf(id)})
		for _, p := range topic.Partitions {
			add("PartitionRecord", schema.Fields{
				"topicId": schema.UUIDOf(id), "partitionId": schema.IntOf(p.Number), "leader": schema.IntOf(p.Leader), "leaderEpoch": schema.IntOf(8),
				"replicas": schema.ArrayOf(p.Replicas, schema.IntOf), "isr": schema.ArrayOf(p.ISR, schema.IntOf),
			})
		}
		header := format.NewHeader(records...)
		header.LeaderEpoch = 1
		batch, failure := format.EncodeBatch(header, records...)
		log, records, end.Epoch, err = append(log, batch...), nil, header.LeaderEpoch, errors.Join(err, failure)
	}
	if err = errors.Join(err, os.Mkdir(dir, 0o700)); err != nil {
		return end, err
	}
	return end, os.WriteFile(logtest.Path(dir, 0, ".log"), log, 0o600)
}

const producers = 1000

// transactionsOf gives every fourth partition 8 producers with 64 transactions between them, and the node 4,000 commits.
func transactionsOf(n *inventory.Node) *agree.Summary {
	states, random := make([]*txn.EndState, len(n.Replicas)), rand.New(rand.NewPCG(uint64(n.ID), 3))
	for i, r := range n.Replicas {
		if states[i] = new(txn.EndState); r.Partition%4 != 1 {
			continue
		}
		first := random.Int64N(producers - 8)
		for k := range int64(64) {
			b := &walk.Batch{ControlType: format.Commit}
			b.Attributes, b.ProducerID, b.ProducerEpoch = format.AttrTransactional|format.AttrControl, first+k%8, int16(50*k+random.Int64N(50))
			b.Magic = 2
			b.BaseOffset, b.MaxTimestamp = r.End.Offset-1000*(64-k)+random.Int64N(1000), r.LastTime-1000*(64-k)+random.Int64N(1000)
			b.LastOffset = b.BaseOffset
			states[i].Add(b)
		}
	}
	summary := &agree.Summary{Logs: map[string]agree.LogSummary{}}
	for i, digest := range txn.Digests(states) {
		if log := (agree.LogSummary{Digest: digest}); len(digest.Producers) > 0 {
			summary.Logs[n.Replicas[i].Dir] = log
		}
	}
	var commits []groups.Position
	for i := range 4000 {
		r := n.Replicas[1+i%(len(n.Replicas)-1)]
		commits = append(commits, groups.Position{Group: fmt.Sprint("group-", i/50), TopicPartition: r.Name(), Offset: random.Int64N(r.End.Offset)})
	}
	summary.Logs[n.Replicas[1].Dir] = agree.LogSummary{Commits: commits}
	return summary
}
