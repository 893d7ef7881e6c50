package query

import (
	"cmp"
	"context"
	"errors"

	"kseg/format"
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/fingerprint"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/walk"
)

// dumpPass is one walk over some partitions' logs that produces rows, and that walk's visitor.
type dumpPass struct {
	*Dump
	walk.NopVisitor
	out emitter
	// offsets is the range to read: that of the Selection, or a part of it.
	offsets walk.Bounds
	seeker  locate.Seeker
	ctx     context.Context
	// outcomes looks up whether a transaction was committed or aborted, for each whole partition of the pass.
	outcomes map[*logdir.Partition]*locate.Outcomes
	// committedView is the partition as a read_committed consumer sees it, with --committed. fingerprints has the
	// offset of each key's last record with --latest, or of each record's first copy with --duplicates. prescanReporter
	// is set with any of the three.
	committedView   *txn.CommittedView
	fingerprints    *fingerprint.Table
	prescanReporter *prescanReporter
	// visitor, if set, takes the place of the pass as the walk's visitor.
	visitor walk.Visitor
	// segments and seekLog, if set, limit the walk further.
	segments func(*logdir.Partition) []*logdir.Segment
	seekLog  func(log *logdir.Reader)
	// findingPending says that the last finding was passed on, and is about the next piece.
	findingPending bool
}

func (d *Dump) newPass(out emitter) *dumpPass {
	seeker := locate.Seeker{Options: d.Options.Options, NoIndex: d.NoIndex}
	return &dumpPass{Dump: d, out: out, offsets: d.Offsets, seeker: seeker, outcomes: map[*logdir.Partition]*locate.Outcomes{}}
}

func (p *dumpPass) run(ctx context.Context, partitions ...*logdir.Partition) error {
	dump := walk.Partitions{
		Wanted: &p.offsets, Segments: p.segments, Seek: p.seek, NewExtractor: p.newWorker,
		NewVisitor: func(*logdir.Partition) walk.Visitor { return cmp.Or[walk.Visitor](p.visitor, p) },
	}
	p.ctx = ctx
	for _, partition := range partitions {
		p.prepareOutcomes(partition.Whole())
	}
	err := dump.Run(ctx, p.Options, partitions)
	if errors.Is(err, errLimitReached) {
		return cmp.Or(locate.ReportGaps(&dump, dump.NewVisitor(nil)), err)
	}
	return err
}

// prepareOutcomes returns a partition's entry in outcomes. The first call adds the entry and warns of an unreliable log
// start offset, and must come before the workers start.
func (p *dumpPass) prepareOutcomes(whole *logdir.Partition) *locate.Outcomes {
	if p.outcomes[whole] == nil {
		p.outcomes[whole] = &locate.Outcomes{Seeker: p.seeker, Partition: whole}
		p.warnOfLogStart(whole)
	}
	return p.outcomes[whole]
}

func (p *dumpPass) seek(log *logdir.Reader) {
	if p.offsets.From > log.Base {
		log.From = p.seeker.ByOffset(log, p.offsets.From).Position
	}
	if p.Times.From > format.NoTimestamp {
		log.From = max(log.From, p.seeker.ByTime(log, p.Times.From).Position)
	}
	if p.seekLog != nil {
		p.seekLog(log)
	}
}

func (p *dumpPass) sourceOf(log *logdir.Reader) *display.Source {
	source := display.SourceOf(log.Segment, p.Decoder)
	if source.Size, source.LargestOffset = log.Size, log.Next; log.Next == 0 {
		// A record seldom takes fewer bytes than this on disk.
		const recordSize, streamSize = 16, 1 << 24
		source.LargestOffset = max(0, log.Base, log.FirstOffset) + log.Size/recordSize
		if log.Size < 0 {
			source.LargestOffset += streamSize / recordSize
		}
	}
	return source
}

func (p *dumpPass) Finding(f finding.Finding) error {
	if p.findingPending = f.Severity > finding.Note && !p.prescanReporter.hasReported(keyOf(f)); !p.findingPending {
		return nil
	}
	return p.out.Finding(f)
}

func (p *dumpPass) Failure(err error) {
	if !p.prescanReporter.hasReported(findingKey{file: err.Error()}) {
		p.out.Failure(err)
	}
}

func (p *dumpPass) Batch(b *walk.Batch) error {
	if p.findingPending && b.Fault != nil {
		p.out.attachRows(b.Items)
	}
	p.findingPending = false
	return nil
}

// prescanReporter reports the findings of the reads that come before a partition's first row. They affect every row, so
// --tail does not drop them, and no later pass repeats them.
type prescanReporter struct {
	finding.Reporter
	reportedKeys map[findingKey]bool
}

// findingKey identifies a finding, so that it is reported once. The key of an error has only file, which then holds the
// error's text.
type findingKey struct {
	code             finding.Code
	file             string
	position, offset int64
}

func keyOf(f finding.Finding) findingKey {
	return findingKey{f.Code, f.File, f.Position, f.FirstOffset}
}

func (u *prescanReporter) hasReported(what findingKey) bool { return u != nil && u.reportedKeys[what] }

func (u *prescanReporter) Finding(f finding.Finding) error {
	if u.hasReported(keyOf(f)) {
		return nil
	}
	u.reportedKeys[keyOf(f)] = true
	return u.Reporter.Finding(f)
}

func (u *prescanReporter) Failure(err error) {
	if key := (findingKey{file: err.Error()}); !u.hasReported(key) {
		u.reportedKeys[key] = true
		u.Reporter.Failure(err)
	}
}
