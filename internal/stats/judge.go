package stats

import (
	"context"

	"kseg/decode/schema"
	"kseg/internal/broker/policy"
	"kseg/internal/broker/settings"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

// Question is what a Judge is asked.
type Question struct {
	Now int64
	// Retention asks for each segment's verdict. With OwnLimits they follow the
	// topic's limits; without, a limit that Millis or Bytes does not give is off.
	Retention, OwnLimits bool
	Millis, Bytes        *int64
	Cleaner              bool
	// File is server.properties.
	File map[string]string
}

// Judge says what brokers will do to their partitions.
type Judge struct {
	Question
	// Metadata is the state that settings came from, if OwnLimits or Cleaner called for one.
	Metadata *metadata.State

	options  walk.Options
	reporter finding.Reporter
	// cluster is nil if the paths hold several. Each log directory then speaks for itself.
	cluster *cluster.Cluster
	books   map[*logdir.LogDir]*book
}

type book struct {
	settings.Book
	cluster *cluster.Cluster
	// uploads is nil until a tiered partition calls for it.
	uploads *remote.Ledger
}

// NewJudge makes a judge of what was found. reporter gets what casts doubt on its
// answers. To go by the topics' own settings, it must be the disks of one cluster.
func NewJudge(options walk.Options, found logdir.Found, question Question, reporter finding.Reporter) (*Judge, error) {
	cluster, err := cluster.New(found)
	if err != nil && (question.OwnLimits || question.Cleaner) {
		return nil, err
	}
	return &Judge{Question: question, options: options, cluster: cluster, reporter: reporter, books: map[*logdir.LogDir]*book{}}, nil
}

// Apply fills in what was asked about p, and the log start of a tiered one.
func (j *Judge) Apply(ctx context.Context, p *Partition) error {
	asked := j.Retention || j.Cleaner
	// Unless the topic is tiered, a checkpoint below the first segment is merely behind.
	if _, _, startsBelow := p.Partition.OnlyRemote(); len(p.Segments) == 0 || !asked && !startsBelow {
		return nil
	}
	b, err := j.bookFor(ctx, p.Partition)
	if err != nil {
		return err
	}
	p.NodeID = b.cluster.NodeID(p.Partition)
	log, doubt, err := b.Of(p.Partition, p.NodeID)
	if err != nil && asked {
		return err
	}
	if log.Tiered() && p.Partition.LogDir != nil && p.Partition.Given == nil {
		p.LogStartOffset = max(0, p.Partition.Checkpointed(sidefile.LogStartOffsets))
	}
	if !asked {
		return nil
	}
	if err := j.report(p.date()); err != nil {
		return err
	}
	if schema.Topic(p.Partition.Topic) == schema.Metadata {
		for _, s := range p.Segments {
			s.Verdict = policy.MetadataLog
		}
		return nil
	}
	p.Settings, p.Doubt = &log, doubt
	if j.Retention {
		if err := j.retain(ctx, b, p); err != nil {
			return err
		}
	}
	if j.Cleaner && log.Cleanup.Value.Compact {
		return j.clean(ctx, p)
	}
	return nil
}

// bookFor reads a metadata log when the first partition calls for it.
func (j *Judge) bookFor(ctx context.Context, p *logdir.Partition) (b *book, err error) {
	var scope *logdir.LogDir
	if j.cluster == nil {
		scope = p.LogDir
	}
	if known := j.books[scope]; known != nil {
		return known, nil
	}
	if b = (&book{Book: settings.Book{File: j.File}, cluster: j.cluster}); b.cluster == nil {
		if b.cluster, err = cluster.New(logdir.Found{Partitions: []*logdir.Partition{p}}); err != nil {
			return nil, err
		}
	}
	var request metadata.Request
	if j.Retention || j.Cleaner {
		request.Reporter = j.reporter
	}
	state, err := metadata.Read(ctx, j.options, b.cluster, request)
	if j.books[scope] = b; state != nil {
		b.Image = state.Image
	}
	if j.OwnLimits || j.Cleaner {
		j.Metadata = state
	}
	return b, err
}

func (j *Judge) report(findings []finding.Finding) error {
	for _, f := range findings {
		if err := j.reporter.Finding(f); err != nil {
			return err
		}
	}
	return nil
}

// asLog describes some of the partition's segments, up to its last, as the broker sees them.
func (p *Partition) asLog(segments []*Segment) *policy.Log {
	log := &policy.Log{Start: p.LogStartOffset, End: p.LogEndOffset, HighWatermark: p.HighWatermark}
	if log.HighWatermark < 0 {
		log.HighWatermark = log.End
	}
	for _, s := range segments {
		log.Segments = append(log.Segments, policy.Segment{Base: s.BaseOffset, Bytes: s.Size(), Time: s.Time, FirstTime: s.firstTime})
	}
	return log
}
