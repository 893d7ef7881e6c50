// Package salvage answers one question: how do I get back everything that is
// still readable? It is the only package that writes files, and it writes them
// only to a new directory. It stands on walk, txn and verify.
package salvage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/verify"
	"kseg/internal/walk"
)

// Options say where and how to write.
type Options struct {
	verify.Options
	// Dir is the new partition directory. A dry run may leave it empty.
	Dir           string
	DryRun        bool
	IndexInterval int64
	// StartSnapshot writes a producer snapshot at the first offset. After a clean
	// shutdown, a broker that finds no snapshot at all assumes that there are no
	// producers, and does not read the log to rebuild them.
	StartSnapshot bool
}

// Result is what was copied, and what was not.
type Result struct {
	verify.Totals
	Findings []finding.Finding
	// Lost says that data was left behind or was already missing.
	Lost         bool
	LostBytes    int64
	LogEndOffset int64
	// HasProducers says that the log has producer state for the broker to rebuild.
	HasProducers bool
}

// Run salvages one partition. After an error there is no Dir.
func Run(ctx context.Context, options Options, p *logdir.Partition) (*Result, error) {
	if options.Dir != "" {
		if err := checkTarget(options.Dir, p); err != nil {
			return nil, err
		}
	}
	ignoreEmptyCeilings(p)

	// A stray leader epoch shows only once the batches after it have been seen.
	// That is rare, and then the work is done again without those batches.
	result, strays, err := attempt(ctx, options, p, nil)
	if len(strays) > 0 {
		result, _, err = attempt(ctx, options, p, strays)
	}
	return result, err
}

// ignoreEmptyCeilings keeps an empty file with a wrong name from making sound batches look misplaced.
func ignoreEmptyCeilings(p *logdir.Partition) {
	for i := len(p.Segments) - 2; i >= 0; i-- {
		if info, err := p.Files.Stat(p.Segments[i+1].Path); err == nil && info.Size() == 0 {
			p.Segments[i].Next = p.Segments[i+1].Next
		}
	}
}

func attempt(ctx context.Context, options Options, p *logdir.Partition, drop []verify.EpochRun) (*Result, []verify.EpochRun, error) {
	stage, err := newStage(options, p)
	if err != nil {
		return nil, nil, err
	}
	defer stage.discard()
	c := newCopier(ctx, options, p, stage, drop)
	defer c.closeFiles()
	scan := walk.Partitions{Depth: walk.Records, Visit: func(*logdir.Partition) walk.Visitor { return c }}
	if err := scan.Run(ctx, options.Options.Options, []*logdir.Partition{p}); err != nil {
		return nil, nil, err
	}
	if drop == nil && len(c.strays) > 0 {
		return nil, c.strays, nil
	}
	if c.Batches == 0 && c.Lost {
		return nil, nil, cmp.Or(c.failure, fmt.Errorf("%s: holds no sound batch, so nothing was written; kseg verify tells why", p.Path()))
	}
	if options.DryRun {
		return &c.Result, nil, nil
	}
	if err := check(ctx, options, stage.dir, c.Batches); err != nil {
		return nil, nil, err
	}
	return &c.Result, nil, stage.publish(ctx)
}

// check reads the result back before it is given its name.
func check(ctx context.Context, options Options, dir string, batches int64) error {
	// These are the producer's doing, or too large to judge, and were copied on purpose.
	carriedOver := []finding.Code{finding.BadMaxTimestamp, finding.OverLimit, finding.LeaderEpoch}
	found := logdir.LocalFiles(ctx).Resolve([]string{dir}, nil)
	problems, read := found.Failures, int64(0)
	err := verify.Run(ctx, options.Options, found, func(report *verify.Report) error {
		read += report.Batches
		problems = append(problems, report.Failures...)
		for _, f := range report.Findings {
			if f.Severity == finding.Error && !slices.Contains(carriedOver, f.Code) {
				problems = append(problems, fmt.Errorf("%s at byte %d", f.Code, f.Position))
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(problems) == 0 && read == batches:
		return nil
	}
	problems = append(problems, fmt.Errorf("%d of %d batches", read, batches))
	return fmt.Errorf("%s: the copy did not verify (%w), and was removed; is the input still being written, or the disk failing?", options.Dir, problems[0])
}
