// Package verify holds the checks: of each log's batches, of its indexes against
// it, and of a partition's files against each other.
//
// What is wrong with a log's own bytes is found by walk, for every command. This
// package adds the rest, and joins it with what load says of the broker's start.
package verify

import (
	"context"
	"sync"
	"time"

	"kseg/internal/broker/load"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Options say how to verify.
type Options struct {
	walk.Options
	// Quick leaves the records of v2 data batches unread.
	Quick bool
	// StartupOnly leaves the flushed segments unread, as a start does.
	StartupOnly bool
	// LeadersPinned says that no follower has a record which its leader lacks, so a repair may append to the leaders.
	LeadersPinned bool
	// Now is the time that timestamps are compared with.
	Now time.Time
	// Startup is for the forecast.
	Startup load.Startup
}

// Totals counts what was read. Records includes control records.
type Totals struct {
	Partitions, Segments, Batches, Records, Bytes int64
	// Indexes counts the .index, .timeindex and .txnindex files that were checked against their logs.
	Indexes int64 `json:",omitempty"`
}

// Report is what was found in one partition, or beside the partitions of a log directory.
type Report struct {
	// Partition is nil for a log directory.
	Partition *logdir.Partition
	Totals
	// Findings are grouped by file.
	Findings []finding.Finding
	Failures []error
	// End is the offset after the log's last valid batch, or -1.
	End int64
	// HasProducerIDs says that some batch has a producer id, and HasTransactions that some batch is transactional.
	HasProducerIDs, HasTransactions bool
	// SkippedFlushed says that the flushed segments were not read, so HasProducerIDs is only assumed.
	SkippedFlushed bool
	// LastTransactions are the last few that have ended, and then those that are open.
	LastTransactions []*txn.Transaction
	// AfterLastPause is the last batch whose timestamp is more than a second after that of the batch before it.
	AfterLastPause OffsetAndTime
	// EndState is the state of the producers and their transactions at the log's end, for the comparison with other
	// logs.
	EndState txn.EndState

	// forecastInput is for the forecast, and reusable for Result.Recheck. Both are nil for a log directory.
	forecastInput *load.PartitionCheck
	reusable      map[string]reusableSegment
}

// OffsetAndTime is a batch's first offset and its time.
type OffsetAndTime struct {
	Offset int64 `json:"offset"`
	Time   int64 `json:"time"`
}

// Add adds another report's totals.
func (t *Totals) Add(other Totals) {
	t.Partitions += other.Partitions
	t.Segments += other.Segments
	t.Indexes += other.Indexes
	t.Batches += other.Batches
	t.Records += other.Records
	t.Bytes += other.Bytes
}

// run is the state that the checks of one walk over partitions share.
type run struct {
	ctx     context.Context
	options Options
	started time.Time
	deliver func(*partitionCheck) error
	// unchangedSegments has the segments that need not be read again, by their paths.
	unchangedSegments map[string]reusableSegment
	// flushed has each partition's segments that are left unread. It is nil without StartupOnly.
	flushed map[*logdir.Partition]flushedSegments
	// listedFindings counts the findings of the partitions that have ended.
	listedFindings int

	// mutex guards flushed while it is filled, the indexes that are read ahead of their logs, and the spare buffers for
	// them.
	mutex         sync.Mutex
	loadedIndexes map[*logdir.Reader]*indexFiles
	spareIndexes  []*indexFiles
}

// Run verifies what was found, and delivers the reports in order. It makes no forecast.
func Run(ctx context.Context, options Options, found logdir.Found, deliver func(*Report) error) error {
	return runReusing(ctx, options, found, nil, deliver)
}

// runReusing is Run, but takes the results for the segments in known, by path, without reading them.
func runReusing(ctx context.Context, options Options, found logdir.Found, known map[string]reusableSegment, deliver func(*Report) error) error {
	partitions, listed := withoutRepeats(found.Partitions), map[*logdir.LogDir]bool{}
	for _, dir := range found.LogDirs {
		listed[dir] = true
		report, err := checkLogDir(ctx, options, dir)
		if err != nil {
			return err
		}
		if err := deliver(report); err != nil {
			return err
		}
	}
	return walk.EachDisk(ctx, options.Options, partitions, func(ctx context.Context, disk *walk.Disk) error {
		options := options
		options.Options = disk.Options
		return checkAll(ctx, options, disk.Partitions, known, func(check *partitionCheck) error {
			report, err := check.confirmedReport()
			if err != nil {
				return err
			}
			p := check.Partition
			report.forecastInput.LogDir = p.LogDir
			return disk.InOrder(p, func() error {
				if p.LogDir != nil && !listed[p.LogDir] {
					listed[p.LogDir] = true
					report.Findings = append(report.Findings, p.CheckpointWarnings(sidefile.Checkpoints[:]...)...)
				}
				return deliver(report)
			})
		})
	})
}

// withoutRepeats lets `verify DIR/*` check each segment once, though it names each of its files.
func withoutRepeats(partitions []*logdir.Partition) []*logdir.Partition {
	seen := map[string]bool{}
	var unique []*logdir.Partition
	for _, p := range partitions {
		if path := checkedPath(p); !seen[path] {
			seen[path], unique = true, append(unique, p)
		}
	}
	return unique
}

// checkedPath is one path for a log and for each of its indexes.
func checkedPath(p *logdir.Partition) string {
	if p.RequestedFile != nil && len(p.Segments) > 0 {
		return p.Segments[0].Path
	}
	return p.Path()
}

func checkAll(ctx context.Context, options Options, partitions []*logdir.Partition, known map[string]reusableSegment, deliver func(*partitionCheck) error) error {
	r := &run{ctx: ctx, options: options, started: time.Now(), deliver: deliver, unchangedSegments: known, loadedIndexes: map[*logdir.Reader]*indexFiles{}}
	partitionWalk := walk.Partitions{Depth: walk.Records, Prepare: r.loadIndexes, VisitorChecksEnd: true, Segments: r.segmentsToRead, NewVisitor: r.newPartitionCheck}
	if options.StartupOnly {
		r.findFlushed(partitions)
	}
	if options.Quick {
		partitionWalk.Depth = walk.Headers
	}
	return partitionWalk.Run(ctx, options.Options, partitions)
}

// checkOne checks one partition by itself, in the middle of another walk.
func checkOne(ctx context.Context, options Options, p *logdir.Partition) (check *partitionCheck, err error) {
	options.Progress = nil
	err = checkAll(ctx, options, []*logdir.Partition{p}, nil, func(done *partitionCheck) error {
		check = done
		return nil
	})
	return check, err
}
