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

// Request says what a Predictor should work out.
type Request struct {
	// Now is the time of the prediction, in milliseconds since the epoch.
	Now int64
	// PredictRetention asks what retention would do with each segment. A limit that RetentionMs or RetentionBytes does
	// not give is the topic's. If the topic's limit is not known, a default is assumed with UseTopicLimits, and
	// otherwise the limit is off.
	PredictRetention, UseTopicLimits bool
	RetentionMs, RetentionBytes      *int64
	PredictCleaner                   bool
	// ServerProperties has the settings of server.properties, by name.
	ServerProperties map[string]string
}

// Predictor says what brokers will do to their partitions.
type Predictor struct {
	Request
	// Metadata is the state that settings came from, if UseTopicLimits or PredictCleaner needed one.
	Metadata *metadata.State

	options   walk.Options
	sideFiles *walk.SideFiles
	// cluster is nil if the paths hold several. Each log directory then has its own settings.
	cluster *cluster.Cluster
	sources map[*logdir.LogDir]*settingsSource
}

// settingsSource is what one cluster's internal logs say about its partitions.
type settingsSource struct {
	settings.Sources
	cluster *cluster.Cluster
	// remoteLog is read when the first tiered partition needs it.
	remoteLog *remote.Metadata
}

// NewPredictor makes a Predictor for what was found. To use the topics' own settings,
// that must be the disks of one cluster.
func NewPredictor(options walk.Options, found logdir.Found, request Request, reporter finding.Reporter) (*Predictor, error) {
	disks, err := cluster.New(found)
	if err != nil && (request.UseTopicLimits || request.PredictCleaner) {
		return nil, err
	}
	return &Predictor{Request: request, options: options, cluster: disks, sideFiles: &walk.SideFiles{Reporter: reporter}, sources: map[*logdir.LogDir]*settingsSource{}}, nil
}

// Apply fills in what was asked about p, and the log start of a tiered one.
func (pr *Predictor) Apply(ctx context.Context, p *Partition) error {
	if err := pr.sideFiles.CheckCheckpoints(p.Partition, sidefile.LogStartOffsets, sidefile.HighWatermarks); err != nil {
		return err
	}
	asked := pr.PredictRetention || pr.PredictCleaner
	// Unless the topic is tiered, a checkpoint below the first segment is merely behind.
	if _, _, startsBelow := p.Partition.OffsetsBelowLocal(); len(p.Segments) == 0 || !asked && !startsBelow {
		return nil
	}
	b, err := pr.settingsFor(ctx, p.Partition)
	if err != nil {
		return err
	}
	log, doubt, err := b.OfPartition(p.Partition, p.Partition.NodeID())
	if err != nil && asked {
		return err
	}
	if log.Tiered() && p.Partition.LogDir != nil && p.Partition.RequestedFile == nil {
		p.LogStartOffset = max(0, p.Partition.Checkpointed(sidefile.LogStartOffsets))
	}
	if !asked {
		return nil
	}
	// The topic id decides whether the settings are this partition's, and the recovery point which indexes are rebuilt.
	pr.sideFiles.TopicID(p.Partition)
	if p.Partition.RunningOrCrashed() {
		if err := pr.sideFiles.CheckCheckpoints(p.Partition, sidefile.RecoveryPoints); err != nil {
			return err
		}
	}
	for _, f := range p.setSegmentTimes(pr.sideFiles) {
		if err := pr.sideFiles.Reporter.Finding(f); err != nil {
			return err
		}
	}
	if schema.Topic(p.Partition.Topic) == schema.Metadata {
		for _, s := range p.Segments {
			s.RetentionDecision = policy.MetadataLog
		}
		return nil
	}
	p.Settings, p.WhySettingsUnknown = &log, doubt
	if pr.PredictRetention {
		if err := pr.predictRetention(ctx, b, p); err != nil {
			return err
		}
	}
	if pr.PredictCleaner && log.Cleanup.Value.Compact {
		return pr.predictCleaner(ctx, p)
	}
	return nil
}

// settingsFor reads a metadata log when the first partition needs it.
func (pr *Predictor) settingsFor(ctx context.Context, p *logdir.Partition) (b *settingsSource, err error) {
	var scope *logdir.LogDir
	if pr.cluster == nil {
		scope = p.LogDir
	}
	if known := pr.sources[scope]; known != nil {
		return known, nil
	}
	if b = (&settingsSource{Sources: settings.Sources{ServerProperties: pr.ServerProperties}, cluster: pr.cluster}); b.cluster == nil {
		if b.cluster, err = cluster.New(logdir.Found{Partitions: []*logdir.Partition{p}}); err != nil {
			return nil, err
		}
	}
	request := metadata.Request{Reporter: walk.FailuresOnly{Reporter: pr.sideFiles.Reporter}}
	if pr.PredictRetention || pr.PredictCleaner {
		request.Reporter = pr.sideFiles.Reporter
	}
	state, err := metadata.Read(ctx, pr.options, b.cluster, request)
	if pr.sources[scope] = b; state != nil {
		b.Image = state.Image
	}
	if pr.UseTopicLimits || pr.PredictCleaner {
		pr.Metadata = state
	}
	return b, err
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
