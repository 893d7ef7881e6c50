package recovery

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kseg/internal/cluster"
	"kseg/internal/dev/logtest"
	"kseg/internal/epoch"
	"kseg/internal/input"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/sidefile"
	"kseg/internal/union"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeReplica draws a node's t-0: batches of two records, of which some are damaged. A deposed
// replica never saw the election at offset 12, and so has other records from there on.
func writeReplica(t *rapid.T, logDir string, node int) {
	const electedAt = 12
	dir, end := filepath.Join(logDir, "t-0"), 2*rapid.Int64Range(3, 12).Draw(t, "batches")
	segmentOffsets, history := 2*rapid.Int64Range(2, 5).Draw(t, "batches in a segment"), epoch.History{{}}
	if deposed := rapid.IntRange(0, 3).Draw(t, "deposed") == 3; !deposed && end > electedAt {
		history = append(history, epoch.Entry{Epoch: 1, Start: electedAt})
	}
	for base := int64(0); base < end; base += segmentOffsets {
		var batches []logtest.Batch
		for offset := base; offset < min(end, base+segmentOffsets); offset += 2 {
			b := logtest.Batch{Magic: 2, LeaderEpoch: history.At(offset)}
			for i := range int64(2) {
				b.Records = append(b.Records, logtest.Record{Offset: offset + i, Timestamp: logtest.Epoch + offset, Value: fmt.Append(nil, "epoch ", b.LeaderEpoch)})
			}
			batches = append(batches, b)
		}
		must(t, logtest.WriteBatches(dir, base, batches...))
		var log []byte
		for _, b := range batches {
			if log = b.Append(log); rapid.IntRange(0, 5).Draw(t, "damaged") == 5 {
				log[len(log)-2] ^= 1
			}
		}
		must(t, os.WriteFile(logtest.Path(dir, base, ".log"), log, 0o600))
		// verify waits for more writes to a log that was written just now.
		must(t, os.Chtimes(logtest.Path(dir, base, ".log"), time.Time{}, time.Now().Add(-time.Hour)))
	}
	must(t, os.WriteFile(filepath.Join(dir, sidefile.EpochsName), sidefile.EncodeEpochs(history), 0o600))
	meta := sidefile.Meta{Identity: sidefile.Identity{ClusterID: "c", NodeID: int32(node)}}
	must(t, os.WriteFile(filepath.Join(logDir, sidefile.MetaName), sidefile.EncodeMeta(meta), 0o600))
}

// offsetsAfterFill writes a replica's logs as union.Fill leaves them into an empty directory, and gives the offsets of their valid batches.
func offsetsAfterFill(t *rapid.T, request union.Request, dir string) cluster.Ranges {
	filled, err := union.Fill(t.Context(), walk.Options{}, request)
	must(t, errors.Join(err, os.CopyFS(dir, os.DirFS(request.Replica.Dir))))
	for name, change := range filled.Changes {
		if change.Content == nil {
			must(t, os.Remove(filepath.Join(dir, name)))
			continue
		}
		file, err := change.Content.Open(t.Context(), name)
		must(t, err)
		data, err := io.ReadAll(io.NewSectionReader(file, 0, change.Content.Size()))
		must(t, errors.Join(err, file.Close(), os.WriteFile(filepath.Join(dir, name), data, 0o600)))
	}
	var offsets []cluster.Range
	for _, segment := range input.Resolve(logdir.LocalFiles(t.Context()), dir).Partitions[0].Segments {
		for b := range segment.ValidBatches(0) {
			offsets = append(offsets, cluster.Range{First: b.BaseOffset, End: b.LastOffset + 1})
		}
	}
	return cluster.Union(offsets...)
}

func TestAfterPredictsTheOffsetsThatFillLeaves(t *testing.T) {
	logtest.Draw(t, func(rt *rapid.T) {
		root, d := t.TempDir(), &decider{topicHistory: metadata.NewTopicHistory()}
		var copies []*Copy
		for id := range rapid.IntRange(2, 3).Draw(rt, "nodes") {
			logDir := filepath.Join(root, fmt.Sprint("node", id))
			writeReplica(rt, logDir, id)
			found := input.Resolve(logdir.LocalFiles(rt.Context()), logDir)
			n, err := inventory.Take(rt.Context(), verify.Options{Now: time.UnixMilli(2 * logtest.Epoch)}, cluster.Nodes(found.LogDirs)[0], found.Partitions)
			must(rt, err)
			d.nodes, copies = append(d.nodes, n), append(copies, newCopy(n, n.Replicas[0]))
		}
		// A plan is predicted only if it is made from files, which have no Source.
		dirs := map[*Copy]*logdir.Partition{}
		for _, c := range copies {
			dirs[c], c.Source = c.Source, nil
		}
		p := &Partition{TopicPartition: kafka.TopicPartition{Topic: "t"}}
		d.chooseLeader(p, copies)
		d.Partitions = []*Partition{p}
		d.addParts()
		for i, c := range p.Copies {
			request := d.Parts[c.Node.ID].Replicas[0].FillRequest(c.Node.ID, dirs[c])
			if i == 0 {
				for _, other := range p.Copies[1:] {
					request.Others = append(request.Others, dirs[other])
				}
			}
			predicted := inventory.NewCopy(c.Node, p.replicaAfterPlan(c))
			if got, want := offsetsAfterFill(rt, request, filepath.Join(root, fmt.Sprint("after", i), "t-0")), predicted.ReadableOffsets(); !slices.Equal(got, want) {
				rt.Fatalf("node %d, with the leader on node %d: Fill leaves %v, and After predicts %v", c.Node.ID, p.Leader, got, want)
			}
		}
	})
}
