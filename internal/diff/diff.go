// Package diff compares two replicas. It aligns their records by offset,
// whatever their batches and segments.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"kseg/decode/schema"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Relation says how two replicas compare.
type Relation string

// The relations.
const (
	// Same means that both sides have the same records.
	Same Relation = "same"
	// Consistent means that one side lags, or retention or compaction has gone further on it.
	Consistent Relation = "consistent"
	// Gap means that one side lacks records inside its log, and compaction does not explain it.
	Gap Relation = "gap"
	// Diverged means that the sides have different records at one offset.
	Diverged Relation = "diverged"
	// OnlyA and OnlyB mean that only that side has the partition.
	OnlyA Relation = "only-a"
	OnlyB Relation = "only-b"
)

// Result compares one partition. The arrays hold side A, then side B.
type Result struct {
	// Partitions holds nil for a side that lacks the partition.
	Partitions [2]*logdir.Partition
	TopicIDs   [2]string
	Relation   Relation
	// Only counts the records at offsets that the other side lacks.
	Only [2]int64
	// FirstGap is the first of those offsets that lies inside the other side's log, or -1.
	FirstGap int64
	// Equal and Different count the offsets that both sides have.
	Equal, Different int64
	// FirstDifference is -1 if there is none, and Records are the two at it.
	FirstDifference int64
	Records         [2]*locate.Location
	// Damaged says that part of a log is missing or could not be read.
	Damaged bool

	// logStarts are the sides' log start offsets, or -1 while they are not known.
	logStarts [2]int64
	// keyless says that some record has no key, which a compacted topic refuses.
	keyless bool
	// unreplaced is indexed by the side that lacks the records.
	unreplaced [2]unreplaced
}

// Partition is whichever side is there.
func (r *Result) Partition() *logdir.Partition { return cmp.Or(r.Partitions[0], r.Partitions[1]) }

// Disagree reports whether the replicas differ in a way that replication will not put right.
func (r *Result) Disagree() bool { return r.Relation == Diverged || r.Relation == Gap }

// Compare gives each partition's result to done. reporter gets the damage.
func Compare(ctx context.Context, options walk.Options, decoding display.Decoding, a, b logdir.Found, reporter finding.Reporter, done func(*Result) error) error {
	pairs, err := pairUp(a, b)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	options.Jobs = (cmp.Or(options.Jobs, runtime.GOMAXPROCS(0)) + 1) / 2
	var sides [2]*side
	for i := range sides {
		var partitions []*logdir.Partition
		for _, both := range pairs {
			if both[i] != nil {
				partitions = append(partitions, both[i])
			}
		}
		sides[i] = startSide(ctx, options, partitions)
		defer sides[i].drain()
	}
	defer cancel()

	for _, both := range pairs {
		concerns := &walk.CompletenessReporter{Reporter: reporter}
		result := &Result{Partitions: both, FirstDifference: -1, FirstGap: -1, unreplaced: [2]unreplaced{{}, {}}}
		if err := result.compareRecords(sides, concerns); err != nil {
			return err
		}
		// Without all of a side's files, "consistent" would be a guess.
		if concerns.Failed {
			continue
		}
		result.Damaged = concerns.Incomplete
		if result.FirstGap >= 0 && result.Different == 0 && result.mayBeCompacted() {
			result.FirstGap = result.firstUnreplaced(sides)
		}
		result.unreplaced = [2]unreplaced{}
		if err := result.setRelation(ctx, locate.Seeker{Options: options.Options, Decoding: decoding}, reporter); err != nil {
			return err
		}
		if err := done(result); err != nil {
			return err
		}
	}
	return nil
}

