// Package diff answers one question: do two replicas agree? It aligns their
// records by offset, whatever their batches and segments. It stands on walk and
// locate.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"kseg/internal/finding"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// Relation is how two replicas stand to each other.
type Relation string

// The relations.
const (
	Same Relation = "same"
	// Consistent means that no offset holds two different records.
	Consistent Relation = "consistent"
	Diverged   Relation = "diverged"
	OnlyA      Relation = "only-a"
	OnlyB      Relation = "only-b"
)

// Result compares one partition. The arrays hold side A, then side B.
type Result struct {
	// Partitions holds nil for a side that lacks the partition.
	Partitions [2]*logdir.Partition
	TopicIDs   [2]string
	Relation   Relation
	// Only counts the records at offsets that the other side lacks.
	Only [2]int64
	// Equal and Different count the offsets that both sides have.
	Equal, Different int64
	// FirstDifference is -1 if there is none, and Records are the two at it.
	FirstDifference int64
	Records         [2]*locate.Location
	// Doubtful says that part of a log is missing or could not be read.
	Doubtful bool
}

// Partition is whichever side is there.
func (r *Result) Partition() *logdir.Partition { return cmp.Or(r.Partitions[0], r.Partitions[1]) }

// Compare gives each partition's result to done. reporter gets the damage.
func Compare(ctx context.Context, options walk.Options, a, b logdir.Found, reporter finding.Reporter, done func(*Result) error) error {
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
		defer sides[i].wait()
	}
	defer cancel()

	for _, both := range pairs {
		concerns := &walk.Concerns{Reporter: reporter}
		result := &Result{Partitions: both, FirstDifference: -1}
		if err := result.align(sides, concerns); err != nil {
			return err
		}
		// Without all of a side's files, "consistent" would be a guess.
		if concerns.Failed {
			continue
		}
		result.Doubtful = concerns.Doubtful
		if err := result.conclude(ctx, locate.Seeker{Options: options.Options}, reporter); err != nil {
			return err
		}
		if err := done(result); err != nil {
			return err
		}
	}
	return nil
}

func (r *Result) align(sides [2]*side, reporter finding.Reporter) error {
	a, b := sides[0], sides[1]
	a.ended, b.ended = r.Partitions[0] == nil, r.Partitions[1] == nil
	for {
		if err := cmp.Or(a.refill(reporter), b.refill(reporter)); err != nil {
			return err
		}
		switch {
		case len(a.marks) > 0 && len(b.marks) > 0:
			a.marks, b.marks = r.merge(a.marks, b.marks)
		case len(a.marks)+len(b.marks) == 0:
			return nil
		default:
			r.Only[0] += int64(len(a.marks))
			r.Only[1] += int64(len(b.marks))
			a.marks, b.marks = nil, nil
		}
	}
}

// merge goes on until one side runs out, and returns what is left of both.
func (r *Result) merge(a, b []mark) (restA, restB []mark) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == b[0]:
			r.Equal++
		case a[0].offset < b[0].offset:
			r.Only[0]++
			a = a[1:]
			continue
		case a[0].offset > b[0].offset:
			r.Only[1]++
			b = b[1:]
			continue
		default:
			if r.Different++; r.Different == 1 {
				r.FirstDifference = a[0].offset
			}
		}
		a, b = a[1:], b[1:]
	}
	return a, b
}

func (r *Result) conclude(ctx context.Context, seeker locate.Seeker, reporter finding.Reporter) error {
	switch {
	case r.Partitions[1] == nil:
		r.Relation = OnlyA
	case r.Partitions[0] == nil:
		r.Relation = OnlyB
	case r.Different > 0:
		r.Relation = Diverged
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
			err = reporter.Finding(f.Given(finding.PartitionMetadata).Given(finding.DoneWithout))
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
		return reporter.Finding(r.Partitions[1].Finding(finding.TopicIDMismatch, r.Partitions[1].Metadata, message))
	}
	return nil
}
