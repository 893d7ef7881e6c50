package txn

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// Coordinator answers from the __transaction_state partitions that are among some
// partitions or beside them. It reads them when it is first asked. A nil one knows
// nothing. It is not for use on several goroutines at once.
type Coordinator struct {
	options walk.Options
	// found is the partitions and log directories among the user's paths.
	found    logdir.Found
	reporter finding.Reporter

	// reportedElsewhere holds the partitions whose damage is reported anyway.
	reportedElsewhere map[*logdir.Partition]bool
	// defaultClusterID is the cluster of a log directory that has no cluster id.
	defaultClusterID string
	// clusters holds what has been read, by cluster id.
	clusters map[string]*clusterTxnState
}

// NewCoordinator reads nothing yet. reporter, unless nil, gets the damage in the coordinator's logs.
func NewCoordinator(options walk.Options, found logdir.Found, reporter finding.Reporter) *Coordinator {
	options.Progress = nil
	return &Coordinator{options: options, found: found, reporter: reporter, reportedElsewhere: map[*logdir.Partition]bool{}}
}

// clusterTxnState is what the transaction coordinators of one cluster have written, and what was read to compare with
// it.
type clusterTxnState struct {
	cluster *cluster.Cluster
	// image is empty if there is no metadata log to trust.
	image *metadata.Image
	// whyIncomplete says why a producer that is not in entries may still have an entry.
	whyIncomplete string
	// entries has the latest record of each transactional id, by producer id.
	entries map[int64]*Entry
	// decisions has each producer's decisions. It is nil until a lost marker needs them.
	decisions map[int64][]decision
	// summaries holds the transactions that are open in a partition's best copy.
	summaries map[*logdir.Partition]*Summary
	// endStates holds, by directory, the partitions that were searched for a marker.
	endStates map[string]*EndState
}

func (c *Coordinator) clusterIDOf(dir *logdir.LogDir) string {
	return cmp.Or(cluster.IDOfDir(dir), c.defaultClusterID)
}

// loadClusterOf reads the coordinators' logs of p's cluster, unless it has done so. history asks for the decisions too.
func (c *Coordinator) loadClusterOf(ctx context.Context, p *logdir.Partition, history bool) (*clusterTxnState, error) {
	if c.clusters == nil {
		c.clusters = map[string]*clusterTxnState{}
		// With several clusters, a directory that has no id belongs to none of them.
		if all, err := cluster.New(c.found); err == nil {
			c.defaultClusterID = all.ID
		}
	}
	id := c.clusterIDOf(p.LogDir)
	log := c.clusters[id]
	if log != nil && (log.decisions != nil || !history) {
		return log, nil
	}
	reporter := c.reporter
	if log == nil {
		nodes, err := cluster.New(logdir.Found{
			Partitions: slices.DeleteFunc(slices.Clone(c.found.Partitions), func(q *logdir.Partition) bool { return c.clusterIDOf(q.LogDir) != id }),
			LogDirs:    slices.DeleteFunc(slices.Concat(c.found.LogDirs, c.found.SiblingDirs), func(dir *logdir.LogDir) bool { return c.clusterIDOf(dir) != id }),
		})
		if err != nil {
			return nil, err
		}
		log = &clusterTxnState{cluster: nodes, image: metadata.NewImage(), summaries: map[*logdir.Partition]*Summary{}, endStates: map[string]*EndState{}}
		c.clusters[id] = log
	} else {
		reporter = nil
	}
	if history {
		log.decisions = map[int64][]decision{}
	}
	if err := c.read(ctx, log, reporter); err != nil {
		return nil, fmt.Errorf("the transactions cannot be compared with the coordinator's log: %w", err)
	}
	return log, nil
}

func (c *Coordinator) read(ctx context.Context, log *clusterTxnState, reporter finding.Reporter) error {
	const topic, usualPartitions = string(schema.Transactions), 50
	partitions, err := log.cluster.CopiesOfTopic(topic)
	if err != nil {
		return err
	}
	count := usualPartitions
	if len(partitions) > 0 && log.entries == nil {
		image, err := metadata.ImageOrEmpty(ctx, c.options, log.cluster)
		if log.image = image; err != nil {
			return err
		}
	}
	if known := log.image.Topic(topic); known != nil {
		count = known.PartitionCount()
	}
	log.entries, log.whyIncomplete = map[int64]*Entry{}, ""
	if count == 0 || len(partitions) != count || int(partitions[count-1][0].Number) != count-1 {
		log.whyIncomplete = whyCoordinatorAbsent
	}
	for _, copies := range partitions {
		chosen := cluster.Rank(copies, log.image.Leader(topic, copies[0].Number))[0].Partition
		if log.whyIncomplete == "" && log.outOfSync(chosen) {
			log.whyIncomplete = "The only copy of a partition of the coordinator's log is one that had fallen out of sync."
		}
		replay := &entryReplay{log: log, source: &coordinatorLog{partition: chosen, damagedUntil: -1}, entries: map[string]*Entry{}}
		if !c.reportedElsewhere[chosen] {
			replay.reporter = reporter
		}
		if err := replay.run(ctx, c.options); err != nil {
			return err
		}
	}
	return nil
}