// compareRecords reads both sides to the partition's end, and counts the records that are equal, differ or are on one side only.
func (r *Result) compareRecords(sides [2]*side, reporter finding.Reporter) error {
	for i, p := range r.Partitions {
		if sides[i].ended, sides[i].logEnd = p == nil, -1; p != nil {
			r.logStarts[i] = p.LogStart()
		}
	}
	for a, b := sides[0], sides[1]; ; {
		for i, s := range sides {
			if err := s.refill(reporter); err != nil {
				return err
			}
			if r.logStarts[i] < 0 && len(s.hashes) > 0 {
				r.logStarts[i] = s.hashes[0].offset
			}
			r.keyless = r.keyless || s.keyless
			s.keyless = false
		}
		switch {
		case len(a.hashes) > 0 && len(b.hashes) > 0:
			a.hashes, b.hashes = r.compareHashes(a.hashes, b.hashes)
		case len(a.hashes)+len(b.hashes) == 0:
			return nil
		default:
			for i, s := range sides {
				for _, m := range s.hashes {
					r.countOnlyOn(i, m, m.offset < sides[1-i].logEnd)
				}
				s.hashes = nil
			}
		}
	}
}

// countOnlyOn counts a record that only side i has. beforeEnd says that the other log goes on after it.
func (r *Result) countOnlyOn(i int, m recordHash, beforeEnd bool) {
	r.markReplaced(m)
	if r.Only[i]++; !beforeEnd || m.offset < r.logStarts[1-i] {
		return
	}
	if r.unreplaced[1-i].add(m); r.FirstGap < 0 {
		r.FirstGap = m.offset
	}
}

// compareHashes compares two runs of hashes by offset until one runs out, and returns what is left of both.
func (r *Result) compareHashes(a, b []recordHash) (restA, restB []recordHash) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == b[0]:
			r.Equal++
			r.markReplaced(a[0])
			a, b = a[1:], b[1:]
		case a[0].offset < b[0].offset:
			r.countOnlyOn(0, a[0], true)
			a = a[1:]
		case a[0].offset > b[0].offset:
			r.countOnlyOn(1, b[0], true)
			b = b[1:]
		default:
			if r.Different++; r.Different == 1 {
				r.FirstDifference = a[0].offset
			}
			a, b = a[1:], b[1:]
		}
	}
	return a, b
}

// mayBeCompacted reports whether the log cleaner can have made a gap. A follower
// copies its leader's gaps, so either side's cleaner checkpoint counts.
func (r *Result) mayBeCompacted() bool {
	neverCleaned := r.Damaged || r.keyless
	for _, p := range r.Partitions {
		if p.Compacted() || schema.Topic(p.Topic).Keyed() {
			return true
		}
		neverCleaned = neverCleaned || p.LogDir != nil && p.LogDir.HasBrokerFiles && len(p.CheckpointWarnings(sidefile.CleanerOffsets)) == 0
	}
	return !neverCleaned
}

// setRelation sets Relation from the counts. It also reads TopicIDs and Records, and reports topic ids that differ.
func (r *Result) setRelation(ctx context.Context, seeker locate.Seeker, reporter finding.Reporter) error {
	switch {
	case r.Partitions[1] == nil:
		r.Relation = OnlyA
	case r.Partitions[0] == nil:
		r.Relation = OnlyB
	case r.Different > 0:
		r.Relation = Diverged
	case r.FirstGap >= 0:
		r.Relation = Gap
	case r.Only != [2]int64{}:
		r.Relation = Consistent
	default:
		r.Relation = Same
	}
	for i, p := range r.Partitions {
		if p == nil {
			continue
		}
		var err error
		if r.TopicIDs[i], err = p.TopicID(); err != nil {
			f := p.Finding(finding.CheckpointMalformed, p.TopicIDFile, "The topic ids were not compared: "+logdir.Cause(err).Error()+".")
			err = reporter.Finding(f.With(finding.PartitionMetadata).With(finding.FileIgnored))
		}
		if err == nil && r.Relation == Diverged && p.Segments[0].Rereadable() {
			r.Records[i], err = seeker.Find(ctx, p, locate.Target{Value: r.FirstDifference})
		}
		if err != nil {
			return err
		}
	}
	if a, b := r.TopicIDs[0], r.TopicIDs[1]; a != b && a != "" && b != "" {
		message := fmt.Sprintf("The topic ids differ: A has %s, B has %s.", a, b)
		return reporter.Finding(r.Partitions[1].Finding(finding.TopicIDMismatch, r.Partitions[1].TopicIDFile, message))
	}
	return nil
}
